"""Runs alerts.yaml against the chart's alert rules."""

import re
import shutil
from pathlib import Path

import pytest
import yaml
from render import PROJECT, Json, app_chart, run


def rules(alerts: Json = None, leasehold: Json = None, **values: Json) -> Json:
    leasehold = {"alerts": {"enabled": True} | (alerts or {})} | (leasehold or {})
    return app_chart(leasehold, **values)["PrometheusRule"]["spec"]


def names(spec: Json) -> set[str]:
    return {rule["alert"] for rule in spec["groups"][0]["rules"]}


def test_the_alerts_fire_when_they_should(tmp_path: Path) -> None:
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules()))
    cases = shutil.copy(Path(__file__).with_name("alerts.yaml"), tmp_path)
    assert "SUCCESS" in run("promtool", "test", "rules", cases)


def test_the_docs_list_every_alert() -> None:
    page = (PROJECT / "docs/on-call.md").read_text()
    listed = set(re.findall(r"^\| `(Leasehold\w+)`", page, re.MULTILINE))
    assert listed == names(rules()) | {"LeaseholdSlotsUnfilled"}


def test_several_leases_have_every_alert_but_that_of_routing() -> None:
    expected = names(rules()) - {"LeaseholdRoutingFails"}
    assert names(rules({}, {"leases": ["a", "b"]})) == expected
    expected.add("LeaseholdSlotsUnfilled")
    assert names(rules({}, {"slots": 2}, replicas=3)) == expected
    assert names(rules({}, {"slots": 2}, replicas=2)) == expected - {"LeaseholdNoSuccessor"}


@pytest.mark.parametrize(
    ("alerts", "values"),
    [({}, {"replicas": 1}), ({}, {"kind": "Job"}), ({"noSuccessorFor": ""}, {})],
)
def test_no_successor_is_no_alert_where_none_is_meant(alerts: Json, values: Json) -> None:
    assert names(rules()) - names(rules(alerts, **values)) == {"LeaseholdNoSuccessor"}
