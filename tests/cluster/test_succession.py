"""Who leads next, how often that changes in a rollout, and what the Lease records of it."""

from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

import pytest
from logs import JSON_LOGS, Logs

from cluster import Json, Namespace, Pod, annotate, eventually, get, until

HEAD_START = timedelta(milliseconds=100)
"""How long a pod waits for one of its own priority that is ahead in line."""


class Change(NamedTuple):
    old: str | None
    new: str
    reason: str


def changes(namespace: Namespace, since: Json) -> list[Change]:
    """What the history has gained since that entry."""
    history = namespace.noted("history")
    later = history[history.index(since) + 1 :]
    return [Change(each["from"], each["to"], each["reason"]) for each in later]


def missed_turns(logs: Logs, old: list[Pod], since: Json) -> int:
    """How often an old pod took over only after the head start, which a busy node can use up."""
    lines = [it for it in logs.lines() if it["message"] in ("stepped down", "became leader")]
    return sum(
        datetime.fromisoformat(lead["timestamp"]) - datetime.fromisoformat(end["timestamp"])
        > HEAD_START
        for end, lead in pairwise(lines[lines.index(since) :])
        if lead["message"] == "became leader" and lead["uid"] in {pod.uid for pod in old}
    )


def in_order_of_replacement(pods: list[Pod]) -> list[Pod]:
    """A StatefulSet goes down by name. The cost makes a Deployment do the same."""
    pods = sorted(pods, key=lambda pod: pod.name, reverse=True)
    for cost, pod in enumerate(pods):
        annotate(pod.path, "controller.kubernetes.io/pod-deletion-cost", str(cost))
    return pods


@pytest.mark.parametrize(
    ("kind", "replicas", "strategy", "most_changes"),
    [
        # For each place of the leader in the order of replacement, a rollout.
        ("Deployment", 3, {}, [1, 1, 1]),
        ("StatefulSet", 3, {}, [2, 1, 1]),
        # From four pods on, the first goes before any new one is there.
        ("Deployment", 4, {}, [2]),
        ("Deployment", 4, {"rollingUpdate": {"maxUnavailable": 0}}, [1]),
    ],
)
def test_a_rollout_seldom_changes_the_leader(
    namespace: Namespace, kind: str, replicas: int, strategy: Json, most_changes: list[int]
) -> None:
    values = {"kind": kind, "replicas": replicas, "strategy": strategy, "leasehold": JSON_LOGS}
    with Logs(namespace) as logs:
        namespace.helm("install", values, wait=True)
        leader, followers = namespace.listed(replicas)
        for place, most in enumerate(most_changes):
            old = in_order_of_replacement([leader, *followers])
            if old[place] is not leader:
                namespace.switch_over(old[place])
            before = namespace.noted("history")[-1]
            until(lambda: logs.leads()[-1]["uid"] == old[place].uid, "it has logged its lead")  # noqa: B023
            logged_before = len(logs.leads())

            namespace.helm("upgrade", values | {"podLabels": {"version": f"v{place}"}}, wait=True)
            leader, followers = namespace.listed(replicas)
            assert not {pod.uid for pod in old} & {pod.uid for pod in [leader, *followers]}

            recorded = changes(namespace, since=before)
            allowed = most + missed_turns(logs, old, since=logs.leads()[logged_before - 1])
            assert 1 <= len(recorded) <= allowed, f"with the leader replaced as number {place + 1}"
            assert {change.reason for change in recorded} == {"pod_stopping"}
            logged = logs.leads()[logged_before:]
            assert recorded == [(it["predecessor"], it["pod"], it["reason"]) for it in logged]


@pytest.mark.parametrize("hook", [True, False])
def test_a_deletion_under_exec_is_recorded_as_the_pod_stopping(
    namespace: Namespace, hook: bool
) -> None:
    leasehold = {"exec": {"enabled": True}, "stepDownOnStop": hook}
    namespace.helm("install", {"command": ["test-app"], "leasehold": leasehold}, wait=True)
    leader, _ = namespace.listed()
    eventually(lambda: get(leader.ip, 8080, "/"))
    before = namespace.noted("history")[-1]
    leader.delete()
    successor = namespace.successor_of(leader)
    assert changes(namespace, since=before) == [(leader.name, successor.name, "pod_stopping")]


def test_rules_choose_the_successor_and_the_best_pod_takes_the_lead_back(
    namespace: Namespace,
) -> None:
    # The node is in zone-a, which the API server copies to its pods.
    rules = ["zone:zone-b=0", "web-0=300", "web-2=50", "zone:zone-a=200", 1]
    values = {"kind": "StatefulSet", "leasehold": {"priority": rules, "preemptAfter": "5s"}}
    namespace.helm("install", values | {"replicas": 2})
    namespace.listed(2)
    # The latest to join, which would be next among equals.
    namespace.helm("upgrade", values | {"replicas": 3})
    namespace.listed(3)
    pods = sorted(namespace.pods(), key=lambda pod: pod.name)
    assert [pod.status()["priority"] for pod in pods] == [300, 200, 50]
    until(lambda: pods[0].status()["is_leader"], "web-0 leads")

    before = namespace.noted("history")[-1]
    pods[0].delete()
    until(lambda: len(changes(namespace, since=before)) > 1, "the lead has moved twice")
    assert changes(namespace, since=before) == [
        ("web-0", "web-1", "pod_stopping"),
        ("web-1", "web-0", "preempted"),
    ]
