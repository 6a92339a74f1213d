"""A real Prometheus, set up from what the chart renders as the operator would set it up."""

import json
import re
import subprocess
import time
import urllib.parse
from collections.abc import Iterator
from contextlib import contextmanager
from os import environ
from pathlib import Path

import yaml

from cluster import Json, Namespace, eventually, get, run

PORT = 9090 + int(environ.get("PYTEST_XDIST_WORKER", "0").removeprefix("gw"))
"""In the cluster's own network, and one for each test that may be running."""
META = "__meta_kubernetes"


def scrape_config(monitor: Json) -> Json:
    namespace, name = monitor["metadata"]["namespace"], monitor["metadata"]["name"]
    [endpoint] = monitor["spec"]["podMetricsEndpoints"]
    wanted = {f"{META}_pod_container_port_name": endpoint["port"]}
    for key, value in monitor["spec"]["selector"]["matchLabels"].items():
        wanted[f"{META}_pod_label_{re.sub(r'\W', '_', key)}"] = value
    copied = {"namespace": "namespace", "container": "pod_container_name", "pod": "pod_name"}
    fixed = {"job": f"{namespace}/{name}", "endpoint": endpoint["port"]}
    pods = {"role": "pod", "namespaces": {"names": [namespace]}}
    return {
        "job_name": f"podMonitor/{namespace}/{name}/0",
        "scrape_interval": endpoint["interval"],
        "metrics_path": endpoint["path"],
        "kubernetes_sd_configs": [pods | {"kubeconfig_file": environ["KUBECONFIG"]}],
        "relabel_configs": [
            *({"action": "keep", "source_labels": [k], "regex": v} for k, v in wanted.items()),
            *({"target_label": k, "source_labels": [f"{META}_{v}"]} for k, v in copied.items()),
            *({"target_label": k, "replacement": v} for k, v in fixed.items()),
        ],
    }


def monitoring_objects(namespace: Namespace, values: Json) -> dict[str, Json]:
    """By kind. They are only rendered, as the cluster lacks the operator's kinds."""
    command = ["helm", "template", "web", "charts/leasehold-app", "--namespace", namespace.name]
    command += ["--values", "tests/cluster/values.yaml", "--values", "-"]
    for each in "podMonitor", "alerts", "dashboard":
        command += [f"--set=leasehold.{each}.enabled=true"]
    text = run(*command, "--set=leasehold.podMonitor.interval=2s", stdin=json.dumps(values))
    return {each["kind"]: each for each in yaml.safe_load_all(text) if each}


def ask(path: str, **parameters: str | float) -> Json:
    url = f"/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
    return get("127.0.0.1", PORT, url).json()["data"]


class Prometheus:
    def __init__(self, dashboard: Json) -> None:
        self.variables = {each["name"]: each for each in dashboard["templating"]["list"]}
        self.panels = {panel["title"]: panel for panel in dashboard["panels"]}

    def _series(self, title: str, path: str, **when: float) -> Iterator[tuple[str, Json]]:
        for target in self.panels[title]["targets"]:
            query = target["expr"].replace("$lease", self.variables["lease"]["current"]["value"])
            query = query.replace("$__rate_interval", "1m")
            for series in ask(path, query=query, **when)["result"]:
                legend = target["legendFormat"].replace("{{", "{").replace("}}", "}")
                yield legend.format_map(series["metric"]), series

    def panel(self, title: str) -> dict[str, float]:
        """What the panel shows for this moment, by legend."""
        return {name: float(each["value"][1]) for name, each in self._series(title, "query")}

    def graph(self, title: str, since: float) -> dict[str, list[float]]:
        found = self._series(title, "query_range", start=since, end=time.time(), step=1)
        return {name: [float(value) for _, value in each["values"]] for name, each in found}

    def shows(self, title: str, expected: Json) -> None:
        def check() -> None:
            assert self.panel(title) == expected, title

        eventually(check)

    def leases(self) -> list[str]:
        """What the dashboard's menu offers."""
        call = re.fullmatch(r"label_values\((.+), (\w+)\)", self.variables["lease"]["query"])
        assert call
        return list(ask(f"label/{call[2]}/values", **{"match[]": call[1]}))

    def choose(self, lease: str) -> None:
        self.variables["lease"]["current"]["value"] = lease

    def all_alerts(self) -> set[tuple[str, str]]:
        """Each whose condition holds, with its `lease`."""
        found = [each["metric"] for each in ask("query", query="ALERTS")["result"]]
        return {(each["alertname"], each["lease"]) for each in found}

    def alerts(self, since: float | None = None) -> set[str]:
        """Those of the dashboard's Lease whose condition holds, or has held since then."""
        query = f'ALERTS{{lease="{self.variables["lease"]["current"]["value"]}"}}'
        query += f"[{round(time.time() - since)}s]" if since else ""
        return {each["metric"]["alertname"] for each in ask("query", query=query)["result"]}

    def raises(self, *names: str) -> None:
        def check() -> None:
            assert self.alerts() == set(names)

        eventually(check)


@contextmanager
def scraping(folder: Path, values: Json, *namespaces: Namespace) -> Iterator[Prometheus]:
    """Scrapes the release in each namespace, and has the alerts and dashboard of the first."""
    releases = [monitoring_objects(namespace, values) for namespace in namespaces]
    (folder / "rules.yaml").write_text(yaml.safe_dump(releases[0]["PrometheusRule"]["spec"]))
    config = {
        "global": {"evaluation_interval": "1s"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [scrape_config(each["PodMonitor"]) for each in releases],
    }
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    [dashboard] = releases[0]["ConfigMap"]["data"].values()
    command = ["prometheus", f"--web.listen-address=127.0.0.1:{PORT}", "--log.level=error"]
    with subprocess.Popen(command, cwd=folder) as server:
        try:
            yield Prometheus(json.loads(dashboard))
        finally:
            server.kill()
