"""The library chart around template files as people write them."""

import re
import shutil
from pathlib import Path

import pytest
from render import PROJECT, Json, Refused, by_id, pod, template_text

DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      containers:
        - name: app
          args:
            - |
              one
              ---
              two
          ports: [{name: http, containerPort: 8080}]
"""
CONFIG = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: config}
data:
  # A comment that stays.
  account: "0123"
  inner.yaml: |
    kind: Deployment
    ---
    ...
    kind: Job
"""
POLICY = "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: web}\n"
SERVICE = """\
apiVersion: v1
kind: Service
metadata: {name: web, annotations: {team: a}}
spec:
  type: NodePort
  selector: {app: web}
  ports: [{port: 80, targetPort: http}]
"""
JOB = DEPLOYMENT.replace("apps/v1", "batch/v1").replace("Deployment", "Job")
ALL = f"{CONFIG}---\n{DEPLOYMENT}---\n{POLICY}"
ADDED = {f"{kind}/web-own-leasehold" for kind in ("ServiceAccount", "Role", "RoleBinding")}


def documented(number: int) -> str:
    """One of the templates in docs/install.md."""
    page = (PROJECT / "docs/install.md").read_text()
    return str(re.findall(r"^```\n(\{\{- define.*?)^```", page, re.DOTALL | re.MULTILINE)[number])


def wrap(text: str, arguments: str = "") -> str:
    before, after = documented(0).split("... the file as it was ...\n")
    return before + text + after.replace('"root"', f'{arguments} "root"')


class Chart:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        shutil.copytree(PROJECT / "tests/manifests/own-chart", folder)

    def text(self, file: str, **values: Json) -> str:
        (self.folder / "templates/workload.yaml").write_bytes(file.encode())
        return template_text(self.folder, values)

    def objects(self, file: str, **values: Json) -> dict[str, Json]:
        return by_id(self.text(file, **values))


@pytest.fixture
def chart(tmp_path: Path) -> Chart:
    return Chart(tmp_path / "own")


def elects(workload: Json) -> bool:
    return "initContainers" in workload["spec"]["template"]["spec"]


FILES = {
    "plain": wrap(ALL),
    "workload first": wrap(f"{DEPLOYMENT}---\n{POLICY}---\n{CONFIG}"),
    "workload last": wrap(f"{POLICY}---\n{CONFIG}---\n{DEPLOYMENT}"),
    "markers at both ends": wrap(f"---\n{ALL}---\n"),
    "empty documents": wrap(ALL.replace("\n---\n", "\n---\n\n---\n---\n")),
    "comments": wrap("# Licence\n---\n" + ALL.replace("\n---\n", "\n--- # next\n# kind: Job\n")),
    "spaces after markers": wrap(ALL.replace("\n---\n", "\n---  \t\n")),
    "markers trimmed onto a line": wrap(ALL.replace("\n---\n", "\n---\n{{- /* c */ -}}\n")),
    "end markers": wrap(ALL.replace("\n---\n", "\n...\n---\n")),
    "only end markers": wrap(ALL.replace("\n---\n", "\n...\n")),
    "CRLF": wrap(ALL).replace("\n", "\r\n"),
    "BOM before the file": "\ufeff" + wrap(ALL),
    "BOM inside": wrap(f"\ufeff---\n{ALL}"),
    "inside if": wrap("{{- if .Release.Name }}\n" + ALL + "{{- end }}\n"),
    "one object after the call": wrap(f"{CONFIG}---\n{DEPLOYMENT}") + POLICY,
    "one object before it": POLICY + wrap(f"{CONFIG}---\n{DEPLOYMENT}"),
}


@pytest.mark.parametrize("file", FILES)
def test_every_document_comes_through(chart: Chart, file: str) -> None:
    text = chart.text(FILES[file])
    objects, written = by_id(text), by_id(ALL)
    assert objects.keys() == written.keys() | ADDED
    assert elects(objects["Deployment/web"])
    assert (
        pod(objects, "Deployment/web")["containers"] == pod(written, "Deployment/web")["containers"]
    )
    for other in "ConfigMap/config", "NetworkPolicy/web":
        assert objects[other] == written[other]
    assert "# A comment that stays." in text


