import pytest

import emulator
from tests.support.builders import pod

NO_LATENCY = {"request": 0, "watch": 0}


def pool(count, cpu=4, **more):
    return {"name": "node", "count": count, "capacity": {"cpu": cpu, "memory": "16Gi"}, **more}


def nodes_by_scheduler(result):
    found = {}
    for row in result.table("pods"):
        found.setdefault(row["scheduler"], set()).add(row["node"])
    return found


@pytest.mark.parametrize("engine", ["kube", "omega"])
def test_partitions_strand_capacity_under_uneven_load(engine):
    results = emulator.compare("stranded", overrides=[f"schedulers.busy.engine={engine}"])
    # The busy scheduler's half holds 20 of its 36 pods.
    assert {model: result.pods.pending for model, result in results.items() if result.pods.pending} == {
        "partitioned": 16
    }


@pytest.mark.parametrize("engine", ["kube", "omega"])
@pytest.mark.parametrize(("model", "wait"), [("monolithic", 29), ("shared-state", 0)])
def test_a_slow_scheduler_blocks_a_fast_one_only_when_they_share_a_turn(model, wait, engine):
    result = emulator.run(
        {
            "latency": NO_LATENCY,
            "nodes": [pool(2)],
            "concurrency": {"model": model},
            "schedulers": [
                {"name": "slow", "engine": engine, "thinkTime": {"job": "30s", "task": 0}},
                {"name": "fast", "engine": engine},
            ],
            "workloads": [{"name": "service"}, {"name": "batch", "scheduler": "fast", "start": "1s"}],
        }
    )
    assert result.workloads.batch.wait.max == wait


def test_slices_go_by_node_selector_first_and_are_disjoint():
    result = emulator.run(
        {
            "nodes": [pool(4), pool(2, name="gpu", labels={"kind": "gpu"})],
            "concurrency": {"model": "partitioned"},
            "schedulers": [{"name": "a"}, {"name": "b"}, {"name": "c", "nodeSelector": {"kind": "gpu"}}],
            "workloads": [{"name": name, "scheduler": name, "tasks": 8, "requests": {"cpu": 1}} for name in "abc"],
        }
    )
    used = nodes_by_scheduler(result)
    assert used["c"] == {"gpu-0", "gpu-1"}
    assert len(used["a"]) == len(used["b"]) == 2
    assert not used["a"] & used["b"]


def two_level(workloads, **offers):
    schedulers = [{"name": name, "engine": "omega", "thinkTime": {"job": "100s", "task": 0}} for name in "ab"]
    concurrency = {"model": "two-level", "offers": {"allocator": "paper", **offers}}
    common = {"latency": NO_LATENCY, "nodes": [pool(2)], "concurrency": concurrency, "schedulers": schedulers}
    return emulator.run({**common, "workloads": workloads})


def test_an_offer_is_locked_past_its_timeout_while_its_holder_renews_it():
    result = two_level([{"name": "x", "scheduler": "a"}, {"name": "y", "scheduler": "b", "start": "2s"}], timeout="5s")
    # One interval, then the first holder's 100 s, then one more interval.
    assert (result.workloads.x.wait.max, result.workloads.y.wait.max) == (1, 100)
    assert result.conflicts.atCommit == 0


def test_the_lowest_dominant_share_is_offered_first():
    result = two_level(
        [
            {"name": "held-a", "scheduler": "a", "requests": {"memory": "12Gi"}},  # 3/8 of the memory
            {"name": "held-b", "scheduler": "b", "requests": {"cpu": 2}},  # 2/8 of the CPU
            {"name": "asks-first", "scheduler": "a", "start": "300s"},
            {"name": "asks-second", "scheduler": "b", "start": "300.5s"},
        ]
    )
    assert (result.workloads["asks-second"]["wait"]["max"], result.workloads["asks-first"]["wait"]["max"]) == (0.5, 102)


@pytest.mark.filterwarnings("ignore:.*nothing is offered")
def test_nothing_is_offered_below_the_minimum():
    assert two_level([{"name": "x"}], minimum={"cpu": 9}).pods.pending == 1


@pytest.mark.parametrize("engine", ["kube", "omega"])
def test_a_scheduler_takes_only_its_own_pods_and_counts_everyones(make_cluster, engine):
    cluster = make_cluster(nodes=[pool(2, cpu=1)], schedulers=[{"name": "mine", "engine": engine}])
    cluster.add(pod("theirs", cpu=1, on="node-0", scheduler="other"), pod("waiting", scheduler="other"))
    cluster.add(pod("fits", cpu=1, scheduler="mine"), pod("too-many", cpu=1, scheduler="mine"))
    cluster.advance("5s")
    placed = {name: cluster.pod(name)["spec"].get("nodeName") for name in ("waiting", "fits", "too-many")}
    assert placed == {"waiting": None, "fits": "node-1", "too-many": None}


@pytest.mark.parametrize("engine", ["kube", "omega"])
@pytest.mark.parametrize(
    ("model", "unnoticed"), [("monolithic", 0), ("two-level", 0), ("shared-state", 1), ("unchecked-binding", 1)]
)
def test_two_schedulers_break_anti_affinity_with_no_rejection(model, unnoticed, engine):
    engines = [f"schedulers.{name}.engine={engine}" for name in ("quick", "slow")]
    result = emulator.run("unnoticed", overrides=[f"concurrency.model={model}", *engines])
    assert (result.conflicts.unnoticed, result.pods.running, result.pods.rejected) == (unnoticed, 1 + unnoticed, 0)
    assert [(row["scheduler"], row["winner"]) for row in result.table("conflicts")] == [("slow", "quick")] * unnoticed


@pytest.mark.parametrize(("watch", "timeout"), [("1s", "1s"), pytest.param("5ms", "1ms", marks=pytest.mark.slow)])
@pytest.mark.filterwarnings("ignore:.*before a renewal")
def test_offers_that_always_time_out_are_named_as_a_loop(watch, timeout):
    scenario = {
        "latency": {"watch": watch},
        "concurrency": {"model": "two-level", "offers": {"timeout": timeout}},
        "nodes": [pool(1)],
        "schedulers": [{"name": "only", "thinkTime": {"job": "2s"}}],
        "workloads": [{"name": "w", "duration": "1s"}],
    }
    with pytest.raises(emulator.RunError, match=r"would never end: offers reach `offers\.timeout`"):
        emulator.run(scenario)
    assert "A loop: offers reach" in emulator.run(scenario, overrides=["duration=2m"]).notes[0]
    assert (
        emulator.run(
            scenario, overrides=["concurrency.offers.timeout=3s", "workloads.w.arrivals=10s", "duration=2m"]
        ).notes
        == []
    )


def test_the_winner_of_a_pod_is_named_though_the_pod_has_ended():
    # Both replicas take the pod. It has ended by 17 s, and the paused one commits at 21 s.
    scenario = {
        "latency": {"request": "1ms", "watch": "5s"},
        "concurrency": {"model": "shared-state"},
        "nodes": [pool(1)],
        "schedulers": [{"name": "s", "replicas": 2, "sharding": "none", "thinkTime": {"task": "10s"}}],
        "manifests": [pod("p", duration="1s", scheduler="s")],
        "timeline": [{"at": "1s", "pause": "scheduler/s/1", "for": "20s"}],
    }
    (conflict,) = emulator.run(scenario).table("conflicts")
    assert (conflict["scheduler"], conflict["winner"]) == ("s/1", "s/0")
