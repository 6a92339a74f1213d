"""Talks to the one-node cluster: its API server, its tools and its containers."""

import functools
import http.client
import json
import os
import socket
import ssl
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

type Json = Any

PROJECT = Path(__file__).resolve().parents[2]
PATIENCE = 180
"""Seconds. Far above what anything takes, as the machine may be busy."""
TASKS = Path("/run/containerd/io.containerd.runtime.v2.task/k8s.io")
RUN_ONCE = {"leasehold-install", "leasehold-preflight"}


def eventually[T](check: Callable[[], T]) -> T:
    """Repeats a check until it passes, and raises its last failure if it never does."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return check()
        except (AssertionError, OSError, http.client.HTTPException):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def until(condition: Callable[[], object], what: str) -> None:
    def check() -> None:
        assert condition(), f"timed out waiting until {what}"

    eventually(check)


def run(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=PROJECT)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done.stdout


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self) -> Json:
        assert self.status < 300, f"{self.status}: {self.text}"
        return json.loads(self.text)


def exchange(
    connection: http.client.HTTPConnection,
    method: str,
    path: str,
    body: str | None = None,
    headers: dict[str, str] | None = None,
) -> Answer:
    try:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read().decode().strip())
    finally:
        connection.close()


def get(host: str, port: int, path: str, timeout: float = 10) -> Answer:
    return exchange(http.client.HTTPConnection(host, port, timeout=timeout), "GET", path)


@functools.cache
def credentials() -> tuple[ssl.SSLContext, str]:
    config = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
    authority = config["clusters"][0]["cluster"]["certificate-authority"]
    return ssl.create_default_context(cafile=authority), config["users"][0]["user"]["token"]


def api(method: str, path: str, body: Json = None, token: str | None = None) -> Answer:
    """One request, by default as the administrator. kubectl is too heavy to poll with."""
    trust, administrator = credentials()
    connection = http.client.HTTPSConnection(os.environ["NODE_IP"], 6443, timeout=60, context=trust)
    headers = {
        "Authorization": f"Bearer {token or administrator}",
        "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
    }
    return exchange(connection, method, path, body and json.dumps(body), headers)


def annotate(path: str, key: str, value: str) -> None:
    api("PATCH", path, {"metadata": {"annotations": {key: value}}}).json()


class Pod:
    """A pod as it was when listed. Its methods that send requests ask afresh."""

    def __init__(self, manifest: Json) -> None:
        metadata, status = manifest["metadata"], manifest["status"]
        self.manifest = manifest
        self.name: str = metadata["name"]
        self.uid: str = metadata["uid"]
        self.path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{self.name}"
        self.ip: str = status.get("podIP", "")
        self.deleted = "deletionTimestamp" in metadata
        statuses = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
        self.containers: dict[str, Json] = {each["name"]: each for each in statuses}
        self.restarts: int = sum(each["restartCount"] for each in statuses)
        self.running = bool(self.ip) and all(
            "running" in each["state"] for each in statuses if each["name"] not in RUN_ONCE
        )

    def __repr__(self) -> str:
        return self.name

    def again(self) -> "Pod":
        return Pod(api("GET", self.path).json())

    def delete(self) -> None:
        api("DELETE", self.path).json()

    def log(self, container: str) -> str:
        return api("GET", f"{self.path}/log?container={container}").text

    def probe(self, path: str) -> Answer:
        return get(self.ip, 4041, path)

    def status(self) -> Json:
        return self.probe("/leader").json()

    def token(self) -> str:
        """A token of the pod's service account, bound to the pod as its own is."""
        namespace = self.manifest["metadata"]["namespace"]
        account = self.manifest["spec"]["serviceAccountName"]
        bound = {"apiVersion": "v1", "kind": "Pod", "name": self.name, "uid": self.uid}
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return str(api("POST", path, {"spec": {"boundObjectRef": bound}}).json()["status"]["token"])

    def pid(self, container: str) -> int:
        task = self.containers[container]["containerID"].removeprefix("containerd://")
        return int((TASKS / task / "init.pid").read_text())

    def iptables(self, *arguments: str) -> None:
        run("nsenter", f"--net=/proc/{self.pid('app')}/ns/net", "iptables", *arguments)

    def step_down(self, pause: str, prefix: str = "") -> None:
        assert exchange(self.localhost(), "POST", f"{prefix}/step-down?for={pause}").status == 200

    def localhost(self) -> http.client.HTTPConnection:
        """An open connection to the sidecar's API, from inside the pod's network."""

        def connect() -> socket.socket:
            with open(f"/proc/{self.pid('leasehold')}/ns/net") as network:
                os.setns(network, os.CLONE_NEWNET)
            return socket.create_connection(("127.0.0.1", 4040), timeout=60)

        connection = http.client.HTTPConnection("localhost", 4040)
        with ThreadPoolExecutor(1) as thread:  # a thread stays in the namespace that it enters
            connection.sock = thread.submit(connect).result()
        return connection


