"""The dashboard's ConfigMap. tests/cluster/test_monitoring.py runs its queries."""

import json

from render import PROJECT, Json, app_chart, template


def shipped(config_map: Json) -> tuple[str, Json]:
    [(file, text)] = config_map["data"].items()
    return file, json.loads(text)


def test_each_election_ships_a_copy_of_its_own_that_opens_at_its_lease() -> None:
    first, second = (
        app_chart({"lease": lease, "dashboard": {"enabled": True}})["ConfigMap"]
        for lease in ("web", "w" * 63)
    )
    assert first["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert first["metadata"]["namespace"] == "shop"
    (file, ours), (other_file, other) = shipped(first), shipped(second)
    assert file != other_file
    assert ours["uid"] != other["uid"]
    assert ours["title"] != other["title"]
    assert len(other["uid"]) <= 40, "Grafana's limit"
    variables = {each["name"]: each for each in ours["templating"]["list"]}
    assert variables["lease"]["current"]["value"] == "shop/web"
    source = json.loads((PROJECT / "charts/leasehold/dashboard.json").read_text())
    assert ours["panels"] == source["panels"]


def test_it_goes_where_grafana_looks_from_any_chart() -> None:
    where = {"annotations": {"grafana_folder": "Elections"}, "namespace": "monitoring"}
    dashboard = {"enabled": True, "label": "example.com/board", "labelValue": True} | where
    workload = app_chart({"enabled": False})["Deployment"]
    values = {"workload": workload, "leasehold": {"dashboard": dashboard}}
    metadata = template("tests/manifests/own-chart", values)["ConfigMap"]["metadata"]
    assert metadata.items() > where.items()
    assert metadata["labels"]["example.com/board"] == "true"
    assert "grafana_dashboard" not in metadata["labels"]
