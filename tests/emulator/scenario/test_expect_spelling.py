"""No `expect` line holds through a typo, or on a figure that is only a lower bound."""

import pytest

import emulator
from apiserver.model.input.fields import InputError
from emulator.runtime.loading import load_scenario
from emulator.scenario.expect.evaluation import evaluate
from emulator.spec.result import Result
from tests.support.builders import pod

GATED = pod("web.v1", labels={"team": "a"})
GATED["spec"]["readinessGates"] = [{"conditionType": "example.com/Warm"}]
SCENARIO = {
    "nodes": [{"name": "gpu", "count": 2, "capacity": {"cpu": 4, "memory": "8Gi", "example.com/licence": 1}}],
    "schedulers": [{"name": "default-scheduler"}, {"name": "batch", "replicas": 2}],
    "workloads": [{"name": "train", "scheduler": "batch", "jobs": 2, "duration": "1s", "requests": {"cpu": 1}}],
    "manifests": [GATED],
}


def checked(*lines, scenario=SCENARIO):
    return load_scenario({**scenario, "expect": list(lines)})


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("count(pods where phase == Faild) == 0", "Did you mean Failed?"),
        ("count(pods where phase != 'running') == 0", "Did you mean Running?"),
        ("count(pods where reason == OutOfCPU) == 0", "Did you mean OutOfcpu?"),
        ("count(pods where reason == OutOfexample.com/license) == 0", "Did you mean OutOfexample.com/licence?"),
        ("count(pods where workload == trian) == 0", "Did you mean train?"),
        ("count(pods where scheduler == bacth) == 0", "Did you mean batch?"),
        ("count(pods where node == gpu-2) == 0", "Did you mean gpu-"),
        ("count(pods where job == trian-1) == 0", "Did you mean train-1?"),
        ("count(pods where name == wbe.v1) == 0", "Did you mean web.v1?"),
        ("count(pods where namespace == defualt) == 0", "Did you mean default?"),
        ("count(pods where started > 5sec) == 0", "started is a number"),
        ("count(conflicts where kind == atComit) == 0", "Did you mean atCommit?"),
        ("count(conflicts where winner == batch/2) == 0", "Did you mean batch/"),
        ("count(containers where container == mian) == 0", "Did you mean main?"),
        ("max(pods.phase) == null", "needs a column of numbers"),
        ("pods.faild != 1", "Did you mean failed?"),
        ("workloads.trian.jobs != 1", "Did you mean train?"),
        ("workloads.train.toStart.p95 == null", "is not in workloads.train.toStart"),
        ("workloads.train.toStart != 0", "is not a single figure"),
        ("schedulers.batch.replicas.0.busynes != 1", "Did you mean busyness?"),
        ("throughput != thruput", "is a number"),
        ("model != monolitic", "Did you mean monolithic?"),
        ("monolitic: pods.failed == 0", "Did you mean monolithic?"),
        ("two-level: pods.faild == 0", "Did you mean failed?"),
        ("pod/wbe == null", "is not a Pod of this scenario"),
        ("pod/web.v1.status.phse == null", "Did you mean phase?"),
        ("pod/web.v1.stauts.phase != Failed", "Did you mean status?"),
        ("pod/web.v1.status.phase != Faild", "Did you mean Failed?"),
        ("Faild != pod/web.v1.status.phase", "Did you mean Failed?"),
        ("pod/web.v1.status.reason != Evictd", "Did you mean Evicted?"),
        ("pod/web.v1.spec.nodeName != gpu0", "Did you mean gpu-0?"),
        ("pod/web.v1.metadata.labels.taem == null", "Did you mean team?"),
        ("pod/web.v1.status.conditions.Redy.status != True", "Did you mean Ready?"),
        ("pod/web.v1.status.conditions.Ready.status != Flase", "Did you mean "),
        ("pod/web.v1.status.conditions.PodScheduled.reason != Unschedulabel", "Did you mean Unschedulable?"),
        ("pod/web.v1.status.containerStatuses.mian.restartCount == null", "Did you mean main?"),
        ("job/train-0.status.conditions.Completed == null", "Did you mean Complete?"),
        ("node/gpu-0.status.allocatable.cpus == null", "Did you mean cpu?"),
        ("clusterqueue/a.status.pendingWorklods != 1", "Did you mean pendingWorkloads?"),
        ("workload/train-0.status.conditions.Admited == null", "Did you mean Admitted?"),
    ],
)
def test_a_typo_is_refused_with_its_place_and_the_right_word(line, hint):
    with pytest.raises(InputError) as refusal:
        checked("pods.failed == 0", line)
    assert "expect.1: " in str(refusal.value)
    assert hint in str(refusal.value)


def test_values_that_are_right_but_unusual_are_taken():
    lines = [
        "count(pods where reason == OutOfexample.com/licence and phase == Unknown) == 0",
        "count(pods where reason == '' and node != null and job == train-1 and started < 1m) == 1",
        "count(conflicts where scheduler == batch/1 and winner == nodeName and pod == default/web.v1) == 0",
        "utilization[example.com/licence] == 0",
        "workloads.other.jobs == 1",
        "pod/web.v1.status.conditions[example.com/Warm] == null",
        "pod/web.v1.status.conditions.DisruptionTarget == null",
        "pod/web.v1.metadata.labels[batch.kubernetes.io/job-name] == null",
        "pod/web.v1.kind == Pod",
        "job/train-0 == null",
    ]
    checked(*lines)
    assert emulator.run({**SCENARIO, "expect": lines}).broken == []


def paths_in(value, path=()):
    if not isinstance(value, dict | list):
        yield "".join(f"[{step}]" for step in path[1:]).join([path[0], " != null"])
    else:
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from paths_in(each, (*path, key))


@pytest.mark.parametrize("example", ["kueue-quota", "stale-watch"])
def test_every_path_in_a_real_result_is_taken(example):
    document = load_scenario(example).document
    lines = list(paths_in(emulator.run(example)))
    assert len(checked(*lines, scenario=document).expectations) == len(lines) > 100


@pytest.mark.parametrize(
    ("line", "holds"),
    [
        ("P99 < 20s", False),
        ("P99 <= 10s", False),
        ("P99 == 10s", False),
        ("P99 != 20s", False),
        ("20s > P99", False),
        ("P99 >= workloads.train.toStart.max", False),
        ("P99 > 10s", False),
        ("P99 > 5s", True),
        ("P99 >= 10s", True),
        ("P99 != 5s", True),
        ("workloads.train.toStart.p50 < P99", True),
    ],
)
def test_a_line_holds_on_a_lower_bound_only_if_it_would_on_any_higher_value(line, holds):
    summary = {"p50": 1.0, "p99": 10.0, "max": 10.0, "lowerBounds": ["p99", "max"]}
    (expectation,) = checked(line.replace("P99", "workloads.train.toStart.p99")).expectations
    verdict = evaluate(expectation, Result({"workloads": {"train": {"toStart": summary}}}, {}))
    assert verdict["held"] == holds
    assert "≥10" in verdict["found"]


def test_a_cluster_that_stays_up_may_be_sent_objects_that_the_scenario_does_not_name():
    scenario = {"expect": ["count(pods.name where job == from-kubectl and namespace == theirs) == 1"]}
    assert load_scenario(scenario, open_to_clients=True).expectations
    with pytest.raises(InputError, match="Faild"):
        load_scenario({"expect": ["count(pods.name where phase == Faild) == 0"]}, open_to_clients=True)
