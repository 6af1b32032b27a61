import pytest
from hypothesis import Phase, settings

pytest.register_assert_rewrite("contract", "fault_suite", "framed")
# Shrinking an example that learns a stream takes minutes.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, phases=[Phase.generate]
)
settings.load_profile("seeded")
# At Storm's usual rate of polling, the tests' idle topologies would take half of a small machine.
SLOW_POLLING = ("-o", "topology.bolt.wait.park.microsec=5000")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"cluster", "redis_server"} & set(item.fixturenames):
            item.add_marker("servers")
    # An idle cluster takes CPU time too, so the files that need none go first.
    with_servers = {item.path for item in items if item.get_closest_marker("servers")}
    items.sort(key=lambda item: item.path in with_servers)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A real five-node Storm cluster with Kafka and Redis, apart from any that the user runs."""
    from isolated_cluster import IsolatedCluster, isolate
    from stormtree.cluster import down, up

    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(monkeypatch, tmp_path_factory.mktemp("cluster"))
        try:
            up(print)
            yield IsolatedCluster(tmp_path_factory.mktemp("project"), SLOW_POLLING)
        finally:
            down()
