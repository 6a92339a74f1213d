"""The values for leading through an outage."""

import json

import pytest
from render import Json, Refused, app_chart, sidecar

GRACE = {"outageGrace": "10m"}
ON_THE_PEER_PORT = {"ports": [{"containerPort": 4042}]}


def test_without_grace_the_peer_port_is_the_apps_to_use() -> None:
    container = sidecar(app_chart(**ON_THE_PEER_PORT))
    assert "peer" not in json.dumps(container)
    assert "grace" not in json.dumps(container)


@pytest.mark.parametrize(("peers", "port"), [(4042, 4042), (None, 4042), (5052, 5052)])
def test_grace_opens_the_peer_port(peers: int | None, port: int) -> None:
    container = sidecar(app_chart(GRACE | {"ports": {"peers": peers}}))
    assert set(container["args"]) > {"--outage-grace=10m", f"--peer-listen=:{port}"}
    assert [each["containerPort"] for each in container["ports"]] == [4041, port]


@pytest.mark.parametrize("directions", [[], ["ingress"], ["egress"], ["ingress", "egress"]])
def test_the_policy_isolates_only_the_chosen_directions(directions: list[str]) -> None:
    chosen = {"networkPolicy": dict.fromkeys(directions, True), "ports": {"peers": 5052}}
    objects = app_chart(GRACE | chosen)
    pods = {"podSelector": {"matchLabels": {"leasehold/lease": "web"}}}
    ports = {"ports": [{"protocol": "TCP", "port": 5052}]}
    rules = {"ingress": [{"from": [pods]} | ports], "egress": [{"to": [pods]} | ports]}
    expected: Json = pods | {"policyTypes": [each.title() for each in directions]}
    expected |= {each: rules[each] for each in directions}
    assert objects.get("NetworkPolicy", {}).get("spec") == (expected if directions else None)


@pytest.mark.parametrize(
    ("leasehold", "values", "reason"),
    [
        ({"outageGrace": "15s"}, {}, "above timings.leaseDuration"),
        ({"outageGrace": 0}, {}, '"" turns it off'),
        ({"outageGrace": "20500ms"}, {}, "whole seconds"),
        ({"outageGrace": "24h1s"}, {}, "up to 24h"),
        ({"outageGrace": True}, {}, "/outageGrace"),
        (GRACE | {"timings": {"retryPeriod": "5201ms"}}, {}, "retryPeriod to 5200ms or less"),
        (GRACE, ON_THE_PEER_PORT, "already uses port 4042"),
        (GRACE | {"ports": {"probes": 4042}}, {}, "must differ"),
        (GRACE | {"image": {"tag": "0.1.0"}}, {}, "outageGrace needs an image"),
        ({"networkPolicy": {"egress": True}}, {}, "a port that is not open"),
    ],
)
def test_the_chart_refuses_with_the_reason(leasehold: Json, values: Json, reason: str) -> None:
    with pytest.raises(Refused, match=reason):
        app_chart(leasehold, **values)


@pytest.mark.parametrize(
    "leasehold",
    [{"outageGrace": 16}, {"outageGrace": "24h"}, GRACE | {"timings": {"retryPeriod": "5200ms"}}],
)
def test_the_chart_accepts_the_neighbouring_case(leasehold: Json) -> None:
    assert f"--outage-grace={leasehold['outageGrace']}" in sidecar(app_chart(leasehold))["args"]
