"""`leases` and `slots`: several elections among the same pods."""

from collections import Counter
from pathlib import Path

from logs import JSON_LOGS, Logs
from prometheus import scraping

from cluster import Json, Namespace, Pod, eventually, get, until

JOBS = ["mail", "report", "gc"]


def job(name: str) -> list[str]:
    """Its file in /state is there while it runs, and holds its token."""
    file = f"/state/{name}"
    started = f'echo "$LEASEHOLD_FENCING_TOKEN" >{file}'
    return ["sh", "-c", f"trap 'rm {file}; exit' TERM; {started}; sleep inf & wait"]


def running_in(pod: Pod) -> dict[str, list[str]]:
    folder = Path(f"/proc/{pod.pid('app')}/root/state")
    return {file.name: file.read_text().split() for file in folder.iterdir()}


def started(namespace: Namespace, replicas: int) -> list[Pod]:
    pods = [pod for pod in namespace.pods() if not pod.deleted]
    assert len(pods) == replicas, pods
    assert all(pod.running for pod in pods), pods
    return pods


def test_three_jobs_spread_over_three_pods(namespace: Namespace, tmp_path: Path) -> None:
    containers = [{"name": "app", "lease": "mail"}, {"name": "report"}, {"name": "gc"}]
    values: Json = {
        "replicas": 3,
        "command": job("mail"),
        "extraContainers": [{"name": name, "command": job(name)} for name in JOBS[1:]],
        "leasehold": {
            "leases": JOBS,
            "preemptAfter": "1s",
            "exec": {"enabled": True, "containers": containers},
        },
    }

    def leaders(each_runs: list[int]) -> dict[str, Pod]:
        found = {pod: running_in(pod) for pod in started(namespace, len(each_runs))}
        assert sorted(map(len, found.values())) == each_runs, found
        by_job = {name: pod for pod, jobs in found.items() for name in jobs}
        assert by_job.keys() == set(JOBS)
        for name, pod in by_job.items():
            status = pod.probe(f"/leases/{name}/leader").json()
            assert found[pod][name] == [status["fencing_token_str"]]
        return by_job

    # The worst start: one pod is up first, and takes them all.
    namespace.helm("install", values | {"replicas": 1})
    with scraping(tmp_path, values, namespace) as prometheus:
        eventually(lambda: leaders([3]))
        namespace.kubectl("scale", "deployment/web", "--replicas=3")
        by_job = eventually(lambda: leaders([1, 1, 1]))

        prometheus.shows("Leads of each pod", {pod.name: 1 for pod in by_job.values()})
        assert prometheus.leases() == sorted(f"{namespace.name}/{name}" for name in JOBS)
        assert prometheus.panel("Slots") == {}
        for name, pod in by_job.items():
            prometheus.choose(f"{namespace.name}/{name}")
            prometheus.shows("Leader", {pod.name: 1})
            prometheus.shows("Eligible successors", {"successors": 2})
            prometheus.shows("Eligible candidates", {"eligible": 3, "listed": 3, "scraped": 3})
        until(lambda: not prometheus.all_alerts(), "no alert is pending")

        for pod in by_job.values():
            assert pod.again().restarts == 0
            pod.step_down("forever", "/leases/gc")
        only_gc = {("LeaseholdNoLeader", f"{namespace.name}/gc")}
        until(lambda: prometheus.all_alerts() == only_gc, "gc alone has no leader")


def slots_held(logs: Logs) -> list[int]:
    """How many are active after each change. Fails on a slot or a pod that is there twice."""
    holders: dict[str, str] = {}
    tokens: Counter[str] = Counter()
    counts = []
    for line in logs.lines():
        assert line["message"] != "lost the lead", line
        if line["message"] == "became leader":
            assert line["lease"] not in holders, (holders, line)
            assert line["uid"] not in holders.values(), (holders, line)
            assert line["fencing_token"] > tokens[line["lease"]], line
            holders[line["lease"]], tokens[line["lease"]] = line["uid"], line["fencing_token"]
        elif line["message"] == "stepped down" and holders.get(line["lease"]) == line["uid"]:
            del holders[line["lease"]]
        else:
            continue
        counts.append(len(holders))
    return counts


def test_two_of_four_pods_are_active_through_a_rollout(
    namespace: Namespace, tmp_path: Path
) -> None:
    leasehold = {"slots": 2, "exec": {"enabled": True}, "routing": {"mode": "readiness"}}
    serve = 'echo "$LEASEHOLD_SLOT" >/tmp/slot; exec test-app'
    values = {"replicas": 4, "command": ["sh", "-c", serve], "leasehold": leasehold | JSON_LOGS}

    def active(version: str | None) -> list[Pod]:
        pods = started(namespace, 4)
        assert {pod.manifest["metadata"]["labels"].get("version") for pod in pods} == {version}
        by_slot = {pod.status()["slot"]: pod for pod in pods}
        assert by_slot.keys() == {0, 1, None}, by_slot
        for slot in 0, 1:
            assert get(by_slot[slot].ip, 8080, "/slot").text == str(slot)
            assert namespace.lease(f"web-{slot}")["holderIdentity"].startswith(by_slot[slot].name)
        ready = {pod for pod in pods if pod.containers["leasehold"]["ready"]}
        assert ready == {by_slot[0], by_slot[1]}
        return [by_slot[0], by_slot[1]]

    with Logs(namespace) as logs, scraping(tmp_path, values, namespace) as prometheus:
        namespace.helm("install", values)
        eventually(lambda: active(None))
        before = len(slots_held(logs))
        namespace.helm("upgrade", values | {"podLabels": {"version": "v2"}})
        pods = eventually(lambda: active("v2"))

        counts = slots_held(logs)
        assert len(counts) >= before + 4
        assert set(counts[before:]) == {1, 2}, "one slot moves at a time"
        service = namespace.service_ip()

        def reaches_just_those() -> None:
            names = {get(service, 8080, "/", timeout=1).text for _ in range(20)}
            assert names == {pod.name for pod in pods}

        eventually(reaches_just_those)

        prometheus.shows("Slots", {"slots": 2, "filled": 2})
        prometheus.shows("Leader", {pods[0].name: 1})
        prometheus.shows("Eligible successors", {"successors": 2})
        until(lambda: not prometheus.all_alerts(), "no alert is pending")
        spares = [pod for pod in started(namespace, 4) if pod.uid not in {it.uid for it in pods}]
        for paused, alert in (spares, "NoSuccessor"), (pods[:1], "SlotsUnfilled"):
            for pod in paused:
                pod.step_down("forever")
            only = {(f"Leasehold{alert}", f"{namespace.name}/web")}
            until(lambda: prometheus.all_alerts() == only, f"the alerts are {only}")  # noqa: B023
        prometheus.shows("Slots", {"slots": 2, "filled": 1})
