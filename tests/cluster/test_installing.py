"""What the API server lets an installer do, as docs/install.md says."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from traffic import Traffic

from cluster import PROJECT, Json, Namespace, api, run, until

ALICE = "--kube-as-user=alice"


def test_a_namespaces_admin_needs_a_grant_for_the_service_mode(namespace: Namespace) -> None:
    namespace.kubectl("create", "rolebinding", "admin", "--clusterrole=admin", "--user=alice")
    until(lambda: namespace.kubectl("get", "leases", "--as=alice") == "", "she is the admin")
    others = {"events": True, "podDisruptionBudget": {"enabled": True}}
    namespace.helm("install", {"replicas": 0, "leasehold": others}, ALICE)

    values = {"replicas": 1, "leasehold": {"routing": {"mode": "service"}}}
    with pytest.raises(AssertionError, match=r"(?s)not currently held.*endpointslices"):
        namespace.helm("upgrade", values, ALICE)

    page = (PROJECT / "docs/install.md").read_text()
    for command in re.findall(r"^kubectl (create role.*)", page, re.MULTILINE):
        namespace.kubectl(*shlex.split(command))
    namespace.helm("upgrade", values, ALICE)
    with Traffic(namespace.service_ip()) as traffic:
        traffic.reaches_only(namespace.settled(1)[0])


def test_a_quota_on_cpu_limits_needs_one_on_the_sidecar(namespace: Namespace) -> None:
    namespace.kubectl("create", "quota", "cpu", "--hard=limits.cpu=10")
    quota = f"{namespace.path}/resourcequotas/cpu"
    until(lambda: api("GET", quota).json()["status"].get("used"), "the quota is in force")
    limit = {"resources": {"limits": {"cpu": 1}}}
    namespace.helm("install", {"replicas": 1} | limit)
    refusal = "must specify limits.cpu for: leasehold"
    until(lambda: refusal in api("GET", f"{namespace.path}/events").text, "the pod is refused")
    namespace.helm("upgrade", {"replicas": 1, "leasehold": limit} | limit)
    namespace.settled(1)


def test_a_wrapped_service_must_be_deleted_to_lose_its_selector(
    namespace: Namespace, tmp_path: Path
) -> None:
    chart = shutil.copytree(PROJECT / "tests/manifests/own-chart", tmp_path / "own")
    example = PROJECT / "deploy/examples"
    file = chart / "templates/workload.yaml"
    text = [
        (example / name).read_text() for name in ("component/app.yaml", "readiness/service.yaml")
    ]
    file.write_text(file.read_text().replace("{{ toYaml .Values.workload }}", "---\n".join(text)))

    def deploy(mode: str) -> Json:
        values = {
            "leasehold": {"routing": {"mode": mode, "service": {"name": "leasehold-example"}}}
        }
        command = ["upgrade", "--install", "web", str(chart), "--namespace", namespace.name]
        run("helm", *command, "--values", "-", stdin=json.dumps(values))
        return api("GET", f"{namespace.path}/services/leasehold-example").json()["spec"]

    assert "selector" in deploy("none")
    with pytest.raises(AssertionError, match="delete the Service first"):
        deploy("service")
    namespace.kubectl("delete", "service", "leasehold-example")
    assert "selector" not in deploy("service")
    leader, _ = namespace.settled()
    slices = f"{namespace.group_path('discovery.k8s.io')}/endpointslices"

    def addresses() -> list[str]:
        found = api("GET", slices).json()["items"]
        return [endpoint["addresses"][0] for each in found for endpoint in each["endpoints"] or []]

    until(lambda: addresses() == [leader.ip], "only the leader is behind the Service")
