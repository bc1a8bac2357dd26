"""The FGD paper's policies and experiment, in whole runs."""

from functools import cache

import pytest

import emulator
from apiserver.model.input.fields import InputError
from emulator.experiments.sweep.study import plan_study
from emulator.runtime.loading import load_scenario

GPU, EXAMPLE = "nvidia.com/gpu", "gpu-fragmentation"
PROFILE = "schedulers.0.config.profiles.0"
FEW_NODES = [f"nodes.{pool}.count=4" for pool in range(3)]


def run(plugin, *overrides, seed=1):
    choice = f"{PROFILE}.plugins.score.enabled.0.name={plugin}"
    return emulator.run(EXAMPLE, seed=seed, overrides=[choice, "expect=null", *overrides])


@cache
def nodes_used(plugin, *overrides, seed=1):
    """Return the nodes of 16 one-GPU pods, among 150 empty nodes with 8 GPUs each."""
    cluster = f"nodes=[{{name: n, count: 150, capacity: {{cpu: 64, memory: 64Gi, {GPU}: 8}}}}]"
    workload = f"workloads=[{{name: a, jobs: 16, requests: {{cpu: 1, {GPU}: 1}}}}]"
    return {row["node"] for row in run(plugin, cluster, workload, *overrides, seed=seed).table("pods")}


def ties(how):
    return f"{PROFILE}.pluginConfig=[{{name: GpuFragmentation, args: {{ties: {how}}}}}]"


def test_ties_go_by_an_order_that_the_seed_shuffles_and_that_all_replicas_share():
    first = nodes_used("GpuFragmentation")
    assert len(first) == 2
    assert nodes_used("GpuBestFit") == nodes_used("GpuFragmentation", "schedulers.0.replicas=2") == first
    assert nodes_used("GpuFragmentation", seed=2).isdisjoint(first)


def test_nodes_are_spread_when_ties_are_drawn_or_only_some_nodes_are_scored():
    assert len(nodes_used("GpuRandom")) > 12
    assert len(nodes_used("GpuFragmentation", ties("perPod"))) > 12
    assert nodes_used("GpuFragmentation", f"{PROFILE}.percentageOfNodesToScore=1") != nodes_used("GpuFragmentation")
    assert nodes_used("GpuFragmentation", ties("perReplica")) != nodes_used("GpuFragmentation")


def test_fgd_keeps_a_remainder_that_typical_pods_can_use_where_best_fit_takes_the_fullest_gpu():
    cluster = f"nodes=[{{name: n, capacity: {{cpu: 64, memory: 64Gi, {GPU}: 2}}}}]"
    trace = [(1, 0.5), (1, 0.2), (2, 0.5)]
    entries = ", ".join(f"{{count: {count}, requests: {{{GPU}: {share}}}}}" for count, share in trace)
    workload = f"workloads=[{{name: a, as: Pod, trace: [{entries}]}}]"

    def devices(plugin):
        pods = (each for each in run(plugin, cluster, workload).objects() if each["kind"] == "Pod")
        return [each["metadata"]["annotations"].get("schedlab/gpu-devices") for each in pods]

    assert devices("GpuBestFit") == ["0:500", "0:200", "1:500", "1:500"]
    # Most pods want half a GPU, and could not use the 300 that would be left of the first.
    assert devices("GpuFragmentation")[:2] == ["0:500", "1:200"]


def test_the_policies_rank_as_in_the_paper_and_leave_no_pod_waiting():
    fgd, random = (run(plugin, "workloads.pods.as=Pod") for plugin in ("GpuFragmentation", "GpuRandom"))
    assert fgd.gpus.allocated > random.gpus.allocated + 0.03
    assert fgd.pods.created == random.pods.created == fgd.pods.running + fgd.pods.deleted


@pytest.mark.parametrize("model", ["two-level", "unchecked-binding"])
def test_fgds_kept_scores_do_not_change_a_run(model, monkeypatch):
    overrides = [*FEW_NODES, f"concurrency.model={model}", "schedulers.0.replicas=3"]
    fast = run("GpuFragmentation", *overrides)
    monkeypatch.setattr("apiserver.model.fast_paths.are_on", lambda: False)
    assert run("GpuFragmentation", *overrides).digest == fast.digest
    assert fast.broken == []


def drawn(demand, seed=1):
    return load_scenario(EXAMPLE, [f"workloads.pods.gpuDemand={demand}", f"seed={seed}"]).workloads[0].trace


def test_a_trace_is_shuffled_and_then_drawn_from_until_the_demand_is_reached():
    jobs = drawn("130%")
    assert 1.3 * 320 - 8 < sum(job.requests.get(GPU, 0) for job in jobs) / 1000 <= 1.3 * 320
    assert sorted(job.name for job in jobs[:345]) == sorted(f"pods-{index}" for index in range(345))
    assert len({job.name for job in jobs}) == len(jobs) > 345
    assert drawn("50%") == jobs[: len(drawn("50%"))] != drawn("50%", seed=2)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("workloads.pods.gpuDemand=1.3", "expected a percentage"),
        ("workloads.pods.trace=null", "needs a `trace`"),
        ("workloads.pods.trace=[]", "has no jobs"),
        ("workloads.pods.trace=[{requests: {cpu: 1}}]", "no job of the trace asks for a GPU"),
        (f"workloads.pods.requests={{{GPU}: 1}}", "Remove one of the two"),
        ("nodes=[{name: n, capacity: {cpu: 1}}]", f"no node has {GPU}"),
        ("workloads.pods.unschedulable=dorp", "Did you mean drop"),
        (ties("perNode"), "Did you mean perPod"),
    ],
)
def test_bad_input_is_refused(override, message):
    with pytest.raises(InputError, match=message):
        load_scenario(EXAMPLE, [override])


def test_the_sweep_has_the_papers_curve_and_each_model_with_up_to_16_schedulers():
    assert len(plan_study(EXAMPLE, overrides=[*FEW_NODES, "policy=FGD"]).points) == 7 + 5 * 5
