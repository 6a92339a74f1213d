"""The values that say who should lead."""

import pytest
from render import Json, Refused, app_chart, sidecar


def flags(leasehold: Json) -> set[str]:
    """Those that the defaults do not give."""
    return set(sidecar(app_chart(leasehold))["args"]) - set(sidecar(app_chart())["args"])


@pytest.mark.parametrize(
    ("priority", "text"),
    [
        (0, "0"),
        (1000, "1000"),
        ("zone:eu-1a=200,node:spot-*=0,50", "zone:eu-1a=200,node:spot-*=0,50"),
        ("db-0 = 200\nzone: eu-1a=7,\n", "db-0 = 200\nzone: eu-1a=7,\n"),
        (["db-0=200", "node:spot-*=0", 0], "db-0=200,node:spot-*=0,0"),
        ("$(PRIORITY)", "$(PRIORITY)"),
    ],
)
def test_a_priority_reaches_the_sidecar(priority: Json, text: str) -> None:
    assert flags({"priority": priority}) == {f"--priority={text}"}


def test_the_zone_and_preemption_reach_the_sidecar() -> None:
    assert flags({"zone": "eu-1a", "preemptAfter": 0}) == {"--zone=eu-1a", "--preempt-after=0"}


@pytest.mark.parametrize("nothing", ["", [], None])
def test_no_priority_gives_no_flag_even_to_an_old_image(nothing: Json) -> None:
    container = sidecar(app_chart({"priority": nothing, "image": {"tag": "0.1.0"}}))
    assert not [flag for flag in container["args"] if flag.startswith("--priority")]


def test_a_zone_variable_of_ones_own_takes_the_labels_place() -> None:
    own = {"name": "POD_ZONE", "value": "eu-1a"}
    variables = sidecar(app_chart({"extraEnv": [own]}))["env"]
    assert [each for each in variables if each["name"] == "POD_ZONE"] == [own]


@pytest.mark.parametrize(
    ("leasehold", "reason"),
    [
        ({"priority": 1001}, "/priority"),
        ({"priority": -1}, "/priority"),
        ({"priority": 1.5}, "/priority"),
        ({"priority": {"db-0": 200}}, "/priority"),
        ({"priority": "5,db-0"}, 'the rule "db-0"'),
        ({"priority": ["db-0=1001"]}, 'the rule "db-0=1001"'),
        ({"priority": "zones:a=5"}, "zone:ZONE=N"),
        ({"priority": "a=1 b=2"}, "commas between"),
        ({"priority": " , "}, "must be a number"),
        ({"priority": [1] * 257}, "up to 256"),
        ({"preemptAfter": "soon"}, "/preemptAfter"),
        ({"zone": " "}, "/zone"),
        ({"priority": 0, "image": {"tag": "0.1.0"}}, "priority needs an image of 0.2.0"),
        ({"preemptAfter": "1m", "image": {"tag": "0.1.0"}}, "preemptAfter needs an image"),
    ],
)
def test_the_chart_refuses_what_the_sidecar_would(leasehold: Json, reason: str) -> None:
    with pytest.raises(Refused, match=reason):
        app_chart(leasehold)
