import gc
import sys
from pathlib import Path

import croniter  # noqa: F401 - its import runs the program `file`, which no test is to be blamed for
import pytest
from hypothesis import HealthCheck, settings

from tests.support.cluster import Cluster

E2E = Path(__file__).with_name("e2e")
# These go first and the quick tests last, so that no worker is left with a long file while the others idle.
LONGEST = ("test_examples.py", "test_tutorial.py", "test_advice.py")
PROCESS_EVENTS = frozenset(("subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.system", "os.exec"))

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


class ProcessGuard:
    """Fails a test outside tests/e2e that starts a process, so that `make quick` needs none."""

    is_on = False

    def audit(self, event, arguments):
        if self.is_on and event in PROCESS_EVENTS:
            pytest.fail(f"this test starts a process ({event}{arguments[:2]}), so it belongs in tests/e2e")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item):
        self.is_on = not item.path.is_relative_to(E2E)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self):
        self.is_on = False  # the last test's teardown also stops the session's etcd and Ray


def pytest_configure(config):
    config.pluginmanager.register(guard := ProcessGuard())
    sys.addaudithook(guard.audit)


def pytest_make_parametrize_id(val, argname):
    """Bytes stay out of a test's id. Compressed ones hold the time, and every worker must collect the same ids."""
    return argname if isinstance(val, bytes) else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file stays on one worker, and so do all that use `live`: each worker would start a Ray of its own."""
    for item in items:
        uses_live = "live" in item.fixturenames or item.get_closest_marker("live")
        item.add_marker(pytest.mark.xdist_group("live" if uses_live else item.module.__name__))
    items.sort(key=lambda item: (item.path.name not in LONGEST, not item.path.is_relative_to(E2E)))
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


@pytest.fixture
def kube(make_cluster):
    """Return a factory of clusters with one kube scheduler.

    Keywords but `model` and `think` configure the scheduler.
    """

    def make(model="unchecked-binding", think="1ms", **config):
        scheduler = {"name": "default-scheduler", "thinkTime": {"task": think}, "config": config or None}
        return make_cluster(schedulers=[scheduler], concurrency={"model": model})

    return make
