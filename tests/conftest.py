import gc

import pytest
from hypothesis import HealthCheck, settings

from emulator.runtime.live.session import live_session
from emulator.runtime.options import LiveOptions
from tests.support.cluster import Cluster
from tests.support.etcd import users_etcd
from tests.support.needs import program

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file stays on one worker, and so do all that use `live`: each worker would start a Ray of its own."""
    for item in items:
        uses_live = "live" in item.fixturenames or item.get_closest_marker("live")
        item.add_marker(pytest.mark.xdist_group("live" if uses_live else item.module.__name__))
    gc.freeze()  # all that has been imported, which the collector would go through again and again
    gc.set_threshold(50_000, 20, 100)


@pytest.fixture
def make_cluster():
    made = []
    yield lambda **scenario: made.append(Cluster(**scenario)) or made[-1]
    for each in made:
        each.close()


@pytest.fixture
def cluster(make_cluster):
    return make_cluster()


@pytest.fixture(scope="session")
def etcd_url(tmp_path_factory):
    with users_etcd(tmp_path_factory.mktemp("etcd")) as url:
        yield url


@pytest.fixture(scope="session")
def live():
    """Ray and etcd, started once. Set `live.speed`, then call `live.run(load_scenario(…), lambda _: None)`."""
    program("etcd")
    with live_session(LiveOptions(store="etcd"), lambda _: None) as session:
        yield session
