"""Where each model's clashes show, with both engines and on both clocks."""

import pytest

import emulator
from emulator.runtime.loading import load_scenario

ENGINES = pytest.mark.parametrize("engine", ["kube", "omega"])


def crowded(model, engine):
    """Each scheduler has two pods that fill a node, and there are two nodes.

    Both take their views while all is free. The quick one then fills the cluster before the slow one commits.
    """
    return {
        "nodes": [{"name": "node", "count": 2, "capacity": {"cpu": 2, "memory": "4Gi"}}],
        "concurrency": {"model": model},
        "schedulers": [
            {"name": "quick", "engine": engine, "thinkTime": {"job": "2s"}},
            {"name": "slow", "engine": engine, "thinkTime": {"job": "7s"}},
        ],
        "workloads": [
            {"name": "first", "scheduler": "quick", "tasks": 2, "duration": "10s", "requests": {"cpu": 2}},
            {"name": "second", "scheduler": "slow", "duration": "1s", "requests": {"cpu": 2}},
        ],
    }


@pytest.fixture(params=["virtual", pytest.param("real", marks=pytest.mark.live)])
def run(request):
    if request.param == "virtual":
        return emulator.run
    live = request.getfixturevalue("live")
    live.speed = 10
    return lambda scenario: live.run(load_scenario(scenario), lambda _: None)


def clashes(result):
    assert result.broken == []
    assert (result.endedBy, result.pods.succeeded) == ("idle", 3)
    return result.conflicts.atCommit, result.conflicts.atKubelet, result.conflicts.unnoticed


@ENGINES
@pytest.mark.parametrize("model", ["monolithic", "partitioned", "two-level"])
def test_pessimistic_models_never_conflict(run, model, engine):
    assert clashes(run(crowded(model, engine))) == (0, 0, 0)


@ENGINES
def test_shared_state_conflicts_at_commit_and_retries(run, engine):
    result = run(crowded("shared-state", engine))
    assert clashes(result) == (1, 0, 0)
    assert (result.pods.created, result.schedulers.slow.conflicted, result.schedulers.quick.conflicted) == (3, 1, 0)


@ENGINES
def test_unchecked_bindings_both_succeed_and_the_later_pod_fails_and_is_replaced(run, engine):
    result = run(crowded("unchecked-binding", engine))
    assert clashes(result) == (0, 1, 0)
    lost, replacement = (row for row in result.table("pods") if row["workload"] == "second")
    assert (lost["phase"], lost["reason"], replacement["phase"]) == ("Failed", "OutOfcpu", "Succeeded")
    # The Job's first backoff is 10 s from the rejected pod's creationTimestamp, which is in whole seconds.
    assert float(replacement["created"]) - float(lost["created"]) >= 9
    (conflict,) = result.table("conflicts")
    assert (conflict["kind"], conflict["scheduler"], conflict["winner"]) == ("atKubelet", "slow", "quick")
    assert (conflict["node"], conflict["pod"]) == (lost["node"], f"default/{lost['name']}")
    assert float(conflict["view_age"]) >= 7


@ENGINES
@pytest.mark.parametrize("model", ["monolithic", "partitioned", "two-level", "shared-state", "unchecked-binding"])
def test_under_sustained_crowding_clashes_show_only_where_the_model_says(model, engine):
    changes = [f"concurrency.model={model}", f"schedulers.default-scheduler.engine={engine}", "duration=15s"]
    conflicts = emulator.run("crowded", overrides=changes).conflicts
    assert (conflicts.atCommit > 0, conflicts.atKubelet > 0) == (model == "shared-state", model == "unchecked-binding")