@pytest.mark.parametrize(
    "text", [ALL, f"{DEPLOYMENT}---\n{JOB}", POLICY], ids=["one", "two", "none"]
)
def test_turned_off_it_gives_the_text_untouched(chart: Chart, text: str) -> None:
    leasehold = {"enabled": False, "exec": {"enabled": True}, "routing": {"mode": "service"}}
    # Helm keeps the newline at the end of a file, but not the one before a marker.
    assert chart.text(wrap(text), leasehold=leasehold) == chart.text(f"{text}---\n")


def test_a_call_can_turn_itself_off(chart: Chart) -> None:
    assert chart.objects(wrap(ALL, '"values" (dict "enabled" false)')) == by_id(ALL)


def test_values_kept_from_before_the_switch_existed_still_elect(chart: Chart) -> None:
    defaults = chart.folder / "charts/leasehold/values.yaml"
    assert "\nenabled: true\n" in defaults.read_text()
    defaults.write_text(defaults.read_text().replace("\nenabled: true\n", "\n"))
    assert elects(chart.objects(wrap(ALL))["Deployment/web"])


def test_a_file_that_its_own_condition_empties_gives_nothing(chart: Chart) -> None:
    assert (
        chart.objects(wrap("# Optional\n{{- if .Values.wanted }}\n" + ALL + "{{- end }}\n")) == {}
    )


@pytest.mark.parametrize("enabled", [True, False])
def test_each_turn_of_a_range_is_an_election(chart: Chart, enabled: bool) -> None:
    named = DEPLOYMENT.replace("  name: web", "  name: {{ .worker.name }}-{{ .root.Release.Name }}")
    file = re.sub(r"^\.\.\..*\n", named, documented(1), flags=re.MULTILINE)
    workers = [{"name": "mail"}, {"name": "bills"}]
    objects = chart.objects(file, workers=workers, leasehold={"enabled": enabled})
    for name in "mail", "bills":
        assert elects(objects[f"Deployment/{name}-web"]) == enabled
        assert (f"Role/web-{name}-leasehold" in objects) == enabled


@pytest.mark.parametrize("select", ["Job", "Job/web"])
def test_one_of_two_workloads_can_be_selected(chart: Chart, select: str) -> None:
    objects = chart.objects(wrap(f"{DEPLOYMENT}---\n{JOB}", f'"select" "{select}"'))
    assert elects(objects["Job/web"])
    assert objects["Deployment/web"] == by_id(DEPLOYMENT)["Deployment/web"]


def test_a_file_can_be_rendered_again_for_a_checksum(chart: Chart) -> None:
    checksum = '# {{ include (print .Template.BasePath "/workload.yaml") . | sha256sum }}\n'
    (chart.folder / "templates/other.yaml").write_text(checksum)
    assert elects(chart.objects(wrap(ALL))["Deployment/web"])


def routed(mode: str, **service: Json) -> Json:
    return {"routing": {"mode": mode, "service": {"name": "web", **service}}}


@pytest.mark.parametrize(
    ("mode", "selector"),
    [
        ("none", {"app": "web"}),
        ("service", None),
        ("label", {"app": "web", "leasehold/lease": "web-own", "leasehold/role": "leader"}),
        ("readiness", {"app": "web", "leasehold/lease": "web-own"}),
    ],
)
def test_a_service_of_the_leaders_name_changes_only_its_selector(
    chart: Chart, mode: str, selector: Json
) -> None:
    objects = chart.objects(wrap(f"{SERVICE}---\n{DEPLOYMENT}"), leasehold=routed(mode))
    found, written = objects["Service/web"], by_id(SERVICE)["Service/web"]
    assert found["spec"].pop("selector", None) == selector
    del written["spec"]["selector"]
    assert found == written
    if mode == "service":  # its targetPort has a name
        assert objects["Role/web-own-leasehold"]["rules"][-1]["resources"] == ["pods"]


