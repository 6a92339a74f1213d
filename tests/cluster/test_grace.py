"""Outage grace, at the default timings."""

import itertools
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from logs import JSON_LOGS, Logs
from prometheus import scraping

from cluster import PROJECT, Json, Namespace, Pod, eventually, run, until

OUTAGE_SECONDS = int(os.environ.get("OUTAGE_SECONDS", "60"))
LEASE_SECONDS = 15
GRACE_SECONDS = max(600, 2 * OUTAGE_SECONDS)
GRACE: Json = {"outageGrace": GRACE_SECONDS}
RELEASES = dict(line.split() for line in (PROJECT / "tests/releases.txt").read_text().splitlines())
WORK = "trap 'echo signalled >>/state/log; exit' TERM; echo started >>/state/log; sleep inf & wait"


def in_force(namespace: Namespace, replicas: int) -> tuple[Pod, list[Pod]]:
    """The leader and the followers, once they are the members, and answer."""
    leader, followers = namespace.listed(replicas)

    def check() -> None:
        members = set((namespace.noted("grace") or {}).get("members", []))
        assert members == {f"{pod}_{pod.uid}" for pod in [leader, *followers]}
        assert leader.status()["grace_remaining_ms"]

    eventually(check)
    return leader, followers


@pytest.mark.alone
def test_a_command_runs_on_through_an_outage(namespace: Namespace, tmp_path: Path) -> None:
    leasehold = GRACE | JSON_LOGS | {"exec": {"enabled": True}}
    values = {"replicas": 3, "command": ["sh", "-c", WORK], "leasehold": leasehold}
    namespace.helm("install", values, wait=True)
    leader, followers = in_force(namespace, 3)
    pods = [leader, *followers]
    token, history = leader.status()["fencing_token"], namespace.noted("history")
    records = [Path(f"/proc/{pod.pid('app')}/root/state/log") for pod in pods]
    until(records[0].exists, "the command runs")

    def nothing_changes() -> list[Json]:
        statuses = [pod.status() for pod in pods]
        answers = [(it["name"], it["is_leader"], it["fencing_token"]) for it in statuses]
        assert answers == [(leader.name, True, token), *[(leader.name, False, None)] * 2], statuses
        return statuses

    def nothing_changes_for(seconds: int) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            nothing_changes()
            time.sleep(0.1)

    with Logs(namespace) as logs, scraping(tmp_path, values, namespace) as prometheus:
        prometheus.shows("Eligible candidates", {"eligible": 3, "listed": 3, "scraped": 3})
        prometheus.raises()
        start = time.time()
        run("api-server", "stop")
        try:
            nothing_changes_for(OUTAGE_SECONDS)
            assert prometheus.panel("Trouble by cause") == {"unreachable": 3}
            grace = prometheus.graph("Outage grace left", since=start)["left"]
            assert grace[0] - grace[-1] == pytest.approx(OUTAGE_SECONDS, abs=10)
            assert prometheus.alerts(since=start) == set()
        finally:
            with ThreadPoolExecutor(1) as thread:
                started = thread.submit(run, "api-server", "start")
                while not started.done():
                    nothing_changes_for(1)
            started.result()
        # Any promise, and any wait for the Lease to expire, is over by then.
        nothing_changes_for(LEASE_SECONDS + 5)

        assert [status["trouble"] for status in nothing_changes()] == [None] * 3
        assert namespace.noted("history") == history
        assert [record.exists() and record.read_text() for record in records] == [
            "started\n",
            False,
            False,
        ]
        assert [line["pod"] for line in logs.leads()] == [leader.name]
        warnings = [(it["pod"], it["message"]) for it in logs.lines() if it["level"] != "INFO"]
        assert warnings == [(leader.name, "the lead rests on the peers")]
        # A server that is starting can refuse a request for a moment: too short for the alert.
        assert prometheus.alerts(since=start) <= {"LeaseholdMissingPermission"}
        assert prometheus.alerts() == set()


def test_a_blocked_peer_port_and_a_wait_for_the_grace_raise_their_alerts(
    namespace: Namespace, tmp_path: Path
) -> None:
    leasehold = GRACE | {
        "ports": {"peers": 5052},
        "networkPolicy": {"ingress": True, "egress": True},
        "probes": {"liveness": {"failureThreshold": 1000}},
    }
    namespace.helm("install", {"leasehold": leasehold})
    leader, [follower] = in_force(namespace, 2)
    with scraping(tmp_path, {"leasehold": leasehold}, namespace) as prometheus:
        prometheus.shows("Unreachable peers", {"unreachable": 0})
        # Nothing here enforces a NetworkPolicy, so this does what one would.
        follower.iptables("--append", "INPUT", "-p", "tcp", "--dport", "5052", "--jump", "DROP")
        prometheus.raises("LeaseholdPeerUnreachable")
        prometheus.shows("Unreachable peers", {"unreachable": 1})
        prometheus.shows("Outage grace left", {"left": 0})
        follower.iptables("--flush")
        prometheus.raises()

        sidecars = [pod.pid("leasehold") for pod in (leader, follower)]
        for pid in sidecars:
            os.kill(pid, signal.SIGSTOP)
        namespace.kubectl("scale", "deployment/web", "--replicas=3")
        prometheus.raises("LeaseholdNoLeader", "LeaseholdWaitingOutGrace")
        for pid in sidecars:
            os.kill(pid, signal.SIGCONT)
        prometheus.raises()


@pytest.mark.parametrize("version", RELEASES)
def test_a_rollout_from_a_release_to_grace_and_back_keeps_one_leader(
    namespace: Namespace, version: str
) -> None:
    release = PROJECT / "target/releases" / RELEASES[version]
    assert release.exists(), "run scripts/build-releases before the cluster starts"

    def images() -> set[str]:
        return {pod.manifest["spec"]["initContainers"][-1]["image"] for pod in namespace.pods()}

    with Logs(namespace) as logs:
        values = {"replicas": 3, "leasehold": JSON_LOGS}
        namespace.helm("install", values, wait=True, project=release)
        namespace.settled(3)
        assert images() == {f"leasehold:{version}"}

        namespace.helm("upgrade", values | {"leasehold": JSON_LOGS | GRACE}, wait=True)
        in_force(namespace, 3)
        assert namespace.lease()["leaseDurationSeconds"] == GRACE_SECONDS

        run("helm", "rollback", "web", "--namespace", namespace.name, "--wait")
        leader, _ = namespace.settled(3)
        assert images() == {f"leasehold:{version}"}
        assert namespace.lease()["leaseDurationSeconds"] == LEASE_SECONDS

        assert logs.leads()[-1]["uid"] == leader.uid
        turns = [it for it in logs.lines() if it["message"] in ("stepped down", "became leader")]
        for last, line in itertools.pairwise(turns):
            if line["message"] == "became leader":
                since, then = (datetime.fromisoformat(it["timestamp"]) for it in (last, line))
                assert then - since < timedelta(seconds=LEASE_SECONDS), "it waited for an expiry"
