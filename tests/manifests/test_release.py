"""Every chart value of each release in tests/releases.txt is still taken."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
import yaml
from render import APP, PROJECT, Json, Refused, app_chart, run, sidecar, template

RELEASES = dict(line.split() for line in (PROJECT / "tests/releases.txt").read_text().splitlines())
CHARTS = ["leasehold", "leasehold-app"]
each_release = pytest.mark.parametrize("version", RELEASES)


def released(version: str, path: str) -> Json:
    try:
        return yaml.safe_load(run("git", "show", f"{RELEASES[version]}:{path}"))
    except Refused as error:
        remedy = "Use a full clone, or run `git fetch --unshallow`."
        pytest.fail(f"This checkout lacks release {version}. {remedy}\n{error}", pytrace=False)


def accepted(schema: Json, node: Json, path: str = "") -> Iterator[str]:
    """Each key, and each type and listed value that it takes."""
    if "$ref" in node:
        node = schema["definitions"][node["$ref"].removeprefix("#/definitions/")]
    types = node.get("type", [])
    for each in [*([types] if isinstance(types, str) else types), *node.get("enum", [])]:
        yield f"{path} takes {each!r}"
    for key, child in node.get("properties", {}).items():
        yield from accepted(schema, child, f"{path}.{key}")


def keys(values: Json, path: str = "") -> Iterator[str]:
    for key, child in values.items():
        yield f"{path}.{key}"
        if isinstance(child, dict):
            yield from keys(child, f"{path}.{key}")


def test_there_is_a_release() -> None:
    assert RELEASES


@each_release
@pytest.mark.parametrize("chart", CHARTS)
def test_the_schema_takes_every_key_with_its_types_and_choices(version: str, chart: str) -> None:
    path = f"charts/{chart}/values.schema.json"
    old, new = released(version, path), json.loads((PROJECT / path).read_text())
    promised = set(accepted(old, old))
    assert len(promised) > len(old["properties"])
    assert promised - set(accepted(new, new)) == set()


@each_release
@pytest.mark.parametrize("chart", CHARTS)
def test_every_value_still_has_a_default(version: str, chart: str) -> None:
    path = f"charts/{chart}/values.yaml"
    promised = set(keys(released(version, path)))
    assert promised
    assert promised - set(keys(yaml.safe_load((PROJECT / path).read_text()))) == set()


@each_release
def test_an_upgrade_that_reuses_values_can_turn_on_what_is_new(
    version: str, tmp_path: Path
) -> None:
    """`helm upgrade --reuse-values` puts the old chart's defaults in place of the new one's."""
    shutil.copytree(PROJECT / "charts", tmp_path / "charts", symlinks=True)
    old = released(version, "charts/leasehold/values.yaml")
    (tmp_path / "charts/leasehold/values.yaml").write_text(yaml.safe_dump(old))
    chart = tmp_path / "charts/leasehold-app"
    image = {"image": {"tag": "9.9.9"}}
    new = {"priority": 5, "outageGrace": "10m", "networkPolicy": {"ingress": True}}
    monitoring = {"alerts": {"enabled": True}, "dashboard": {"enabled": True}}
    several = [image | monitoring | each for each in ({"slots": 2}, {"leases": ["a", "b"]})]
    for leasehold in image, image | new | monitoring, *several:
        assert template(chart, APP | {"leasehold": leasehold}) == app_chart(leasehold)


@each_release
@pytest.mark.parametrize("mode", ["none", "service", "label", "readiness"])
def test_the_charts_render_with_the_values_of_the_release(version: str, mode: str) -> None:
    library = released(version, "charts/leasehold/values.yaml")
    library["routing"]["mode"] = mode
    app = released(version, "charts/leasehold-app/values.yaml") | APP
    objects = app_chart(**app | {"leasehold": library})
    assert sidecar(objects)["image"] == f"leasehold:{version}"
    assert ("Service" in objects) == (mode != "none")
