"""The sidecar's life in a pod, and the chart's options, with the installable chart."""

import base64
import json
import os
import signal
from pathlib import Path

import pytest

from cluster import Json, Namespace, Pod, api, eventually, get, run, until


def test_as_pid_1_it_exits_cleanly_on_sigterm(namespace: Namespace) -> None:
    namespace.helm("install", {})
    leader, _ = namespace.settled()
    pid = leader.pid("leasehold")
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    process = {name: values for name, *values in map(str.split, lines)}
    assert (process["NSpid:"][-1], process["Uid:"][0]) == ("1", "65532")
    assert os.statvfs(f"/proc/{pid}/root").f_flag & os.ST_RDONLY
    token = Path(f"/proc/{pid}/root/var/run/secrets/kubernetes.io/serviceaccount/token").read_text()
    claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    days = (claims["exp"] - claims["iat"]) / 86400
    assert days > 300, "the token would not outlast a long outage"
    assert not Path(f"/proc/{leader.pid('app')}/root/var/run/secrets").exists()

    os.kill(pid, signal.SIGTERM)
    until(lambda: leader.again().restarts, "the sidecar has restarted")
    assert leader.again().containers["leasehold"]["lastState"]["terminated"]["exitCode"] == 0
    log = api("GET", f"{leader.path}/log?container=leasehold&previous=true").text
    assert "released the Lease" in log
    namespace.settled()


@pytest.mark.parametrize("step_down", [True, False])
def test_the_lead_moves_before_the_app_exits_only_with_the_step_down(
    namespace: Namespace, step_down: bool
) -> None:
    # Only the leader's app is slow to stop: the test gives it the file /state/busy.
    app = "trap 'echo stopping; while [ -e /state/busy ]; do sleep 0.5; done; exit' TERM"
    values = {
        "command": ["sh", "-c", f"{app}; echo started; sleep inf & wait"],
        "terminationGracePeriodSeconds": 600,
        "leasehold": {"stepDownOnStop": step_down},
    }
    namespace.helm("install", values)
    leader, _ = namespace.settled()
    until(lambda: "started" in leader.log("app"), "the app handles SIGTERM")
    busy = Path(f"/proc/{leader.pid('app')}/root/state/busy")
    busy.touch()

    leader.delete()
    until(lambda: "stopping" in leader.log("app"), "the app has had SIGTERM")
    if step_down:
        namespace.successor_of(leader)
    assert leader.status()["is_leader"] != step_down

    busy.unlink()
    namespace.successor_of(leader)


def test_a_job_completes_and_releases_the_lease(namespace: Namespace) -> None:
    wait_for_the_lead = ["wget", "-qO-", "http://localhost:4040/leader?wait=leader&timeout=3m"]
    namespace.helm("install", {"kind": "Job", "command": wait_for_the_lead})
    namespace.kubectl("wait", "--for=condition=Complete", "job/web", "--timeout=3m")
    assert [pod.manifest["status"]["phase"] for pod in namespace.pods()] == ["Succeeded"] * 2
    assert not namespace.lease().get("holderIdentity")


def token_of_the_program(pod: Pod) -> int | None:
    try:
        return int(get(pod.ip, 8080, "/token").text)
    except ConnectionError:
        return None


def test_exec_runs_the_program_only_on_the_leader(namespace: Namespace) -> None:
    leasehold = {"exec": {"enabled": True}, "probes": {"liveness": {"failureThreshold": 1000}}}
    namespace.helm("install", {"command": ["test-app"], "leasehold": leasehold}, wait=True)
    leader, [follower] = namespace.settled()
    first = leader.status()["fencing_token"]
    until(lambda: token_of_the_program(leader) == first, "the program runs on the leader")
    assert token_of_the_program(follower) is None

    os.kill(leader.pid("leasehold"), signal.SIGSTOP)
    until(lambda: (token_of_the_program(follower) or 0) > first, "it runs on the successor")
    assert token_of_the_program(leader) is None

    os.kill(leader.pid("leasehold"), signal.SIGCONT)
    namespace.settled()
    assert [pod.restarts for pod in namespace.pods()] == [0, 0]


def test_a_failing_preflight_rolls_an_upgrade_back(namespace: Namespace) -> None:
    def version(health: str) -> Json:
        preflight = ["sh", "-c", 'test -d /state && test "$HEALTH" != broken']
        return {
            "command": ["sh", "-c", 'test "$HEALTH" != broken && exec test-app'],
            "env": [{"name": "HEALTH", "value": health}],
            "leasehold": {"exec": {"enabled": True, "preflight": preflight}},
        }

    namespace.helm("install", version("good"), wait=True)
    leader, [follower] = namespace.settled()
    token = leader.status()["fencing_token"]
    until(lambda: token_of_the_program(leader) == token, "the program runs on the leader")

    with pytest.raises(AssertionError, match="has been rolled back"):
        namespace.helm(
            "upgrade", version("broken"), "--rollback-on-failure", "--timeout=30s", wait=True
        )
    history = json.loads(run("helm", "history", "web", "-n", namespace.name, "-o", "json"))
    assert [each["status"] for each in history] == ["superseded", "failed", "deployed"]
    events = api("GET", f"{namespace.path}/events?fieldSelector=reason=BackOff").json()["items"]
    assert "leasehold-preflight" in events[0]["message"]
    old = {leader.uid, follower.uid}
    assert namespace.settled()[0].uid == leader.uid
    assert {(pod.uid, pod.restarts) for pod in namespace.pods()} == {(uid, 0) for uid in old}
    assert token_of_the_program(leader) == token

    namespace.helm("upgrade", version("better"), "--rollback-on-failure", wait=True)
    leader, [follower] = namespace.settled()
    assert not old & {leader.uid, follower.uid}
    until(lambda: (token_of_the_program(leader) or 0) > token, "the new version runs")


def test_events_and_the_flow_schema_take_effect(namespace: Namespace) -> None:
    leasehold = {"events": True, "flowSchema": {"enabled": True}}
    namespace.helm("install", {"replicas": 1, "leasehold": leasehold})
    leader, _ = namespace.settled(1)
    schemas = "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas"
    schema = api("GET", f"{schemas}/leasehold.{namespace.name}.web").json()
    lease = namespace.lease_path()
    token = leader.token()

    def check() -> None:
        headers = api("GET", lease, token=token).headers
        assert headers["X-Kubernetes-PF-FlowSchema-UID"] == schema["metadata"]["uid"]
        events = api("GET", f"{namespace.path}/events").json()["items"]
        assert "leasehold" in [event["source"].get("component") for event in events]

    eventually(check)
    assert api("GET", f"{lease}-other", token=token).status == 403
