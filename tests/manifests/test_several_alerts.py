"""The alerts for `leases` and `slots`. Each case names all that fire, so a second page fails it."""

from collections.abc import Iterator
from pathlib import Path

import pytest
import yaml
from render import Json, app_chart, run

type Series = list[tuple[str, str]]

FIRED = 'count by (alertname, lease, scope) (count_over_time(ALERTS{alertstate="firing"}[21m]))'
LEADS = {"leader_election_master_status": "1x20"}
OUT = {"leasehold_eligible": "0x20"}
UNLISTED = LEADS | {"leasehold_eligible_successors": "0x20"}
AT_RISK = LEADS | {"leasehold_claim_remaining_seconds": "3x20"}
FAILS_ONCE = {"leasehold_command_failures_total": "0x9 1x10"}
FAILS_TWICE = {"leasehold_command_failures_total": "0x9 2x10"}
FLAPS = {"leasehold_leader_changes_total": "0+1x20"}
GAPS = {"leader_election_master_status": "1 0 " * 10 + "1"}
FORBIDDEN = {"leasehold_trouble:forbidden": "1x20"}
WAITS = {"leasehold_trouble:waiting_out_grace": "1x20"}
NO_PEER = {"leasehold_unreachable_peers": "1x20"}
FOLLOWER = {
    "leasehold_build_info": "1x20",
    "leader_election_master_status": "0x20",
    "leasehold_eligible": "1x20",
    "leasehold_eligible_successors": "1x20",
    "leasehold_claim_remaining_seconds": "12x20",
    "leasehold_renew_deadline_seconds": "13x20",
}


def pod(instance: str, leases: dict[str, Json], namespace: str = "shop") -> Series:
    """A sidecar's series, labelled as it labels them. Each Lease differs so from a follower."""

    def series() -> Iterator[tuple[str, str]]:
        for lease, changes in leases.items():
            for key, values in (FOLLOWER | changes).items():
                metric, _, cause = key.partition(":")
                labels = {"instance": instance, "cause": cause}
                if len(leases) > 1 or metric == "leasehold_build_info":
                    labels["lease"] = f"{namespace}/{lease}"
                if metric == "leader_election_master_status":
                    labels["name"] = lease
                text = ", ".join(f'{name}="{value}"' for name, value in labels.items() if value)
                yield f"{metric}{{{text}}}", values

    return list(series())


def jobs(instance: str, mail: Json = None, gc: Json = None) -> Series:
    return pod(instance, {"mail": mail or {}, "gc": gc or {}})


def slots(instance: str, first: Json = None, second: Json = None) -> Series:
    return pod(instance, {"web-0": first or {}, "web-1": second or {}})


BOTH = jobs("a", LEADS, LEADS)
OF_JOBS: dict[str, tuple[Series, list[str]]] = {
    "a leader each": (jobs("a", LEADS) + jobs("b", gc=LEADS), []),
    "one pod leads both": (BOTH + jobs("b"), []),
    "one has no leader": (jobs("a", LEADS) + jobs("b"), ["NoLeader gc"]),
    "and the other has gaps": (jobs("a", GAPS) + jobs("b"), ["NoLeader gc"]),
    "none has": (jobs("a") + jobs("b"), ["NoLeader all"]),
    "no pod": ([], ["NoLeader all"]),
    "no pod knows gc yet": (pod("a", {"mail": LEADS}) + pod("b", {"mail": {}}), ["NoLeader gc"]),
    "a pod from before gc leads mail": (
        pod("a", {"mail": LEADS}) + jobs("b", gc=LEADS) + jobs("c"),
        [],
    ),
    "beside a new one": (
        pod("a", {"mail": LEADS}) + jobs("b", LEADS, LEADS) + jobs("c"),
        ["TwoLeaders mail"],
    ),
    "a Lease that was dropped does not count": (
        pod("a", {"mail": {}, "old": LEADS | FLAPS}) + jobs("b", gc=LEADS) + jobs("c"),
        ["NoLeader mail"],
    ),
    "two leaders": (BOTH + jobs("b", gc=LEADS) + jobs("c"), ["TwoLeaders gc"]),
    "a lone pod": (BOTH, ["NoSuccessor all"]),
    "the other is paused": (BOTH + jobs("b", OUT, OUT), ["NoSuccessor all"]),
    "it is out of one": (BOTH + jobs("b", gc=OUT), ["NoSuccessor gc"]),
    "it is not listed in one": (jobs("a", UNLISTED, LEADS) + jobs("b"), ["NoSuccessor mail"]),
    "one flaps": (BOTH + jobs("b", FLAPS), ["Flapping mail"]),
    "one is at risk": (jobs("a", AT_RISK, LEADS) + jobs("b"), ["ClaimAtRisk mail"]),
    "but has grace": (
        jobs("a", AT_RISK | {"leasehold_grace_remaining_seconds": "500x20"}, AT_RISK) + jobs("b"),
        ["ClaimAtRisk gc"],
    ),
    "each fails once": (BOTH + jobs("b", FAILS_ONCE, FAILS_ONCE), []),
    "one fails twice": (
        BOTH + jobs("b", FAILS_ONCE) + pod("c", {"mail": FAILS_ONCE}),
        ["CommandFails mail"],
    ),
    "no Role": (BOTH + jobs("b", FORBIDDEN, FORBIDDEN), ["MissingPermission all"]),
    "a blocked peer": (
        jobs("a", LEADS | NO_PEER, LEADS | NO_PEER) + jobs("b"),
        ["PeerUnreachable all"],
    ),
    "waiting": (BOTH + jobs("b", gc=WAITS), ["WaitingOutGrace gc"]),
}

