"""What the charts render for `routing.mode: proxy`."""

import pytest
from render import Json, Objects, Refused, app_chart, sidecar

HTTP = {"name": "http", "containerPort": 8080}
ADMIN = {"containerPort": 9000}


def proxied(**routing: Json) -> Json:
    return {"routing": {"mode": "proxy", **routing}}


def to(*targets: int | str) -> Json:
    ports = [{"port": 80 + index, "targetPort": each} for index, each in enumerate(targets)]
    return proxied(service={"ports": ports})


def flags(objects: Objects) -> list[str]:
    return [flag for flag in sidecar(objects)["args"] if flag.startswith("--proxy")]


def reached(objects: Objects) -> dict[int, int]:
    """The sidecar's port for each of the Service's."""
    by_name = {port["name"]: port["containerPort"] for port in sidecar(objects)["ports"]}
    return {
        each["port"]: by_name[each["targetPort"]] for each in objects["Service"]["spec"]["ports"]
    }


def test_a_service_over_all_pods_reaches_each_port_through_the_sidecar() -> None:
    objects = app_chart(proxied(), ports=[HTTP, ADMIN])
    assert objects["Service"]["spec"]["selector"] == {"leasehold/lease": "web"}
    assert reached(objects) == {8080: 18080, 9000: 19000}
    assert flags(objects) == ["--proxy=:18080=localhost:8080", "--proxy=:19000=localhost:9000"]
    assert "--peer-listen=:4042" in sidecar(objects)["args"]
    assert sidecar(objects)["readinessProbe"]["httpGet"]["path"] == "/readyz"
    assert objects["Role"]["rules"] == app_chart()["Role"]["rules"]


def test_service_ports_with_one_target_share_a_mapping() -> None:
    objects = app_chart(to("http", 8080, 7000))
    assert reached(objects) == {80: 18080, 81: 18080, 82: 17000}
    assert len(flags(objects)) == 2


def test_the_proxys_values_reach_the_sidecar() -> None:
    proxy = {"portOffset": -1, "wait": "1m", "maxConnections": 1000000}
    assert set(flags(app_chart(proxied(proxy=proxy)))) == {
        "--proxy=:8079=localhost:8080",
        "--proxy-wait=1m",
        "--proxy-max-connections=1000000",
    }
    assert flags(app_chart({"routing": {"mode": "service", "proxy": proxy}})) == []


def test_the_network_policy_needs_no_outage_grace() -> None:
    policy = app_chart(proxied() | {"networkPolicy": {"ingress": True}})["NetworkPolicy"]
    assert policy["spec"]["ingress"][0]["ports"] == [{"protocol": "TCP", "port": 4042}]


@pytest.mark.parametrize(
    ("leasehold", "values", "reason"),
    [
        (proxied(), {"ports": []}, "Service has no port"),
        (proxied(), {"ports": [HTTP | {"protocol": "UDP"}]}, "only TCP"),
        (proxied(), {"ports": [HTTP, {"containerPort": 18080}]}, "18080, which is in use"),
        (proxied(proxy={"portOffset": -4039}), {}, "4041, which is in use"),
        (proxied(proxy={"portOffset": 0}), {}, "portOffset"),
        (proxied(), {"replicas": 33}, "only 32 pods"),
        (proxied() | {"image": {"tag": "0.1.0"}}, {}, "0.2.0 or later"),
        (to(60000), {}, "outside 1024 to 65535"),
        (to("grpc"), {}, "no container has a port named grpc"),
        (to(4040), {}, "sidecar's own"),
        (to(*range(1, 18)), {}, "16 ports at most"),
    ],
)
def test_the_chart_refuses_with_the_reason(leasehold: Json, values: Json, reason: str) -> None:
    with pytest.raises(Refused, match=reason):
        app_chart(leasehold, **values)
