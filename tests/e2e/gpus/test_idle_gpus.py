"""Why GPUs are idle while pods wait for them. Each run lasts 100 s, so that the first milliseconds hardly count."""

import json

import pytest

import emulator
from emulator.addons.built_in import BUILT_IN
from emulator.measure.meters.gpus.demands import Demand
from emulator.measure.meters.gpus.idleness import Idleness
from emulator.report.runs import sections_of
from tests.support.builders import job, node, pod

GPU, DRIVER = "nvidia.com/gpu", "gpu.example.com"
ON_T4 = {"spec": {"nodeSelector": {"model": "t4"}}}


def pool(name="node", gpus=2, cpu=8, **more):
    return {"name": name, "capacity": {"cpu": cpu, "memory": "16Gi", GPU: gpus}, **more}


def pods(name, gpu, cpu=1, **more):
    return {"name": name, "requests": {"cpu": cpu, GPU: gpu}, **more}


def run(nodes, workloads, **more):
    result = emulator.run({"duration": "100s", "nodes": nodes, "workloads": workloads, **more})
    assert sum(result.gpus.idleBecause.values()) == pytest.approx(result.gpus.idle)
    for row in result.table("gpus"):
        assert sum(map(float, row.values())) - float(row["time"]) <= result.gpus["count"] + 1e-3
    return result


def causes(result):
    return {cause: round(idle, 1) for cause, idle in result.gpus.idleBecause.items() if idle >= 0.05}


@pytest.mark.parametrize(
    ("nodes", "workloads", "expected"),
    [
        ([pool()], [pods("a", 0.6, jobs=3)], {"remainder": 0.8}),
        ([pool(count=3)], [pods("a", 4)], {"remainder": 6}),
        ([pool(gpus=4, cpu=2)], [pods("a", 1, cpu=2, jobs=2)], {"cpuOrMemory": 3}),
        ([pool(gpus=400, cpu=2)], [pods("a", 10, cpu=2, jobs=2)], {"cpuOrMemory": 390}),
        ([pool(), pool("t4", 1, labels={"model": "t4"})], [pods("a", 1, jobs=2, template=ON_T4)], {"model": 2}),
        ([pool(taints=["team=x:NoSchedule"])], [pods("a", 1)], {"closedNode": 2}),
        ([pool(gpus=3, cpu=2)], [pods("a", 0.6, cpu=2, jobs=2, start=0)], {"remainder": 0.4, "cpuOrMemory": 2}),
        ([pool(cpu=2)], [pods("wide", 4), pods("hungry", 1, cpu=4)], {"cpuOrMemory": 2}),
    ],
)
def test_an_idle_gpu_counts_under_what_keeps_the_closest_pod_from_it(nodes, workloads, expected):
    assert causes(run(nodes, workloads)) == expected


def test_a_slow_scheduler_is_not_taken_for_fragmentation():
    result = run([pool(gpus=3)], [pods("a", 1)], schedulers=[{"thinkTime": {"job": "0s", "task": "40s"}}], warmup="10s")
    assert causes(result) == {"scheduler": 3}
    assert result.gpus.waitedSeconds == pytest.approx(30, abs=0.2)
    assert result.gpus.idleSeconds == pytest.approx(90, abs=0.6)
    assert (result.gpus.allocated, result.gpus.unallocated) == (0.333333, 0.666667)


def test_a_resource_quota_counts_although_the_pod_is_never_created():
    hard = {"hard": {f"requests.{GPU}": "1"}}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": hard}
    limits_only = pod("a", gpu=1)
    limits_only["spec"]["containers"][0]["resources"].pop("requests")
    assert causes(run([pool(gpus=4)], [], manifests=[quota, job("a", limits_only, parallelism=2)])) == {"quota": 3}


def test_kueues_quota_counts_until_the_job_is_admitted():
    result = emulator.run("kueue-quota")
    assert causes(result) == {"quota": 2}
    assert result.gpus.waitedSeconds == pytest.approx(60, abs=1)