FIRST, SECOND = slots("a", LEADS, OUT), slots("b", OUT, LEADS)
OF_SLOTS: dict[str, tuple[Series, list[str]]] = {
    "two of three": (FIRST + SECOND + slots("c"), []),
    "no spare": (FIRST + SECOND, ["NoSuccessor all"]),
    "it is paused": (FIRST + SECOND + slots("c", OUT, OUT), ["NoSuccessor all"]),
    "it is not listed": (
        slots("a", UNLISTED, OUT) + slots("b", OUT, UNLISTED) + slots("c"),
        ["NoSuccessor all"],
    ),
    "one pod": (FIRST, ["SlotsUnfilled all"]),
    "which has gaps": (slots("a", GAPS, OUT), ["SlotsUnfilled all"]),
    "none is active": (slots("a") + slots("b"), ["NoLeader all"]),
    "no pod": ([], ["NoLeader all"]),
    "a pod from when there was one slot": (pod("a", {"web-0": LEADS}) + SECOND + slots("c"), []),
    "a third slot does not fill the second": (
        FIRST + pod("b", {"web-0": OUT, "web-1": OUT, "web-2": LEADS}),
        ["SlotsUnfilled all"],
    ),
    "nor do two in the first": (
        FIRST + slots("b", LEADS, OUT),
        ["SlotsUnfilled all", "TwoLeaders web-0"],
    ),
    "the command fails in each": (
        FIRST + SECOND + slots("c", FAILS_ONCE, FAILS_ONCE),
        ["CommandFails all"],
    ),
}


def firing(alert: str) -> Json:
    name, lease = alert.split()
    labels = 'lease="shop/web", scope="all"' if lease == "all" else f'lease="shop/{lease}"'
    return {"labels": f'{{alertname="Leasehold{name}", {labels}}}', "value": 1}


def check(folder: Path, leasehold: Json, tests: list[Json]) -> None:
    objects = app_chart(leasehold | {"alerts": {"enabled": True}}, replicas=3)
    (folder / "rules.yaml").write_text(yaml.safe_dump(objects["PrometheusRule"]["spec"]))
    (folder / "cases.yaml").write_text(
        yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": tests})
    )
    assert "SUCCESS" in run("promtool", "test", "rules", folder / "cases.yaml")


def inputs(series: Series) -> Json:
    return {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series],
    }


@pytest.mark.parametrize(
    ("leasehold", "cases"), [({"leases": ["mail", "gc"]}, OF_JOBS), ({"slots": 2}, OF_SLOTS)]
)
def test_just_these_fire(tmp_path: Path, leasehold: Json, cases: Json) -> None:
    troubled = AT_RISK | FLAPS | FAILS_TWICE | FORBIDDEN | WAITS | NO_PEER
    strangers = pod("y", dict.fromkeys(["mail", "gc", "web-0", "web-1"], troubled), "other")
    strangers += pod("z", {"gc": troubled}, "other")
    tests = [
        {
            "name": name,
            **inputs(series + strangers),
            "promql_expr_test": [
                {"expr": FIRED, "eval_time": "20m", "exp_samples": list(map(firing, alerts))}
            ],
        }
        for name, (series, alerts) in cases.items()
    ]
    check(tmp_path, leasehold, tests)


def test_losing_all_at_once_is_one_page_that_says_so(tmp_path: Path) -> None:
    ends = {"leader_election_master_status": "1x5 0x14"}
    labels = {"severity": "critical", "namespace": "shop", "lease": "shop/web", "scope": "all"}
    for leasehold, series, word in (
        ({"leases": ["mail", "gc"]}, jobs("a", ends, ends) + jobs("b"), "Lease"),
        ({"slots": 2}, slots("a", ends) + slots("b", second=ends) + slots("c"), "slot"),
    ):
        summary = f"No pod leads any {word} of shop/web, or none is scraped."
        page = {"exp_labels": labels, "exp_annotations": {"summary": summary}}
        test = inputs(series) | {
            "promql_expr_test": [
                {"expr": FIRED, "eval_time": "20m", "exp_samples": [firing("NoLeader all")]}
            ],
            "alert_rule_test": [
                {"alertname": "LeaseholdNoLeader", "eval_time": "8m", "exp_alerts": [page]}
            ],
        }
        check(tmp_path, leasehold, [test])


def test_an_alert_for_one_lease_names_it(tmp_path: Path) -> None:
    page = {
        "exp_labels": {"severity": "critical", "namespace": "shop", "lease": "shop/gc"},
        "exp_annotations": {"summary": "No pod leads shop/gc, or none is scraped."},
    }
    at = {"alertname": "LeaseholdNoLeader", "eval_time": "2m", "exp_alerts": [page]}
    test = inputs(jobs("a", LEADS)) | {"alert_rule_test": [at]}
    check(tmp_path, {"leases": ["mail", "gc"]}, [test])
