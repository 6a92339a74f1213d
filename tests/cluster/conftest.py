import os
from collections.abc import Callable, Generator, Iterator

import pytest

pytest.register_assert_rewrite("cluster", "logs", "prometheus", "traffic", "valkey")

from cluster import Namespace  # noqa: E402

NAMESPACES = pytest.StashKey[list[Namespace]]()


def pytest_sessionstart() -> None:
    # These tests kill processes and stop the API server: never on whatever KUBECONFIG names.
    if "CLUSTER_DIR" not in os.environ:
        raise pytest.UsageError("these tests need their own cluster: run scripts/test-pods")


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    # It is long, and in its place at the end the other workers would wait for it.
    items.sort(key=lambda item: item.path.name != "test_valkey.py")


@pytest.fixture
def new_namespace(request: pytest.FixtureRequest) -> Iterator[Callable[..., Namespace]]:
    made = request.node.stash.setdefault(NAMESPACES, [])

    def make(restricted: bool = True) -> Namespace:
        namespace = Namespace(restricted)
        made.append(namespace)
        return namespace

    yield make
    for namespace in made:
        namespace.delete()


@pytest.fixture
def namespace(new_namespace: Callable[..., Namespace]) -> Namespace:
    """One that enforces the `restricted` Pod Security level."""
    return new_namespace()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and report.when == "call":
        for namespace in item.stash.get(NAMESPACES, []):
            report.sections.append((f"namespace {namespace.name}", namespace.describe()))
    return report
