from collections import Counter

import pytest

import emulator
from apiserver.model import requests
from apiserver.model.transaction import Fallback, Placement, Transaction
from schedulers.concurrency import MODELS
from tests.support.builders import node, pod

URGENT = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 10}


def cell(*workloads, model="shared-state", count=2, **more):
    """A scheduler for each workload."""
    return {
        "duration": "60s",
        "nodes": [{"name": "node", "count": count, "capacity": {"cpu": 4}, "zones": ["a", "b"]}],
        "concurrency": {"model": model},
        "schedulers": [{"name": each["name"], "engine": "omega"} for each in workloads],
        "workloads": [{"scheduler": each["name"], "requests": {"cpu": 1}, **each} for each in workloads],
        **more,
    }


def times(result, workload, column):
    return [float(row[column]) for row in result.table("pods") if row["workload"] == workload and row[column]]


def commit(cluster, *groups, resent=False):
    request = requests.commit(Transaction("batch", list(groups), "fine"))
    request.resent = resent
    return list(cluster.send(request).result())


def victim(cluster, name):
    return f"default/{name}", cluster.pod(name)["metadata"]["uid"]


@pytest.mark.parametrize("model", [model for model in MODELS if model != "partitioned"])
def test_a_gang_starts_whole_once_there_is_room_for_all_of_it(model):
    early = {"name": "early", "tasks": 4, "duration": "20s"}
    result = emulator.run(cell(early, {"name": "gang", "start": "5s", "gang": True, "tasks": 6}, model=model))
    (bound,) = set(times(result, "gang", "bound"))
    assert (bound > 20, result.pods.running, result.deadlocks.count, result.conflicts.rate) == (True, 6, 0, 0)


@pytest.mark.parametrize(("model", "waits"), [("two-level", True), ("shared-state", False)])
def test_hoarded_room_is_offered_to_nobody_else_even_past_the_offer_timeout(model, waits):
    early = {"name": "early", "tasks": 4, "duration": "100s"}
    gang = {"name": "gang", "start": "5s", "gang": True, "tasks": 6, "duration": "5s"}
    small = {"name": "small", "start": "10s", "duration": "1s"}
    result = emulator.run(cell(early, gang, small, model=model, duration=None))
    assert (times(result, "small", "bound")[0] > 100) == waits
    assert result.pods.succeeded == 11


def test_gangs_that_hoard_into_a_deadlock_are_named_and_the_run_ends():
    result = emulator.run("omega-gangs", overrides=["duration=null", "concurrency.offers.minimum.cpu=1", "expect=null"])
    (case,) = result.deadlocks.cases
    assert (case["jobs"], case["until"]) == (["default/simulation-0", "default/training-0"], None)
    assert any("Deadlock" in note for note in result.notes)


def test_gangs_that_fit_side_by_side_hoard_without_a_deadlock():
    sizes = ["workloads.training.tasks=16", "workloads.simulation.tasks=16", "expect=null"]
    result = emulator.run("omega-gangs", overrides=sizes)
    assert (result.deadlocks.count, result.pods.pending) == (0, 0)


def test_deleting_one_gang_ends_the_deadlock():
    result = emulator.run("omega-gangs", overrides=["timeline=[{at: 100s, delete: job/training-0}]", "expect=null"])
    assert 100 < result.deadlocks.cases[0]["until"] < 115
    assert result.workloads.simulation.neverStarted == 0


@pytest.mark.parametrize("model", ["monolithic", "shared-state", "unchecked-binding"])
def test_another_schedulers_tasks_make_way_at_the_moment_of_the_binding(model):
    service = {"name": "service", "start": "5s", "tasks": 3, "template": {"spec": {"priorityClassName": "urgent"}}}
    result = emulator.run(cell({"name": "batch", "tasks": 8}, service, model=model, manifests=[URGENT]))
    assert times(result, "batch", "finished") == times(result, "service", "bound")
    assert (result.pods.preempted, result.pods.rejected, result.workloads.service.neverStarted) == (3, 0, 0)
    assert result.broken == []


def test_a_commit_spares_victims_that_need_not_go_and_all_of_them_if_it_fails(cluster):
    urgent = {"priorityClassName": "urgent"}
    cluster.add(URGENT, node("n", cpu=2), pod("a", cpu=1, on="n"), pod("b", cpu=1, on="n"), pod("plain", cpu=1))
    cluster.add(pod("wide", cpu=2, spec=urgent), pod("slim", cpu=1, spec=urgent))
    a, b = victim(cluster, "a"), victim(cluster, "b")
    wide, plain, slim = (Placement("default", name, "", "n", victims=(a, b)) for name in ("wide", "plain", "slim"))
    assert commit(cluster, [plain]) == ["NoFit"]
    assert commit(cluster, [wide, slim]) == ["Voided", "NoFit"]
    assert cluster.pod("a")
    assert commit(cluster, [slim]) == ["Bound"]
    assert (cluster.pod("a"), cluster.pod("b")["spec"]["nodeName"]) == (None, "n")


def test_a_resent_commit_is_answered_as_before_and_counted_once(cluster):
    cluster.add(node("n", cpu=1), node("spare", cpu=1), *(pod(name, cpu=1) for name in "abc"))
    groups = [[Placement("default", name, "", "n", fallbacks=(Fallback("spare", 0),))] for name in "abc"]
    assert commit(cluster, *groups) == ["Bound", "Bound:spare", "NoFit"]
    assert commit(cluster, *groups, resent=True) == ["Bound", "Bound:spare", "Voided"]
    assert (cluster.result().conflicts.attempts, cluster.result().conflicts.atCommit) == (3, 1)


def test_a_required_spread_is_obeyed_within_one_job():
    rule = {"maxSkew": 1, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule"}
    spread = {"topologySpreadConstraints": [rule | {"labelSelector": {"matchLabels": {"schedlab/workload": "web"}}}]}
    for seed in range(4):
        result = emulator.run(cell({"name": "web", "tasks": 12, "template": {"spec": spread}}, count=10), seed=seed)
        zones = Counter(int(row["node"].rpartition("-")[2]) % 2 for row in result.table("pods"))
        assert zones == {0: 6, 1: 6}


@pytest.mark.parametrize(
    ("config", "workers"),
    [
        ({"policy": "none"}, 2),
        ({"policy": "max-parallelism"}, 16),
        ({"policy": "global-cap", "cap": 0.75}, 12),
        ({"policy": "relative-job-size"}, 8),
    ],
)
def test_a_mapreduce_job_is_widened_as_far_as_its_policy_and_the_idle_room_allow(config, workers):
    scenario = cell({"name": "sort", "tasks": 48, "parallelism": 2, "duration": "100s"}, count=4)
    scenario["schedulers"][0] |= {"engine": "mapreduce", "config": config}
    result = emulator.run(scenario)
    assert (result.pods.running, result.pods.pending) == (workers, 0)
