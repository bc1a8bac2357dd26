"""A seed decides all that is arbitrary in a model, and leaves the workload the same for every model."""

import pytest

import emulator
from schedulers.concurrency import MODELS

SEEDS = range(1, 9)
NODES = [{"name": "node", "count": 4, "capacity": {"cpu": 32, "memory": "64Gi"}}]
PAIR = {
    "nodes": NODES,
    "schedulers": [{"name": name, "thinkTime": {"task": "1s"}} for name in "ab"],
    "workloads": [{"name": name, "scheduler": name, "duration": "1s", "requests": {"cpu": 1}} for name in "ab"],
}


def under_each_seed(scenario, model, **concurrency):
    return [emulator.run(scenario | {"concurrency": {"model": model, **concurrency}}, seed=seed) for seed in SEEDS]


@pytest.mark.filterwarnings("ignore:.*among the jobs of one replica")
@pytest.mark.parametrize("engine", ["kube", "volcano", "slurm"])
def test_the_seed_decides_which_replica_gets_a_job(engine):
    scenario = {
        "nodes": NODES,
        "schedulers": [{"name": "s", "engine": engine, "replicas": 3}],
        "workloads": [{"name": "w", "jobs": 9, "arrivals": "2s", "duration": "1s"}],
    }
    results = under_each_seed(scenario, "shared-state")
    splits = {tuple(each["transactions"] for each in result["schedulers"]["s"]["replicas"]) for result in results}
    assert len(splits) > 1
    assert {sum(split) for split in splits} == {9}


def test_the_seed_decides_which_nodes_make_a_slice_and_not_how_many():
    wide = [{"name": name, "scheduler": name, "tasks": 4, "requests": {"cpu": 32}} for name in "ab"]
    slices = {
        frozenset(row["node"] for row in result.table("pods") if row["scheduler"] == "a" and row["node"])
        for result in under_each_seed(PAIR | {"workloads": wide}, "partitioned")
    }
    assert len(slices) > 1
    assert {len(each) for each in slices} == {2}


def test_the_seed_decides_whose_work_of_the_same_age_the_monolith_takes_first():
    results = under_each_seed(PAIR, "monolithic")
    assert {each.workloads.a.wait.max < each.workloads.b.wait.max for each in results} == {True, False}


@pytest.mark.parametrize("model", ["shared-state", "unchecked-binding"])
def test_the_seed_decides_who_wins_a_race_between_equal_think_times(model):
    whole = [{"name": name, "scheduler": name, "requests": {"cpu": 32}} for name in "ab"]
    race = PAIR | {"nodes": [NODES[0] | {"count": 1}], "workloads": whole, "duration": "5s"}
    losers = {next(iter(result.table("conflicts")))["scheduler"] for result in under_each_seed(race, model)}
    assert losers == {"a", "b"}


def test_one_seed_gives_every_model_the_same_workload_and_replays_exactly():
    work = {"name": "w", "jobs": 8, "arrivals": {"exponential": "1s"}, "tasks": {"uniform": [1, 3]}, "duration": "1s"}
    scenario = {"nodes": NODES, "schedulers": [{"name": "s", "replicas": 3}], "workloads": [work]}
    scenario["controlPlane"] = "unlimited"  # a pod's time of creation includes latencies, which are then constant
    workloads = set()
    for model in MODELS:
        first, second = (emulator.run(scenario | {"concurrency": {"model": model}}, seed=5) for _ in range(2))
        assert first.digest == second.digest
        workloads.add(tuple(sorted((row["job"], row["created"]) for row in first.table("pods"))))
    assert len(workloads) == 1
