"""The dashboard's queries and the alerts, on a real Prometheus that scrapes real pods."""

import itertools
import time
from collections.abc import Callable
from pathlib import Path

from prometheus import scraping

from cluster import Namespace, eventually


def test_the_dashboard_tells_what_happens_to_its_own_election(
    new_namespace: Callable[[], Namespace], tmp_path: Path
) -> None:
    namespace, other = new_namespace(), new_namespace()
    values = {"replicas": 3, "leasehold": {"dashboard": {"enabled": True}}}
    namespace.helm("install", values)
    # A Lease of the same name, with other timings and a pod in trouble, which no panel may show.
    stranger = {"timings": {"leaseDuration": "60s"}, "appHealth": {"url": "tcp://localhost:1"}}
    other.helm("install", {"replicas": 1, "leasehold": stranger})
    first, [second, third] = namespace.listed(3)

    with scraping(tmp_path, values, namespace, other) as prometheus:

        def offers_both() -> None:
            assert prometheus.leases() == sorted(f"{each.name}/web" for each in (namespace, other))

        eventually(offers_both)
        prometheus.shows("Eligible candidates", {"eligible": 3, "listed": 3, "scraped": 3})
        prometheus.shows("Leader", {first.name: 1})
        prometheus.shows("Eligible successors", {"successors": 2})
        prometheus.shows("Trouble by cause", {})
        prometheus.raises()
        claim = prometheus.panel("Time left on the claim")
        assert 0 < claim["left"] < claim["renew deadline"] == 13
        start = time.time()

        def has_latencies() -> None:
            latency = prometheus.panel("Request latency")
            median, tail = (latency.get(f"update {it}", 0) for it in ("median", "99th percentile"))
            assert 0 < median < tail <= 10, latency

        eventually(has_latencies)

        first.step_down("forever")
        second.step_down("forever")
        prometheus.shows("Leader", {third.name: 1})
        prometheus.shows("Eligible successors", {"successors": 0})
        prometheus.shows("Eligible candidates", {"eligible": 1, "listed": 3, "scraped": 3})
        prometheus.raises("LeaseholdNoSuccessor")

        def draws_the_handover() -> None:
            rows = prometheus.graph("Who leads", since=start)
            bars = {pod: [bar for bar, _ in itertools.groupby(row)] for pod, row in rows.items()}
            assert bars.keys() == {first.name, second.name, third.name}
            assert (bars[first.name], bars[third.name]) == ([1, 0], [0, 1])

        eventually(draws_the_handover)  # a graph's last point is up to a step old

        third.iptables("--append", "OUTPUT", "-p", "tcp", "--dport", "443", "--jump", "REJECT")

        def names_the_cause() -> None:
            assert prometheus.panel("Trouble by cause").get("unreachable") == 1

        eventually(names_the_cause)
        prometheus.shows("Time left on the claim", {"left": 0, "renew deadline": 13})
        prometheus.shows("Leader", {})
        prometheus.raises("LeaseholdNoLeader")
        assert "LeaseholdClaimAtRisk" in prometheus.alerts(since=start)
