"""The values `leases`, `slots` and `exec.containers`."""

import json
import shutil
from pathlib import Path

import pytest
from render import APP, PROJECT, Json, Refused, app_chart, pod, run, sidecar, template

JOBS = {"leases": ["mail", "gc"]}
READINESS = {"slots": 2, "routing": {"mode": "readiness"}}
SUPERVISE = {"supervise": {"enabled": True, "promote": "up", "demote": "down"}}
MAIL, GC = {"name": "app", "lease": "mail"}, {"name": "gc"}
SWEEP = {"name": "gc", "command": ["sweep"]}
CONTAINERS = {"command": ["send"], "extraContainers": [SWEEP]}
WRAPPER = ["/leasehold-bin/leasehold", "exec", "--sidecar=localhost:4040"]


def wrapping(*containers: Json, **more: Json) -> Json:
    return {"exec": {"enabled": True, "containers": containers} | more}


def rolling(unavailable: Json) -> Json:
    return {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": unavailable}}


def budget(unavailable: Json) -> Json:
    return {"podDisruptionBudget": {"enabled": True, "maxUnavailable": unavailable}}


@pytest.mark.parametrize(
    ("leasehold", "flags", "names"),
    [
        ({"leases": ["mail", "1", "no"]}, ["--leases=mail,1,no"], ["mail", "1", "no"]),
        ({"slots": 1}, ["--lease=web", "--slots=1"], ["web-0"]),
        ({"lease": "w", "slots": 64}, ["--lease=w", "--slots=64"], [f"w-{n}" for n in range(64)]),
    ],
)
def test_the_role_and_the_dashboard_name_the_leases_of_the_sidecar(
    leasehold: Json, flags: list[str], names: list[str]
) -> None:
    objects = app_chart(leasehold | {"dashboard": {"enabled": True}})
    naming = ("--lease=", "--leases=", "--slots=")
    assert [each for each in sidecar(objects)["args"] if each.startswith(naming)] == flags
    assert [rule["resourceNames"] for rule in objects["Role"]["rules"]] == [names]
    [dashboard] = map(json.loads, objects["ConfigMap"]["data"].values())
    assert dashboard["templating"]["list"][-1]["current"]["value"] == f"shop/{names[0]}"


@pytest.mark.parametrize(
    ("leasehold", "flags"),
    [
        (JOBS | wrapping(MAIL, GC), [["--lease=mail"], ["--lease=gc"]]),
        ({"leases": ["mail"]} | wrapping({"name": "app"}, GC), [["--lease=mail"]] * 2),
        ({"slots": 2} | wrapping({"name": "app"}, GC), [[], []]),
        (wrapping({"name": "app"}, GC), [[], []]),
    ],
)
def test_each_container_is_wrapped_for_its_lease(leasehold: Json, flags: list[list[str]]) -> None:
    spec = pod(app_chart(leasehold, **CONTAINERS))
    assert [each["name"] for each in spec["initContainers"]] == ["leasehold-install", "leasehold"]
    for container, lease, program in zip(spec["containers"], flags, ["send", "sweep"], strict=True):
        assert container["command"] == [*WRAPPER, *lease, "--stop-timeout=5s", "--", program]
        assert [each["name"] for each in container["volumeMounts"]] == ["leasehold-bin"]


def test_a_container_that_is_not_listed_runs_everywhere_and_may_be_the_health_gate() -> None:
    leasehold = wrapping(GC) | {"appHealth": {"url": "tcp://localhost:8080"}}
    app, gc = pod(app_chart(leasehold, **CONTAINERS))["containers"]
    assert (app["command"], gc["command"][:2]) == (["send"], WRAPPER[:2])


def test_each_has_its_own_preflight() -> None:
    leasehold = JOBS | wrapping(MAIL | {"preflight": ["a"]}, GC | {"preflight": ["b"]})
    spec = pod(app_chart(leasehold, command=["send"], extraContainers=[SWEEP | {"image": "gc:1"}]))
    assert [(it["name"], it["image"], it["command"]) for it in spec["initContainers"][:2]] == [
        ("leasehold-preflight-0-app", "web:1", ["a"]),
        ("leasehold-preflight-1-gc", "gc:1", ["b"]),
    ]


def test_an_extra_container_is_like_the_app_unless_it_says_otherwise() -> None:
    shared = {"env": [{"name": "A", "value": "1"}], "resources": {"limits": {"cpu": 1}}}
    extra = [SWEEP, {"name": "other", "env": [], "resources": {"requests": {"cpu": 2}}}]
    app, gc, other = pod(app_chart(None, extraContainers=extra, args=["x"], **shared))["containers"]
    assert gc == {key: app[key] for key in app.keys() - {"ports", "args"}} | SWEEP
    assert ("env" in other, other["resources"]) == (False, {"requests": {"cpu": 2}})


@pytest.mark.parametrize(("replicas", "unavailable"), [(1, 1), (2, 1), (4, 3)])
def test_under_readiness_one_active_pod_goes_at_a_time(replicas: int, unavailable: int) -> None:
    objects = app_chart(READINESS | budget(unavailable), replicas=replicas)
    assert objects["Deployment"]["spec"]["strategy"] == rolling(unavailable)
    assert objects == app_chart(
        READINESS | budget(unavailable), replicas=replicas, strategy=rolling(unavailable)
    )


def test_without_a_number_of_replicas_all_go_at_once() -> None:
    workload = app_chart({"enabled": False})["Deployment"]
    del workload["spec"]["replicas"]
    objects = template("tests/manifests/own-chart", {"workload": workload, "leasehold": READINESS})
    assert objects["Deployment"]["spec"]["strategy"] == rolling("100%")


def test_a_stateful_set_with_no_spare_can_route_by_readiness() -> None:
    assert "Service" in app_chart(READINESS, kind="StatefulSet", replicas=2)


@pytest.mark.parametrize(
    ("leasehold", "values", "words"),
    [
        (JOBS | {"slots": 2}, {}, "does not go with leases"),
        ({"slots": 0}, {}, "/slots"),
        ({"slots": 65}, {}, "/slots"),
        ({"leases": ["a", "a"]}, {}, "/leases"),
        ({"leases": ["a,b"]}, {}, "/leases/0"),
        ({"leases": [f"a{n}" for n in range(65)]}, {}, "/leases"),
        *(
            (JOBS | {"routing": {"mode": mode}}, {}, f"{mode} can only mean one election")
            for mode in ("service", "proxy", "label", "readiness")
        ),
        *(
            ({"slots": 2, "routing": {"mode": mode}}, {}, f"{mode} is made for one leader")
            for mode in ("service", "proxy", "label")
        ),
        (JOBS | SUPERVISE, {}, "supervise can only mean one election"),
        ({"slots": 2} | SUPERVISE, {}, "supervise is made for one leader"),
        (JOBS | {"extraArgs": ["--leader-file=/x"]}, {}, "--leader-file can only mean"),
        (JOBS | {"extraEnv": [{"name": "LEASEHOLD_LEADER_FILE"}]}, {}, "_FILE can only mean"),
        (JOBS | {"image": {"tag": "0.1.0"}}, {}, "leases needs an image of 0.2.0"),
        ({"slots": 2, "image": {"tag": "0.1.0"}}, {}, "slots needs an image of 0.2.0"),
        (wrapping(GC) | {"image": {"tag": "0.1.0"}}, {}, "containers needs an image of 0.2.0"),
        (JOBS | wrapping(), {}, "set exec.containers"),
        (JOBS | wrapping(MAIL), {}, "no container runs for gc"),
        (JOBS | wrapping({"name": "app"}, GC), {}, "Lease app, which is not among leases"),
        (JOBS | wrapping(MAIL, GC, GC), {}, "has gc twice"),
        (wrapping(MAIL), {}, "no leases to choose from"),
        (wrapping({"name": "cg"}), {}, 'no container "cg"'),
        (wrapping(GC, enabled=False), {}, "set exec.enabled"),
        (wrapping(GC, preflight=["check"]), {}, "its own preflight"),
        (wrapping(GC), {"extraContainers": [GC]}, "give the container gc a command"),
        (
            wrapping(GC),
            {"extraContainers": [SWEEP | {"livenessProbe": {"tcpSocket": {"port": 1}}}]},
            "probe of the container gc",
        ),
        (
            wrapping({"name": "app"}, GC) | {"appHealth": {"url": "tcp://localhost:1"}},
            {"extraContainers": [SWEEP | {"ports": [{"containerPort": 1}]}]},
            "keep every pod from leading",
        ),
        (READINESS, {"replicas": 4, "strategy": rolling(2)}, "set maxUnavailable to 3"),
        (READINESS | budget(2), {"replicas": 4}, "set its maxUnavailable to 3"),
        (READINESS, {"replicas": 3, "kind": "StatefulSet"}, "use a Deployment"),
    ],
)
def test_what_cannot_work_is_refused(leasehold: Json, values: Json, words: str) -> None:
    with pytest.raises(Refused, match=words):
        app_chart(leasehold, **CONTAINERS | values)


def test_two_workloads_of_a_chart_cannot_share_leases_by_mistake(tmp_path: Path) -> None:
    chart = shutil.copytree(PROJECT / "tests/manifests/own-chart", tmp_path / "own")
    (chart / "templates/second.yaml").write_text(
        '{{- define "second" }}{{ toYaml .Values.second }}{{ end }}'
        '{{ include "leasehold.inject" (dict "root" . "workload" "second" "values" .Values.its) }}'
    )
    first = app_chart({"enabled": False})["Deployment"]
    values = {"workload": first, "second": first | {"metadata": {"name": "b"}}, "leasehold": JOBS}
    assert template(chart, values | {"its": {"lease": "b", "leases": ["other"]}})
    with pytest.raises(Refused, match="would both stand for the Lease mail"):
        template(chart, values | {"its": {"lease": "b"}})


@pytest.mark.parametrize(
    ("leasehold", "phrases"),
    [
        (JOBS, ["/leases/NAME/leader", "get lease mail gc\n", "Without leasehold.preemptAfter"]),
        ({"slots": 4}, ["get lease web-0 web-1 web-2 web-3\n", "not all of the 4 slots"]),
        (READINESS, ["reaches the active pods", "Only the active pods are Ready"]),
    ],
)
def test_the_notes_fit(leasehold: Json, phrases: list[str]) -> None:
    values = json.dumps(APP | {"replicas": 3, "leasehold": leasehold})
    command = ["install", "web", "charts/leasehold-app", "--dry-run=client", "--values", "-"]
    notes = run("helm", *command, stdin=values).split("NOTES:")[1]
    assert [each for each in phrases if each not in notes] == []
