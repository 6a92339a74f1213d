"""`leasehold exec` as a container's PID 1."""

import os
import signal
from collections.abc import Callable
from pathlib import Path

import pytest

from cluster import Namespace, Pod, api, eventually, run, until

EXEC = {"exec": {"enabled": True}}
WORK = "touch /state/works; trap 'rm /state/works; exit' TERM; sleep inf & wait"


def state(pod: Pod, name: str) -> Path:
    return Path(f"/proc/{pod.pid('app')}/root/state/{name}")


def works(pod: Pod) -> bool:
    return state(pod, "works").exists()


def processes(pod: Pod) -> dict[int, str]:
    """The command lines of the app's container, by their ids on the node."""
    ours, found = os.readlink(f"/proc/{pod.pid('app')}/ns/pid"), {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if os.readlink(process / "ns/pid") == ours:
                found[int(process.name)] = (process / "cmdline").read_text().replace("\0", " ")
        except OSError:
            continue
    return found


def test_a_crash_loop_moves_the_lead_and_does_not_stand(namespace: Namespace) -> None:
    command = ["sh", "-c", f"test -e /state/broken && exit 3; {WORK}"]
    namespace.helm("install", {"command": command, "leasehold": EXEC}, wait=True)
    broken, [healthy] = namespace.settled()
    until(lambda: works(broken), "the command runs")
    state(broken, "broken").touch()
    [shell] = [pid for pid, line in processes(broken).items() if line.startswith("sh -c")]
    os.kill(shell, signal.SIGKILL)
    until(lambda: works(healthy), "the work has moved")
    assert broken.status()["command_failures"]["last_status"] == 137

    # With no rival it gets the lead back, and fails until the kubelet holds it down.
    healthy.step_down("forever")

    def is_held_down() -> None:
        waiting = broken.again().containers["app"]["state"].get("waiting", {})
        status = broken.status()
        assert waiting.get("reason") == "CrashLoopBackOff"
        assert status["command_failures"]["last_status"] == 3
        # Its pause is over, so only the missing wrapper keeps it out.
        assert status["command_failures"]["last_ago_ms"] > 6000
        assert "no wrapper is attached" in (status["trouble"] or {}).get("message", "")
        assert not namespace.lease().get("holderIdentity")

    eventually(is_held_down)
    healthy.step_down("0s")
    until(lambda: works(healthy), "the work is back")
    assert healthy.again().restarts == 0


def test_a_job_completes_without_a_warning(namespace: Namespace) -> None:
    namespace.helm("install", {"kind": "Job", "command": ["true"], "leasehold": EXEC})
    namespace.kubectl("wait", "--for=condition=Complete", "job/web", "--timeout=3m")
    logs = [pod.log("leasehold") for pod in namespace.pods()]
    assert [("released the Lease" in log, "WARN" in log) for log in logs] == [(True, False)] * 2


def test_a_handover_spares_what_another_process_left_to_pid_1(namespace: Namespace) -> None:
    command = ["sh", "-c", f"(setsid sleep 1111 &); {WORK}"]
    namespace.helm("install", {"replicas": 1, "command": command, "leasehold": EXEC})
    leader, _ = namespace.settled(1)
    until(lambda: works(leader), "the command runs")
    leave_an_orphan = ["sh", "-c", "setsid sleep 2222 >/dev/null 2>&1 &"]
    enter = ["nsenter", "--all", f"--target={leader.pid('app')}", "--setuid=65532"]
    run(*enter, *leave_an_orphan)
    until(lambda: "sleep 2222 " in processes(leader).values(), "the orphan runs")

    leader.step_down("forever")
    assert [each for each in processes(leader).values() if "leasehold" not in each] == [
        "sleep 2222 "
    ]


AS_ANOTHER = "su other -c 'exec sleep 3333'"


@pytest.mark.parametrize(
    "script",
    [
        pytest.param(f"exec {AS_ANOTHER}", id="itself"),
        # A signal to the group succeeds, as it reaches the shell.
        pytest.param(f"{AS_ANOTHER} & trap '' TERM; wait", id="its child"),
    ],
)
def test_a_command_that_cannot_be_killed_leaves_its_hold_to_run_out(
    new_namespace: Callable[..., Namespace], script: str
) -> None:
    namespace = new_namespace(restricted=False)
    add_user = "mkdir -p /etc; echo 'other:x:1234:1234::/:/bin/sh' >/etc/passwd"
    values = {
        "replicas": 1,
        "command": ["sh", "-c", f"{add_user}; {script}"],
        "podSecurityContext": {"runAsNonRoot": False, "runAsUser": 0, "runAsGroup": 0},
        "securityContext": {"capabilities": {"drop": ["ALL"], "add": ["SETUID", "SETGID"]}},
        "leasehold": {
            "exec": {"enabled": True, "stopTimeout": "1s"},
            "timings": {"leaseDuration": "600s", "drainTimeout": "600s"},
        },
    }
    namespace.helm("install", values)
    leader, _ = namespace.settled(1)
    until(lambda: "sleep 3333 " in processes(leader).values(), "the command runs")

    stepping_down = leader.localhost()
    stepping_down.request("POST", "/step-down")
    until(lambda: leader.again().restarts, "exec has exited")
    stepping_down.close()
    assert leader.again().containers["app"]["lastState"]["terminated"]["exitCode"] == 126
    assert "add CAP_KILL" in api("GET", f"{leader.path}/log?container=app&previous=true").text
    assert "\nleasehold_holds 1\n" in leader.probe("/metrics").text
    assert leader.status()["state"] == "draining"
    assert leader.status()["command_failures"]["count"] == 1
    assert namespace.lease()["holderIdentity"].startswith(leader.name)