@pytest.mark.parametrize(
    ("example", "expected"),
    [("gang-deadlock", {"gang": 8}), ("gang-native", {"gang": 2}), ("gang-volcano", {"gang": 2})],
)
def test_gpus_that_a_gang_holds_or_cannot_use_alone_count_as_the_gangs(example, expected):
    gpus = [f"nodes.0.capacity[{GPU}]=2", *(f"workloads.{index}.requests[{GPU}]=1" for index in (0, 1))]
    result = emulator.run(example, overrides=[*gpus, "warmup=5s", "expect=null"])
    assert causes(result) == pytest.approx(expected, abs=0.15)  # a session of Volcano's comes only once a second


def test_claimed_gpus_are_told_apart_by_the_pods_selector():
    models = [{"count": 1, "attributes": {"model": "a100"}}, {"count": 3, "attributes": {"model": "t4"}}]
    nodes = [{"name": "node", "capacity": {"cpu": 8, "memory": "16Gi"}, "devices": {DRIVER: models, "nic.example": 5}}]
    wanted = {DRIVER: {"count": 2, "selector": f'device.attributes["{DRIVER}"].model == "t4"'}}
    result = run(nodes, [{"name": "a", "jobs": 2, "devices": wanted}])
    assert (result.gpus["count"], result.gpus.allocated) == (4, 0.5)
    assert causes(result) == {"model": 1, "remainder": 1}
    assert list(next(result.table("devices")))[1:] == [f"node-0/gpu-{index}" for index in range(4)]


def test_pods_that_waited_before_the_first_gpu_came_count_from_then_on():
    nodes = [{"name": "cpu", "capacity": {"cpu": 8, "memory": "16Gi"}}]
    result = run(nodes, [pods("a", 4)], timeline=[{"at": "60s", "apply": [node("late", gpu=2)]}])
    assert causes(result) == {"remainder": 2}
    assert result.gpus.waitedSeconds == pytest.approx(40, abs=0.1)


def test_a_run_without_gpus_has_no_such_figures_or_files():
    result = emulator.run("race")
    assert "gpus" not in result
    assert result.files.keys().isdisjoint({"gpus.csv", "devices.csv"})


def test_the_report_draws_each_device_of_a_small_cluster_and_stays_small_for_a_large_one():
    def heat_map(result):
        (section,) = (each for each in sections_of({"run": result}, BUILT_IN.meters, ()) if each.title == "GPUs")
        return section.charts[1]["data"][0]

    small = heat_map(run([pool()], [pods("a", 0.25)]))
    assert {name: row[-1] for name, row in zip(small["y"], small["z"], strict=True)} == {
        "node-0/gpu-0": 25,
        "node-0/gpu-1": 0,
    }
    large = heat_map(run([pool("big", 8, count=600), pool("small", count=600)], [pods("a", 8)]))
    assert 100 < len(large["y"]) <= 200
    assert len(json.dumps(large)) < 200_000
    assert sum(row[-1] for row in large["z"]) == round(100 / 7)  # one of the seven nodes of a row is full


def test_trying_only_the_least_demands_on_changed_nodes_gives_what_trying_all_on_all_does(monkeypatch):
    nodes = [pool(gpus=4, count=3), pool("t4", cpu=4, count=3, labels={"model": "t4"})]
    shares, cpus = {"choice": [0.3, 0.6, 0.8, 1, 2, 4]}, {"choice": [1, 2, 4]}
    stream = {"arrivals": {"exponential": "1s"}, "duration": {"exponential": "12s"}, "jobs": 40, "as": "Pod"}
    workloads = [pods("any", shares, cpus, **stream), pods("t4", shares, cpus, template=ON_T4, **stream)]
    kept = run(nodes, workloads).gpus
    by_cause = Idleness.by_cause
    monkeypatch.setattr(Demand, "covers", lambda own, other: False)
    monkeypatch.setattr(Idleness, "by_cause", lambda self, demands: by_cause(Idleness(self._supply), demands))
    assert run(nodes, workloads).gpus == kept
    assert all(kept.idleBecause[cause] > 0 for cause in ("model", "remainder", "cpuOrMemory", "scheduler"))
