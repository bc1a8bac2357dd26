"""Think times and latencies that vary."""

from random import Random
from statistics import fmean, pstdev

import pytest

import emulator
from apiserver.client.transports.delays import Delays
from apiserver.client.transports.server_queue import ServerQueue
from apiserver.model.emulation.distributions import Distribution
from apiserver.model.emulation.timings import MEASURED_TIMINGS

ALONE = {
    "nodes": [{"name": "node", "capacity": {"cpu": 1}}],
    "workloads": [{"name": "w", "as": "Pod", "jobs": 400, "start": 1, "arrivals": "5s", "duration": "1s"}],
}

QUOTA = {"coveredResources": ["cpu"], "flavors": [{"name": "main", "resources": [{"name": "cpu", "nominalQuota": 1}]}]}
KUEUE = [
    {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": "main"}, "spec": spec}
    for kind, spec in (
        ("ResourceFlavor", {}),
        ("ClusterQueue", {"namespaceSelector": {}, "resourceGroups": [QUOTA]}),
        ("LocalQueue", {"clusterQueue": "main"}),
    )
]


def times_to_start(**scenario):
    return [float(row["started"]) - float(row["created"]) for row in emulator.run(ALONE | scenario).table("pods")]


def with_times(task=0, **latency):
    schedulers = [{"name": "s", "thinkTime": {"task": task}}]
    return times_to_start(latency={"request": 0, "watch": 0} | latency, schedulers=schedulers)


# A pod's way has two requests and two pieces of news.
@pytest.mark.parametrize(("key", "times"), [("task", 1), ("start", 1), ("request", 2), ("watch", 2)])
def test_each_time_takes_a_distribution(key, times):
    found = with_times(**{key: {"uniform": ["100ms", "300ms"]}})
    assert fmean(found) == pytest.approx(times * 0.2, rel=0.05)
    assert pstdev(found) == pytest.approx((times / 12) ** 0.5 * 0.2, rel=0.15)


def test_a_constant_stays_constant():
    assert with_times("3ms", request="2ms", watch="1ms") == pytest.approx([0.009] * 400, abs=1e-6)


def test_times_that_are_left_out_vary_around_the_measured_means():
    latency, think_time = MEASURED_TIMINGS
    found = times_to_start()
    assert fmean(found) == pytest.approx(
        2 * (latency.request.mean + latency.watch.mean) + think_time.task.mean, rel=0.1
    )
    assert pstdev(found) > 0.1 * fmean(found)
    assert times_to_start(controlPlane="unlimited") == pytest.approx([0.013] * 400, abs=1e-6)


def test_nothing_overtakes_what_was_sent_before_it():
    delays = Delays(Distribution("exponential", (1.0,)), Random(1))
    arrivals = [delays.arrival(step / 10) for step in range(500)]
    assert arrivals == sorted(arrivals)


def test_a_saved_scenario_with_varying_times_runs_again_to_the_same_digest(tmp_path):
    result = emulator.run("crowded", overrides=["duration=3s", "expect=[]", "latency.watch={exponential: 2ms}"])
    result.save(tmp_path)
    assert emulator.run(tmp_path / "scenario.yaml").digest == result.digest


def test_requests_queue_for_the_control_planes_cores():
    # The k-th of 40 creations gets one of 4 cores after 100 ms for each 4 that are ahead of it.
    burst = {"name": "w", "as": "Pod", "start": 1, "tasks": 40}
    capacity = {"capacity": {"cores": 4, "cpuPerWrite": "100ms"}}
    result = emulator.run(ALONE | {"workloads": [burst], "latency": {"request": 0}, "controlPlane": capacity})
    assert sorted(float(row["created"]) for row in result.table("pods")) == pytest.approx(
        [1 + k // 4 / 10 for k in range(40)]
    )


@pytest.fixture
def writes_of(monkeypatch):
    """Return the function that counts the writes that take a core in a scenario, once it is set up."""
    counts, add_writes = [], ServerQueue.add_writes
    monkeypatch.setattr(ServerQueue, "add_writes", lambda *args: (counts.append(args[1:]), add_writes(*args)))

    def count(scenario, **limits):
        counts.clear()
        emulator.run(scenario | {"controlPlane": limits | {"capacity": {"cores": 1, "cpuPerWrite": "1ms"}}})
        return sum(count for count, time in counts if time >= 1)

    return count


@pytest.mark.parametrize(
    ("kind", "writes"),
    [
        # The pod's creation, its Binding and that one's event, and two statuses. Nobody would delete a bare pod.
        ("Pod", 5),
        # Also the Job's creation and deletion, the Job controller's 7 other requests, and the collector's 2 writes.
        ("Job", 16),
    ],
)
def test_the_cores_are_taken_by_the_writes_that_the_real_components_would_make(writes_of, kind, writes):
    assert writes_of(ALONE | {"workloads": [{"name": "w", "as": kind, "start": 1, "duration": "3s"}]}) == writes


def test_kueues_unsent_writes_take_the_cores_too(writes_of):
    template = {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "main"}}}
    job = {"name": "w", "start": 1, "duration": "3s", "requests": {"cpu": 1}, "template": template}
    queued = ALONE | {"manifests": KUEUE, "workloads": [job]}
    assert writes_of(queued) >= writes_of(queued, kueue="unlimited") + 5  # its five events at least
