"""deploy/examples/valkey as it stands, with a client that writes all the time.

`scripts/test-pods -k valkey -rP` shows the figures.
"""

import os
import signal
import time

import pytest
import yaml
from test_grace import LEASE_SECONDS, in_force
from valkey import Seen, Writer, ask, stored

from cluster import PATIENCE, PROJECT, Namespace, Pod, eventually, run, until

EXAMPLE = yaml.safe_load((PROJECT / "deploy/examples/valkey/values.yaml").read_text())
OUTAGE_SECONDS = min(int(os.environ.get("OUTAGE_SECONDS", LEASE_SECONDS + 5)), 200)
"""Longer than the lease, and within the example's grace."""
STOP_TIMEOUT_SECONDS = 5


def install(namespace: Namespace) -> Writer:
    run("load-valkey-image")
    namespace.helm(
        "install", EXAMPLE | {"image": "valkey:local"}, f"--timeout={PATIENCE}s", wait=True
    )
    return Writer(namespace.service_ip())


def in_sync(namespace: Namespace, writer: Writer) -> tuple[Pod, list[Pod]]:
    """The primary and the replicas, once each gets the writes and is listed as having data."""

    def check() -> tuple[Pod, list[Pod]]:
        primary, replicas = in_force(namespace, 3)
        pods, latest = [primary, *replicas], writer.acknowledged[-1]
        listed = {it["uid"]: (it["priority"], it["eligible"]) for it in namespace.noted("roster")}
        assert [listed.get(pod.uid) for pod in pods] == [(100, True)] * 3
        for pod in pods:
            assert pod.probe("/readyz").status == 200
            assert ask(pod.ip, f"SISMEMBER writes {latest}") == [":1"]
        return primary, replicas

    return eventually(check)


def replace_pods(namespace: Namespace, *command: str) -> None:
    old = {pod.uid for pod in namespace.pods()}
    namespace.kubectl(*command)
    until(lambda: not old & {pod.uid for pod in namespace.pods()}, "the old pods are gone")


def kill_server(pod: Pod) -> None:
    network = "--ns", str(pod.pid("leasehold")), "--nslist", "net"
    os.kill(int(run("pgrep", *network, "--oldest", "--exact", "valkey-server")), signal.SIGKILL)


def seconds_until_one_serves(pods: list[Pod]) -> float:
    start = time.monotonic()
    while all(pod.probe("/readyz/leader").status != 200 for pod in pods):
        assert time.monotonic() < start + PATIENCE, f"none of {pods} serves"
        time.sleep(0.02)
    return time.monotonic() - start


def on_all(pods: list[Pod]) -> set[int]:
    return set.intersection(*(stored(pod.ip) for pod in pods))


def assert_unharmed(seen: Seen) -> None:
    assert (seen.lost, seen.errors, seen.refused) == (set(), [], 0)
    assert seen.longest_pause < LEASE_SECONDS


def test_valkey_keeps_its_writes_through_handovers_and_a_crash(namespace: Namespace) -> None:
    with install(namespace) as writer:
        _, replicas = in_sync(namespace, writer)
        with writer.through("a switchover") as seen:
            namespace.switch_over(replicas[0])
            primary, _ = in_sync(namespace, writer)
        assert_unharmed(seen)
        assert seen.closed >= 1

        with writer.through("the primary's deletion") as seen:
            primary.delete()
            in_sync(namespace, writer)
        assert_unharmed(seen)

        with writer.through("a rolling restart") as seen:
            replace_pods(namespace, "rollout", "restart", "statefulset/web")
            primary, replicas = in_sync(namespace, writer)
        assert_unharmed(seen)
        assert [pod.restarts for pod in [primary, *replicas]] == [0] * 3

        replicated = on_all(replicas)
        with writer.through("SIGKILL of the primary's server") as seen:
            kill_server(primary)
            seconds = seconds_until_one_serves(replicas)
            print(f"a replica served after {seconds:.2f} s")
            until(lambda: primary.again().restarts == 1, "the server is back")
            in_sync(namespace, writer)
        assert seconds < STOP_TIMEOUT_SECONDS, "it waited for a hold or the Lease to run out"
        assert (seen.errors, seen.refused) == ([], 0)
        assert replicated <= on_all([primary, *replicas])

        start = time.monotonic()
        replace_pods(namespace, "delete", "pods", "--all", "--wait=false")
        writer.goes_on()
        print(f"all pods deleted: writes went on after {time.monotonic() - start:.0f} s")
        latest = writer.acknowledged[-1]
        # Not `settled`: the leader has trouble until the old pods are off the roster.
        until(lambda: sum(pod.running for pod in namespace.pods()) == 3, "all run")
        until(lambda: latest in on_all(namespace.pods()), "the replicas follow")


@pytest.mark.alone
def test_valkey_takes_writes_in_an_outage_and_outlives_a_crash_in_one(namespace: Namespace) -> None:
    with install(namespace) as writer:
        in_sync(namespace, writer)
        with writer.through(f"an outage of {OUTAGE_SECONDS} s") as seen:
            run("api-server", "stop")
            try:
                time.sleep(OUTAGE_SECONDS)
            finally:
                run("api-server", "start")
            primary, replicas = in_sync(namespace, writer)
        assert_unharmed(seen)
        assert seen.closed == 0

        def stands_empty() -> bool:
            status = primary.status()
            return (status["priority"], status["eligible"]) == (1, True)

        replicated = on_all(replicas)
        with writer.through("SIGKILL in an outage") as seen:
            run("api-server", "stop")
            try:
                kill_server(primary)
                until(stands_empty, "the server is back")
                assert stored(primary.ip) == set()
            finally:
                run("api-server", "start")
            print(f"a replica served {seconds_until_one_serves(replicas):.2f} s after the outage")
            in_sync(namespace, writer)
        assert (seen.errors, seen.refused) == ([], 0)
        assert replicated <= on_all([primary, *replicas])
