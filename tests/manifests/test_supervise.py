"""The chart's `supervise` values, and the example that uses them."""

import pytest
import yaml
from render import PROJECT, Json, Refused, app_chart, pod, sidecar, template

HOOKS = {"enabled": True, "promote": "up", "demote": "down"}
WRAPPER = ["/leasehold-bin/leasehold", "supervise", "--sidecar=localhost:4040"]


def command(supervise: Json) -> list[str]:
    objects = app_chart({"supervise": HOOKS | supervise}, command=["serve"])
    found: list[str] = pod(objects)["containers"][0]["command"]
    return found


def test_the_command_is_wrapped_with_every_value() -> None:
    more = {"follow": "a\nb", "check": "c", "checkInterval": "2s", "hookTimeout": 9}
    assert command(more | {"stopTimeout": "3s"}) == [
        *WRAPPER,
        *["--promote=up", "--demote=down", "--follow=a\nb", "--check=c"],
        *["--check-interval=2s", "--hook-timeout=9", "--stop-timeout=3s", "--", "serve"],
    ]


def test_the_kubelet_gives_a_hook_to_the_shell_as_it_was_written() -> None:
    assert "--check=echo $$(HOME) $$$$" in command({"check": "echo $(HOME) $$"})


@pytest.mark.parametrize(
    ("more", "checks"),
    [
        ({}, ["supervised"]),
        ({"appHealth": {"url": "tcp://localhost:1"}}, ["tcp://localhost:1", "supervised"]),
        (
            {"extraEnv": [{"name": "LEASEHOLD_APP_HEALTH", "value": "tcp://db:1"}]},
            ["supervised,$(LEASEHOLD_APP_HEALTH)"],
        ),
    ],
)
def test_the_sidecar_expects_a_supervisor(more: Json, checks: list[str]) -> None:
    # Unlike under exec, the server runs on followers too, and so may be probed.
    probe = {"tcpSocket": {"port": 1}}
    objects = app_chart({"supervise": HOOKS} | more, command=["serve"], livenessProbe=probe)
    flags = [each.split("=", 1) for each in sidecar(objects)["args"]]
    assert [value for flag, value in flags if flag == "--app-health"] == checks


@pytest.mark.parametrize(
    ("leasehold", "app_command", "words"),
    [
        ({"supervise": HOOKS}, [], "give the container app a command"),
        ({"supervise": HOOKS | {"demote": " "}}, ["serve"], "needs both"),
        ({"supervise": HOOKS | {"enabled": False}}, ["serve"], "would never run"),
        ({"supervise": HOOKS, "exec": {"enabled": True}}, ["serve"], "enable one of them"),
        ({"supervise": HOOKS, "image": {"tag": "0.1.0"}}, ["serve"], "0.2.0 or later"),
        (
            {"supervise": HOOKS | {"stopTimeout": "9s"}},
            ["serve"],
            "supervise.stopTimeout .* 8750ms",
        ),
        ({"supervise": HOOKS | {"promote": ["up"]}}, ["serve"], "/supervise/promote"),
    ],
)
def test_what_cannot_work_is_refused(leasehold: Json, app_command: list[str], words: str) -> None:
    with pytest.raises(Refused, match=words):
        app_chart(leasehold, command=app_command)


def test_the_valkey_example_runs_its_hooks_from_an_installed_binary() -> None:
    values = yaml.safe_load((PROJECT / "deploy/examples/valkey/values.yaml").read_text())
    spec = pod(template("charts/leasehold-app", values), "StatefulSet")
    app = spec["containers"][0]
    assert [each["name"] for each in spec["initContainers"]] == ["leasehold-install", "leasehold"]
    assert app["volumeMounts"][0]["mountPath"] == "/leasehold-bin"
    assert app["command"][app["command"].index("--") + 1 :] == values["command"]
    unescaped = [each.replace("$$", "$") for each in app["command"]]
    for hook in "promote", "demote", "follow", "check":
        assert f"--{hook}={values['leasehold']['supervise'][hook]}" in unescaped
