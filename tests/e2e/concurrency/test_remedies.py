import pytest

import emulator
from emulator.runtime.loading import load_scenario

ENGINES = {"kube": {"engine": "kube"}, "omega": {"engine": "omega", "config": {"rank": "spread"}}}


def rivals(engine, model="shared-state", **concurrency):
    """Two schedulers each place one pod at the same moment. Both like `best` most, which has room for one."""
    return {
        "latency": {"request": 0, "watch": 0},
        "duration": "30s",
        "nodes": [
            {"name": "best", "capacity": {"cpu": 3, "memory": "3Gi"}},
            {"name": "second", "capacity": {"cpu": 2, "memory": "2Gi"}},
        ],
        "concurrency": {"model": model, **concurrency},
        "schedulers": [
            {"name": name, "thinkTime": {"job": 0, "task": think}, **ENGINES[engine]}
            for name, think in (("quick", "1s"), ("slow", "2s"))
        ],
        "workloads": [
            {"name": name, "scheduler": name, "requests": {"cpu": 2, "memory": "2Gi"}} for name in ("quick", "slow")
        ],
    }


def nodes_of(result):
    return {row["workload"]: row["node"] for row in result.table("pods") if row["phase"] == "Running"}


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


def test_without_a_remedy_both_pick_the_best_node_and_no_score_is_given_up(engine):
    result = emulator.run(rivals(engine))
    assert (result.conflicts.atCommit, result.placement.scoreLoss) == (1, 0)


def test_a_fallback_lands_in_the_same_commit_and_its_lower_score_is_counted(engine):
    result = emulator.run(rivals(engine, fallbacks=1))
    assert nodes_of(result) == {"quick": "best-0", "slow": "second-0"}
    assert (result.conflicts.atCommit, result.placement.fellBack, result.workloads.slow.toStart.max) == (0, 1, 2)
    assert result.placement.scoreLoss > 0
    assert not any("slow" in event["message"] and "best-0" in event["message"] for event in result.events())


@pytest.mark.parametrize("model", ["shared-state", "unchecked-binding"])
def test_with_their_own_slices_first_they_do_not_meet(engine, model):
    result = emulator.run(rivals(engine, model, ownSliceFirst=True))
    assert (result.conflicts.rate, len(nodes_of(result))) == (0, 2)
    assert result.placement.scoreLoss > 0


def test_a_full_slice_spills_into_the_others(engine):
    result = emulator.run(
        rivals(engine, ownSliceFirst=True), overrides=["workloads.quick.jobs=2", "workloads.slow.jobs=0"]
    )
    assert result.pods.running == 2


def test_a_pick_among_the_best_two_meets_half_the_time_and_never_takes_the_third(engine):
    scenario = rivals(engine, bestOf=2)
    scenario["nodes"][1]["capacity"] = {"cpu": 2.5, "memory": "2.5Gi"}
    scenario["nodes"].append({"name": "third", "capacity": {"cpu": 2, "memory": "2Gi"}})
    results = [emulator.run(scenario, seed=seed) for seed in range(12)]
    assert 2 <= sum(result.conflicts.atCommit for result in results) <= 10
    assert {nodes_of(result)["quick"] for result in results} == {"best-0", "second-0"}


def test_a_view_that_is_refreshed_every_ten_seconds_is_wrong_until_then(engine):
    late = ["workloads.slow.start=3s"]
    assert emulator.run(rivals(engine), overrides=late).conflicts.atCommit == 0
    result = emulator.run(rivals(engine, refresh={"interval": "10s"}), overrides=late)
    first = next(result.table("conflicts"))
    assert (float(first["time"]), float(first["view_age"])) == (5, 4)
    assert float(next(row for row in result.table("pods") if row["workload"] == "slow")["bound"]) >= 12


def test_staggered_parts_keep_replicas_on_different_nodes(engine):
    scenario = rivals(engine, conflicts="coarse", refresh={"interval": "100s", "parts": 2})
    scenario["nodes"] = [{"name": "node", "count": 12, "capacity": {"cpu": 8, "memory": "8Gi"}}]
    more = ["workloads.quick.jobs=6", "workloads.slow.jobs=6"]
    assert emulator.run(scenario, overrides=more).conflicts.atCommit == 0
    assert emulator.run(scenario, overrides=[*more, "concurrency.refresh.parts=1"]).conflicts.atCommit > 0


@pytest.mark.parametrize("model", ["shared-state", "unchecked-binding"])
def test_after_a_conflict_the_loser_takes_no_view_for_its_pause(engine, model):
    result = emulator.run(rivals(engine, model, conflictPause="15s"))
    assert result.workloads.slow.toStart.max == 2 + 15 + 2


def test_packing_is_the_fill_of_the_node_under_a_requested_cpu():
    scenario = {
        "duration": "1000s",
        "nodes": [{"name": "node", "count": 2, "capacity": {"cpu": 4, "memory": "4Gi"}}],
        "schedulers": [{"name": "batch", "engine": "omega"}],
        "workloads": [{"name": "work", "tasks": 2, "requests": {"cpu": 1, "memory": "1Gi"}}],
    }
    packed, spread = (emulator.run(scenario, overrides=[f"schedulers.0.config.rank={r}"]) for r in ("pack", "spread"))
    assert (packed.placement.packing, packed.placement.score) == (0.5, 62.5)
    assert (spread.placement.packing, spread.placement.score) == (0.25, 75)
    assert packed.fairness.dominantShares.batch == pytest.approx(0.25, rel=1e-3)


NO_GANGS = (
    "{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, "
    "profiles: [{schedulerName: slow, plugins: {multiPoint: {disabled: [{name: GangScheduling}]}}}]}"
)


@pytest.mark.parametrize(
    ("overrides", "warning"),
    [
        (["concurrency.model=unchecked-binding", "concurrency.fallbacks=2"], "but under the shared-state model"),
        (["concurrency.model=two-level", "schedulers.slow.conflictPause=1s"], "slow.conflictPause: has no effect"),
        (["schedulers.slow.config=null", "schedulers.slow.bestOf=4"], "Give the engine a `rank`"),
        (["concurrency.refresh.parts=4"], "without an interval"),
        (["concurrency.model=partitioned", "schedulers.slow.replicas=2"], "the slice of slow/1 has no nodes"),
        (
            [f"schedulers.slow={{name: slow, config: {NO_GANGS}}}", "workloads.slow.gang=true"],
            "gang: has no effect under the kube engine",
        ),
    ],
)
def test_a_setting_that_comes_to_nothing_says_so(overrides, warning):
    (only,) = load_scenario(rivals("omega"), overrides).warnings
    assert warning in only
