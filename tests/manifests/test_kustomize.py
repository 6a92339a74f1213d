"""What deploy/ renders, and that it stays in step with the charts."""

import os
from pathlib import Path

import pytest
import yaml
from render import PROJECT, Json, Objects, Refused, app_chart, kustomize, sidecar

APP = (PROJECT / "deploy/examples/component/app.yaml").read_text()


def with_component(folder: Path, app: str, **fields: Json) -> Objects:
    component = os.path.relpath(PROJECT / "deploy/component", folder)
    kustomization = {"resources": ["app.yaml"], "components": [component], **fields}
    (folder / "kustomization.yaml").write_text(yaml.safe_dump(kustomization))
    (folder / "app.yaml").write_text(app)
    return kustomize(folder)


@pytest.mark.parametrize("folder", ["deploy", "deploy/examples/component"])
def test_the_sidecar_is_the_charts(folder: str) -> None:
    ours, charts = sidecar(kustomize(folder)), sidecar(app_chart())
    for field in ours.keys() - {"args", "env", "lifecycle"}:
        assert ours[field] == charts[field], field
    assert [each for each in ours["env"] if each["name"] != "LEASE"] == charts["env"]


def test_the_label_policy_is_the_charts() -> None:
    kind = "ValidatingAdmissionPolicy"
    ours = kustomize("deploy/examples/label")[kind]["spec"]
    charts = app_chart({"lease": "leasehold-example", "routing": {"mode": "label"}})[kind]["spec"]
    assert (ours["variables"], ours["validations"]) == (charts["variables"], charts["validations"])


def test_the_components_lease_follows_a_renamed_deployment(tmp_path: Path) -> None:
    objects = with_component(tmp_path, APP, namePrefix="blue-", namespace="shop")
    labels = objects["Deployment"]["spec"]["template"]["metadata"]["labels"]
    binding = objects["RoleBinding"]
    assert labels["leasehold/lease"] == "blue-my-app"
    assert objects["Role"]["rules"][0]["resourceNames"] == ["blue-my-app"]
    assert binding["roleRef"]["name"] == objects["Role"]["metadata"]["name"]
    assert binding["subjects"][0]["name"] == "blue-my-app"


def test_the_component_never_grants_the_default_service_account(tmp_path: Path) -> None:
    with pytest.raises(Refused, match="serviceAccountName"):
        with_component(tmp_path, APP.replace("serviceAccountName", "hostname"))


def test_the_component_refuses_two_deployments(tmp_path: Path) -> None:
    with pytest.raises(Refused, match="multiple matches"):
        with_component(tmp_path, f"{APP}---\n{APP.replace('my-app', 'second')}")