class Namespace:
    def __init__(self, restricted: bool = True) -> None:
        level = "restricted" if restricted else "baseline"
        metadata = {
            "generateName": "test-",
            "labels": {"pod-security.kubernetes.io/enforce": level},
        }
        created = api("POST", "/api/v1/namespaces", {"metadata": metadata}).json()
        self.name: str = created["metadata"]["name"]
        self.path = f"/api/v1/namespaces/{self.name}"

    def delete(self) -> None:
        api("DELETE", self.path).json()

    def group_path(self, group: str) -> str:
        return f"/apis/{group}/v1/namespaces/{self.name}"

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        return run("kubectl", "--namespace", self.name, *arguments, stdin=stdin)

    def helm(
        self, action: str, values: Json, *flags: str, wait: bool = False, project: Path = PROJECT
    ) -> None:
        """Installs or upgrades the release `web` of the test app."""
        command = ["helm", action, "web", f"{project}/charts/leasehold-app", "-n", self.name]
        command += ["--values", "tests/cluster/values.yaml", "--values", "-", *flags]
        run(*command, *(["--wait"] if wait else []), stdin=json.dumps(values))

    def pods(self) -> list[Pod]:
        return [Pod(each) for each in api("GET", f"{self.path}/pods").json()["items"]]

    def lease_path(self, name: str = "web") -> str:
        return f"{self.group_path('coordination.k8s.io')}/leases/{name}"

    def lease(self, name: str = "web") -> Json:
        return api("GET", self.lease_path(name)).json()["spec"]

    def noted(self, what: str) -> Json:
        """The `roster`, `history` or `grace` in the Lease's annotations."""
        annotations = api("GET", self.lease_path()).json()["metadata"]["annotations"]
        return json.loads(annotations.get(f"leasehold/{what}", "null"))

    def switch_over(self, to: Pod) -> None:
        annotate(self.lease_path(), "leasehold/switchover", to.name)
        until(lambda: to.status()["is_leader"], f"{to} leads")

    def service_ip(self, name: str = "web-leader") -> str:
        return str(api("GET", f"{self.path}/services/{name}").json()["spec"]["clusterIP"])

    def settled(self, replicas: int = 2) -> tuple[Pod, list[Pod]]:
        """The leader and the followers, once every pod runs, agrees and has no trouble."""

        def check() -> tuple[Pod, list[Pod]]:
            pods = self.pods()
            assert len(pods) == replicas, f"the pods are {pods}"
            assert all(pod.running and not pod.deleted for pod in pods), f"not all of {pods} run"
            statuses = {pod: pod.status() for pod in pods}
            leaders = [pod for pod in pods if statuses[pod]["is_leader"]]
            assert len(leaders) == 1, statuses
            for status in statuses.values():
                assert (status["name"], status["trouble"]) == (leaders[0].name, None), statuses
            return leaders[0], [pod for pod in pods if pod is not leaders[0]]

        return eventually(check)

    def listed(self, replicas: int = 2) -> tuple[Pod, list[Pod]]:
        """As `settled`, and once the roster has these pods. Earlier ones may linger in it."""
        leader, followers = self.settled(replicas)
        uids = {pod.uid for pod in [leader, *followers]}

        def check() -> None:
            roster = self.noted("roster") or []
            assert {entry["uid"] for entry in roster} >= uids, roster

        eventually(check)
        return leader, followers

    def successor_of(self, old: Pod) -> Pod:
        def check() -> Pod:
            others = [pod for pod in self.pods() if pod.uid != old.uid and pod.running]
            leaders = [pod for pod in others if not pod.deleted and pod.status()["is_leader"]]
            assert leaders, f"none of {others} took over from {old}"
            return leaders[0]

        return eventually(check)

    def describe(self) -> str:
        parts = [self.kubectl("get", "pods,leases,endpointslices", "--show-labels")]
        for event in api("GET", f"{self.path}/events?fieldSelector=type=Warning").json()["items"]:
            if event["reason"] != "MissingClusterDNS":
                parts.append(f"{event['involvedObject']['name']}: {event['message']}")
        for pod in self.pods():
            parts += [f"--- {pod} {name}\n{pod.log(name)[-4000:]}" for name in pod.containers]
        return "\n".join(parts)
