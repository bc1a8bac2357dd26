"""Requests that wait for their tokens when a fault strikes, and requests that go beside a scheduler's commits."""

import pytest

import emulator
from apiserver.model.kinds import PODS
from apiserver.model.requests import Request
from loadtest.chaos.random_runs import failures_of
from schedulers.concurrency import MODELS
from schedulers.engines.kube import api
from tests.support.builders import pod

ONE_NODE = [{"name": "node", "count": 1, "capacity": {"cpu": 100}}]


def bare_pods(count, **more):
    return [{"name": "w", "as": "Pod", "jobs": count, "arrivals": "0s", "requests": {"cpu": 1}, **more}]


def play(**scenario):
    """The result, and the times at which pods were heard to start."""
    result = emulator.run({"nodes": ONE_NODE, "schedulers": [{"name": "s"}], **scenario})
    return result, sorted(float(row["started"]) for row in result.table("pods") if row["started"])


@pytest.mark.parametrize("fault", [{"kill": "node/node-0"}, {"kill": "kubelet/node-0"}, {"partition": "node/node-0"}])
def test_a_node_that_is_out_sends_none_of_the_statuses_that_waited(fault):
    _, starts = play(
        controlPlane={"kubelet": {"qps": 4, "burst": 4}},
        workloads=bare_pods(10),
        timeline=[{"at": "2.5s", "for": "10s", **fault}],
        duration="12s",
    )
    assert starts == pytest.approx([0, 1, 2], abs=0.1)


def test_a_pod_whose_end_waited_for_tokens_is_reported_after_two_outages_and_never_runs_again(make_cluster):
    cluster = make_cluster(
        controlPlane={"kubelet": {"qps": 4, "burst": 4}},
        nodes=ONE_NODE,
        manifests=[pod(f"p{number}", duration="1s", on="node-0") for number in range(10)],
        timeline=[{"at": at, "for": "2s", "kill": "node/node-0"} for at in ("1.2s", "3.3s")],
    )
    cluster.advance("1m")
    ends = [each["status"]["containerStatuses"][0]["state"]["terminated"] for each in cluster.list(PODS)]
    assert [(end["reason"], end["finishedAt"]) for end in ends] == [("Completed", "2025-01-01T00:00:01Z")] * 10


def test_a_scheduler_that_is_killed_sends_none_of_its_bindings_and_starts_with_a_full_bucket():
    _, starts = play(
        controlPlane={"scheduler": {"qps": 1, "burst": 4}},
        workloads=bare_pods(10),
        timeline=[{"at": "1.5s", "for": "10s", "kill": "scheduler/s"}],
    )
    assert starts == pytest.approx([0, 0, 0, 0, 1, *[11.5] * 4, 12.5], abs=0.1)


@pytest.mark.parametrize("model", MODELS)
def test_a_gang_larger_than_the_burst_starts_whole_though_it_waits_longer_than_an_offer_lasts(model):
    _, starts = play(
        controlPlane={"scheduler": {"qps": 1, "burst": 5}},
        concurrency={"model": model, **({"offers": {"timeout": "3s"}} if model == "two-level" else {})},
        workloads=bare_pods(1, tasks=20, gang=True),
        duration="30s",
    )
    assert (len(starts), starts[0], starts[-1]) == pytest.approx((20, 15, 15), abs=1.2)


def test_a_bind_plugin_spends_from_its_schedulers_bucket():
    plugin = f"{__name__}:OwnBind"
    profile = {"schedulerName": "s", "plugins": {"bind": {"enabled": [{"name": plugin}], "disabled": [{"name": "*"}]}}}
    _, starts = play(
        controlPlane={"scheduler": {"qps": 1, "burst": 2}},
        schedulers=[{"name": "s", "config": {"profiles": [profile]}}],
        workloads=bare_pods(5),
    )
    assert starts == pytest.approx([0, 0, 1, 2, 3], abs=0.1)


class OwnBind(api.Bind):
    async def bind(self, cycle, node):
        binding = {"metadata": {"name": cycle.pod.name}, "target": {"name": node.name}}
        await self.handle.context.client.call(Request("create", PODS, "default", cycle.pod.name, binding, "binding"))


@pytest.mark.parametrize("seed", range(10))
def test_random_faults_under_tight_limits_break_no_invariant_and_the_work_is_done(seed):
    tight = {key: {"qps": 1, "burst": 2} for key in ("controllerManager", "scheduler", "kubelet")}
    assert failures_of(seed, tight) == []
