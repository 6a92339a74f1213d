"""Measures how fast a Service follows a step-down. Run it with scripts/bench-routing."""

import argparse
import http.client
import itertools
import os
import random
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from traffic import Traffic

from cluster import PATIENCE, Namespace, Pod, api, exchange, get, until

GAP = 0.005
"""Seconds between requests, whether or not the last one was answered."""
QUIET = 2.0
"""Seconds without a change before a round, so that kube-proxy is idle."""

type Move = Callable[[Pod, Pod], Callable[[], object]]
"""Prepares to move the traffic from one pod to another, and gives the act that is timed."""


@dataclass
class Call:
    answered_at: float
    by: str | None


@dataclass
class Switch:
    first: float
    """Seconds until the new leader first answered."""
    complete: float
    """Seconds until no request failed or reached the old leader any more."""
    failed: int


def call(host: str) -> Call:
    try:
        answer = get(host, 8080, "/", timeout=1)
        return Call(time.monotonic(), answer.text if answer.status == 200 else None)
    except (OSError, http.client.HTTPException):
        return Call(time.monotonic(), None)


def measure(host: str, act: Callable[[], object], successor: Pod) -> Switch:
    futures: list[Future[Call]] = []
    window = int(QUIET / GAP)

    def switched() -> bool:
        done = [future.result().by for future in futures[-window:] if future.done()]
        return len(futures) >= window and set(done) == {successor.name}

    with ThreadPoolExecutor(256) as pool:
        start = time.monotonic()
        acted = pool.submit(act)
        for tick in itertools.count():
            if tick % 50 == 0 and switched():
                break
            assert tick * GAP < PATIENCE, f"the traffic never moved to {successor}"
            time.sleep(max(0, start + tick * GAP - time.monotonic()))
            futures.append(pool.submit(call, host))
    acted.result()

    calls = [future.result() for future in futures]
    first = min(each.answered_at for each in calls if each.by == successor.name)
    last_miss = max((i for i, each in enumerate(calls) if each.by != successor.name), default=-1)
    failed = sum(each.by is None for each in calls)
    return Switch(first - start, max(first, calls[last_miss + 1].answered_at) - start, failed)


def step_down(leader: Pod, _: Pod) -> Callable[[], object]:
    connection = leader.localhost()
    return lambda: exchange(connection, "POST", "/step-down?for=2s").json()


def rounds(name: str, host: str, pods: list[Pod], move: Move, count: int) -> list[Switch]:
    with Traffic(host) as traffic:
        traffic.reaches_only(pods[0])
    switches = []
    for number in range(count):
        # At random against the kubelet's probes, which come every second.
        time.sleep(1 + random.random())
        old, new = pods[number % 2], pods[1 - number % 2]
        switches.append(measure(host, move(old, new), new))
        print(f"{name} {number + 1}/{count}: {switches[-1].complete:.3f} s", file=sys.stderr)
    return switches


def floor(count: int) -> list[Switch]:
    """One write of an EndpointSlice by this program, with no election."""
    namespace = Namespace()
    namespace.helm("install", {})
    leader, [follower] = namespace.settled()
    ports = [{"port": 8080}]
    service = {"metadata": {"name": "floor"}, "spec": {"ports": ports}}
    api("POST", f"{namespace.path}/services", service).json()
    slices = f"{namespace.group_path('discovery.k8s.io')}/endpointslices"
    metadata = {"name": "floor", "labels": {"kubernetes.io/service-name": "floor"}}
    first = {"metadata": metadata, "addressType": "IPv4", "ports": ports}
    api("POST", slices, first | {"endpoints": [{"addresses": [leader.ip]}]}).json()

    def write(_: Pod, new: Pod) -> Callable[[], object]:
        patch = {"endpoints": [{"addresses": [new.ip]}]}
        return lambda: api("PATCH", f"{slices}/floor", patch).json()

    switches = rounds("floor", namespace.service_ip("floor"), [leader, follower], write, count)
    remove(namespace)
    return switches


def routed(way: str, count: int) -> list[Switch]:
    namespace = Namespace()
    namespace.helm("install", {"leasehold": {"routing": {"mode": way}}})
    leader, [follower] = namespace.settled()
    switches = rounds(way, namespace.service_ip(), [leader, follower], step_down, count)
    remove(namespace)
    return switches


def remove(namespace: Namespace) -> None:
    namespace.delete()
    until(lambda: api("GET", namespace.path).status == 404, "the namespace is gone")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-routing", description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="step-downs for each way")
    count = parser.parse_args().rounds
    if count < 1:
        parser.error("--rounds must be 1 or more")
    if "CLUSTER_DIR" not in os.environ:
        parser.error("this needs its own cluster: run scripts/bench-routing")

    results = {"Floor: one EndpointSlice write": floor(count)}
    base = statistics.median(each.complete for each in next(iter(results.values())))
    ways = "service", "proxy", "label", "readiness"
    results |= {f"`{way}`": routed(way, count) for way in ways}

    print("| Way | First answer, median | Complete, median | Worst | Over the floor | Failed |")
    print("|---|---|---|---|---|---|")
    for name, switches in results.items():
        first = statistics.median(each.first for each in switches)
        complete = statistics.median(each.complete for each in switches)
        worst = max(each.complete for each in switches)
        failed = sum(each.failed for each in switches)
        times = " | ".join(f"{seconds * 1000:.0f} ms" for seconds in (first, complete, worst))
        print(f"| {name} | {times} | {complete / base:.1f}x | {failed} |")


if __name__ == "__main__":
    main()