def test_a_wrapped_service_is_pointed_at_the_proxy_unless_it_is_headless(chart: Chart) -> None:
    objects = chart.objects(wrap(f"{SERVICE}---\n{DEPLOYMENT}"), leasehold=routed("proxy"))
    assert objects["Service/web"]["spec"] == {
        "type": "NodePort",
        "selector": {"app": "web", "leasehold/lease": "web-own"},
        "ports": [{"port": 80, "targetPort": "leasehold-8080"}],
    }
    headless = f"{SERVICE}  clusterIP: None\n---\n{DEPLOYMENT}"
    with pytest.raises(Refused, match="would bypass the proxy"):
        chart.objects(wrap(headless), leasehold=routed("proxy"))


def test_values_for_the_service_apply_to_a_wrapped_one(chart: Chart) -> None:
    given = {"type": "LoadBalancer", "ports": [{"port": 443}], "ipFamilyPolicy": "SingleStack"}
    leasehold = routed("service", annotations={"zone": "b"}, **given)
    found = chart.objects(wrap(f"{DEPLOYMENT}---\n{SERVICE}"), leasehold=leasehold)["Service/web"]
    assert (found["spec"], found["metadata"]["annotations"]) == (given, {"team": "a", "zone": "b"})


def test_a_service_of_another_name_is_left_alone(chart: Chart) -> None:
    objects = chart.objects(
        wrap(f"{DEPLOYMENT}---\n{SERVICE}"), leasehold=routed("service", name="")
    )
    assert objects["Service/web"] == by_id(SERVICE)["Service/web"]
    assert "Service/web-own-leader" in objects


STATEFUL = DEPLOYMENT.replace("Deployment", "StatefulSet") + "  serviceName: web\n"
UNREADY = f"{SERVICE}  publishNotReadyAddresses: true\n"
ACCOUNT = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: web-own-leasehold}}\n"
IN_A_RANGE = '{{ range list 1 }}{{ include "leasehold.inject" (dict "root" .) }}{{ end }}'


@pytest.mark.parametrize(
    ("file", "leasehold", "reason"),
    [
        (wrap(f"{CONFIG}---\n{POLICY}"), {}, "not ConfigMap/config, NetworkPolicy/web"),
        (
            wrap(f"{DEPLOYMENT}---\n{JOB}"),
            {},
            r'\(Deployment/web, Job/web\): choose one .*"select"',
        ),
        (wrap(ALL, '"select" "Job/web"'), {}, "must hold one Job/web"),
        (wrap(f"{DEPLOYMENT}---\na: [\n"), {}, "document 2 of the template .* is not valid YAML"),
        (wrap("kind: Deployment\n"), {}, "the pod has no container"),
        (wrap(f"{STATEFUL}---\n{SERVICE}"), routed("service"), "its name in DNS"),
        (wrap(STATEFUL), routed("service"), "its name in DNS"),
        (wrap(f"{DEPLOYMENT}---\n{UNREADY}"), routed("readiness"), "would reach followers"),
        (wrap(f"{DEPLOYMENT}---\n{ACCOUNT}"), {}, "already has ServiceAccount/web-own-leasehold"),
        (
            wrap(DEPLOYMENT) + wrap(JOB).replace("web.", "job."),
            {},
            "a lease and a Service of its own",
        ),
        (IN_A_RANGE, {}, r"inside range or with, that is \$"),
    ],
    ids=lambda value: value if isinstance(value, str) and "{" not in value else "",
)
def test_what_cannot_work_is_refused(chart: Chart, file: str, leasehold: Json, reason: str) -> None:
    with pytest.raises(Refused, match=reason):
        chart.text(file, leasehold=leasehold)
