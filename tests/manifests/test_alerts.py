"""Runs alerts.yaml against the chart's alert rules."""

import shutil
from pathlib import Path

import yaml
from render import app_chart, run


def test_the_alerts_fire_when_they_should(tmp_path: Path) -> None:
    rules = app_chart({"alerts": {"enabled": True}})["PrometheusRule"]["spec"]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules))
    cases = shutil.copy(Path(__file__).with_name("alerts.yaml"), tmp_path)
    assert "SUCCESS" in run("promtool", "test", "rules", cases)
