"""Traffic follows the leader through failures and rollouts, with the installable chart."""

import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import pytest
from traffic import Traffic

from cluster import PATIENCE, Json, Namespace, api, get, run, until

WAYS = ["service", "label", "readiness"]
HEALTH_GATE = {"url": "http://localhost:8080/", "timeout": "10s"}
LEASE_SECONDS = 15


def routed(way: str, **leasehold: Json) -> Json:
    return {"leasehold": {"routing": {"mode": way}, **leasehold}}


@pytest.mark.parametrize("way", WAYS)
def test_traffic_leaves_a_deleted_leader_then_a_dead_app(namespace: Namespace, way: str) -> None:
    namespace.helm("install", routed(way, appHealth=HEALTH_GATE))
    leader, _ = namespace.settled()
    with Traffic(namespace.service_ip()) as traffic:
        traffic.reaches_only(leader)
        leader.delete()
        leader, [follower] = namespace.settled()
        traffic.reaches_only(leader)

        Path(f"/proc/{leader.pid('app')}/root/state/broken").touch()
        os.kill(leader.pid("app"), signal.SIGKILL)
        traffic.reaches_only(follower)
        assert leader.status()["trouble"]["cause"] == "app_unhealthy"
        assert leader.again().containers["leasehold"]["restartCount"] == 0


@pytest.mark.parametrize("way", WAYS)
def test_traffic_leaves_a_frozen_sidecar(namespace: Namespace, way: str) -> None:
    # The successor has to move the traffic, with no help from a restart by the kubelet.
    namespace.helm("install", routed(way, probes={"liveness": {"failureThreshold": 1000}}))
    leader, [follower] = namespace.settled()
    with Traffic(namespace.service_ip()) as traffic:
        traffic.reaches_only(leader)
        os.kill(leader.pid("leasehold"), signal.SIGSTOP)
        traffic.reaches_only(follower)

        os.kill(leader.pid("leasehold"), signal.SIGCONT)
        assert not leader.status()["is_leader"]
        assert namespace.settled()[0].name == follower.name
        traffic.reaches_only(follower)


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
@pytest.mark.parametrize("way", ["service", "label"])
def test_rollouts_and_evictions_finish(namespace: Namespace, way: str, kind: str) -> None:
    values = routed(way, podDisruptionBudget={"enabled": True}) | {"kind": kind}
    namespace.helm("install", values, wait=True)
    leader, [follower] = namespace.settled()
    with Traffic(namespace.service_ip()) as traffic:
        traffic.reaches_only(leader)

        namespace.helm("upgrade", values | {"podAnnotations": {"version": "2"}}, wait=True)
        old = {leader.uid, follower.uid}
        leader, [follower] = namespace.settled()
        assert not old & {leader.uid, follower.uid}
        traffic.reaches_only(leader)

        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": leader.name},
        }
        until(
            lambda: api("POST", f"{leader.path}/eviction", eviction).status == 201, "it is evicted"
        )
        traffic.reaches_only(namespace.successor_of(leader))


def test_an_upgrade_by_readiness_replaces_every_pod(namespace: Namespace) -> None:
    values = routed("readiness") | {"replicas": 3}
    namespace.helm("install", values)
    leader, followers = namespace.settled(3)
    with Traffic(namespace.service_ip()) as traffic:
        traffic.reaches_only(leader)
        namespace.helm("upgrade", values | {"podAnnotations": {"version": "2"}})
        old = {pod.uid for pod in [leader, *followers]}
        until(lambda: not old & {pod.uid for pod in namespace.pods()}, "the old pods are gone")
        traffic.reaches_only(namespace.settled(3)[0])


def test_the_proxy_follows_a_step_down_a_deletion_and_a_frozen_sidecar(
    namespace: Namespace,
) -> None:
    values = routed("proxy", probes={"liveness": {"failureThreshold": 1000}})
    namespace.helm("install", values, wait=True)
    first, [second] = namespace.listed()
    with Traffic(namespace.service_ip()) as traffic:
        traffic.reaches_only(first)
        idle = [socket.create_connection((pod.ip, 18080), PATIENCE) for pod in (first, second)]
        assert get(second.ip, 18080, "/").text == first.name
        traffic.answers.clear()

        first.step_down("1s")
        traffic.reaches_only(second)
        for connection in idle:
            with connection, pytest.raises(ConnectionResetError):
                connection.recv(1)

        second.delete()
        leader, [follower] = namespace.listed()
        traffic.reaches_only(leader)
        # Each handover may cut the one request that is in flight.
        assert traffic.answers.count(None) <= 2

        os.kill(leader.pid("leasehold"), signal.SIGSTOP)
        assert get(follower.ip, 18080, "/", timeout=PATIENCE).text == follower.name
        os.kill(leader.pid("leasehold"), signal.SIGCONT)
        traffic.reaches_only(follower)


def test_a_named_target_port_reaches_the_leader(namespace: Namespace) -> None:
    routing = {"mode": "service", "service": {"ports": [{"port": 80, "targetPort": "http"}]}}
    namespace.helm("install", {"replicas": 1, "leasehold": {"routing": routing}})
    with Traffic(namespace.service_ip(), 80) as traffic:
        traffic.reaches_only(namespace.settled(1)[0])


@pytest.mark.alone
def test_traffic_goes_on_without_the_api_server(new_namespace: Callable[[], Namespace]) -> None:
    namespaces = {way: new_namespace() for way in WAYS}
    for way, namespace in namespaces.items():
        namespace.helm("install", routed(way, timings={"leaseDuration": f"{LEASE_SECONDS}s"}))
    leaders = {way: namespace.settled()[0] for way, namespace in namespaces.items()}
    pods = [pod for namespace in namespaces.values() for pod in namespace.pods()]
    processes = [pod.pid(container) for pod in pods for container in pod.containers]

    with ExitStack() as stack:
        traffic = {way: stack.enter_context(Traffic(namespaces[way].service_ip())) for way in WAYS}
        for way in WAYS:
            traffic[way].reaches_only(leaders[way])
            traffic[way].answers.clear()

        run("api-server", "stop")
        try:
            # Longer than the lease, and than three liveness probes.
            time.sleep(2 * LEASE_SECONDS + 2)
            for way in WAYS:
                assert leaders[way].status()["state"] == "unconfirmed"
                assert set(traffic[way].answers) == {leaders[way].name}
        finally:
            run("api-server", "start")

        for way, namespace in namespaces.items():
            leader, [follower] = namespace.settled()
            traffic[way].reaches_only(leader)
            assert (leader.restarts, follower.restarts) == (0, 0)
        # The kubelet may not have reported yet.
        assert all(Path(f"/proc/{pid}").exists() for pid in processes)
