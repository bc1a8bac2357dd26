import json

import pytest

import emulator
from apiserver.model.kinds import PODS
from emulator.runtime.loading import load_scenario
from emulator.runtime.virtual.run import run_virtual
from tests.support.builders import job, node, pod

# One node of 2 CPUs. Four jobs of 2 CPUs and 20 s come at 0 s, and each attempt takes 1 s.
QUEUE = {
    "duration": "50s",
    "latency": {"request": 0, "watch": 0},
    "nodes": [{"name": "node", "capacity": {"cpu": 2, "memory": "4Gi"}}],
    "schedulers": [{"name": "only", "thinkTime": {"task": "1s"}}],
    "workloads": [{"name": "w", "jobs": 4, "duration": "20s", "requests": {"cpu": 2, "memory": "1Gi"}}],
}


def test_figures_agree_with_a_run_worked_out_by_hand():
    # The pods run from 1 to 21, from 22 to 42, and from 43 on. The fourth never starts.
    result = emulator.run(QUEUE)
    assert (result.simulatedSeconds, result.endedBy, result.throughput) == (50, "duration", 3 / 50)
    assert {name: count for name, count in result.pods.items() if count} == {
        "created": 4,
        "bound": 3,
        "started": 3,
        "succeeded": 2,
        "running": 1,
        "pending": 1,
    }
    assert result.utilization == result.usage == {"cpu": 47 / 50, "memory": 47 / 50 / 4}
    assert result.schedulers.only.busyness == 3 / 50
    workload = result.workloads.w
    assert (workload.jobs, workload.scheduled, workload.neverStarted) == (4, 3, 1)
    assert (workload.wait.mean, workload.toStart.p50, workload.toStart.max) == (1.5, 32.5, 50)
    assert (workload.toStart.lowerBounds, workload.toStart.uncensoredMean) == (["mean", "p90", "p99", "max"], 22)
    assert (workload.wait.lowerBounds, workload.boundedSlowdown.max) == ([], 50 / 20)


def test_the_warm_up_and_the_prefill_stay_out_of_the_figures_but_not_of_utilization():
    standing = {"name": "old", "prefill": True, "requests": {"cpu": 1}}
    steady = {"name": "w", "arrivals": "10s", "duration": "4s", "requests": {"cpu": 1}}
    result = emulator.run(QUEUE | {"warmup": "20s", "workloads": [standing, steady]})
    assert (result.pods.created, result.conflicts.attempts, list(result.workloads)) == (3, 3, ["w"])
    assert result.utilization.cpu == pytest.approx((30 + 3 * 4) / 60)
    assert (result.throughput, result.schedulers.only.busyness) == (0.1, 0.1)
    assert len(list(result.table("pods"))) == 6


def test_a_run_that_ends_within_its_warm_up_says_so():
    assert emulator.run(QUEUE | {"duration": None, "warmup": "1h"}).notes == [
        "The run ended within its `warmup`, so nothing was measured."
    ]


def test_a_job_that_every_replica_gives_up_is_abandoned_once():
    schedulers = [{"name": "only", "engine": "omega", "replicas": 3, "sharding": "none"}]
    too_big = [{"name": "w", "requests": {"cpu": 3}}]
    result = emulator.run(QUEUE | {"duration": None, "schedulers": schedulers, "workloads": too_big})
    assert (result.workloads.w.jobs, result.workloads.w.abandoned) == (1, 1)


def test_a_deployment_finishes_when_its_last_pod_has_gone():
    # The Deployment's pods start at 1 s and 2 s, and it is deleted 20 s after the first.
    service = {"name": "w", "as": "Deployment", "tasks": 2, "duration": "20s"}
    assert emulator.run(QUEUE | {"workloads": [service]}).workloads.w.toFinish.max == 21


def test_what_cannot_be_known_is_null():
    result = emulator.run({"duration": "1s", "workloads": [{"name": "w"}]})
    assert (result.conflicts.rate, result.workloads.w.toStart.uncensoredMean) == (None, None)


def test_a_saved_result_has_every_file(tmp_path):
    result = emulator.run(QUEUE | {"duration": "240h"})
    result.save(tmp_path)
    assert json.loads((tmp_path / "result.json").read_text()) == result
    assert json.loads((tmp_path / "objects.json").read_text())["kind"] == "List"
    assert [event["reason"] for event in result.events()].count("Scheduled") == 4
    series = list(result.table("series"))
    assert 1000 <= len(series) <= 2000
    assert (series[0]["pending"], series[-1]["time"], series[-1]["pending"]) == ("4", "864000.0", "0")


def test_the_checker_sees_a_node_taken_past_its_allocatable(cluster):
    cluster.add(node("n1", cpu=1), pod("a", cpu=1, on="n1"), pod("b", cpu=1, on="n1"))
    for name in "ab":  # as a kubelet that checks nothing would
        cluster.call("patch", PODS, "default", name, {"status": {"phase": "Running"}}, "status")
    assert cluster.result().broken == [
        "invariant: at 0 s: admitting pod default/b took node n1 past its allocatable cpu"
    ]


def test_the_checker_sees_a_pod_that_vanishes(cluster):
    cluster.add(pod("a"))
    del cluster.registry.cache.objects(PODS)["default/a"]
    assert cluster.result().broken == ["invariant: at 0 s: pod default/a is not accounted for"]


def test_a_job_that_fails_for_ever_stops_the_run_and_is_named():
    failing = {"name": "w", "duration": "1s", "template": {"metadata": {"annotations": {"schedlab/exit-code": 1}}}}
    with pytest.raises(emulator.RunError, match="the pods of default/w-0 fail"):
        emulator.run({"nodes": QUEUE["nodes"], "workloads": [failing]})


@pytest.mark.parametrize(
    ("line", "held"),
    [
        ("pods.succeeded == 2", True),
        ("pods.succeeded > pods.started", False),
        ("at 10s: pods.pending == 3", True),
        ("workloads.w.toStart.p50 < 1m", True),
        ("workloads.w.toStart.p50 < 30s", False),
        ("queues.nobody.wait.max != 1", False),
        ("utilization.cpu >= 94%", True),
        ("node/node-0.status.allocatable.memory == 4096Mi", True),
        ("node/node-0.metadata.labels[kubernetes.io/hostname] == node-0", True),
        ("node/node-0.status.conditions.Ready.status == true", True),
        ("count(pods.name where phase == Succeeded and started > 5) == 1", True),
        ("mean(pods.started) == 22", True),
        ("max(conflicts.view_age) < 1", False),
    ],
)
def test_expect_lines_are_judged(line, held):
    assert [each["held"] for each in emulator.run(QUEUE | {"expect": [line]}).expect] == [held]


@pytest.mark.parametrize(
    ("name", "overrides"),
    [("crowded", ["duration=5s"]), ("fragmented", []), ("autoscale", []), ("failover", []), ("broken-gang", [])],
)
def test_a_run_that_saves_no_files_has_the_same_figures(name, overrides):
    scenario = load_scenario(name, [*overrides, "expect=[]"])
    whole, lean = (run_virtual(scenario, with_files=wanted) for wanted in (True, False))
    assert (whole | {"wallSeconds": 0}, "pods.csv" in lean.files) == (lean | {"wallSeconds": 0}, False)


def test_a_job_that_fails_is_counted_and_its_slowdown_is_over_its_last_run():
    # The job's two pods run from 1 to 21, and after 10 s of backoff and 1 s of think time from 32 to 52.
    failing = {"metadata": {"annotations": {"schedlab/exit-code": "1"}}}
    work = {"name": "w", "duration": "20s", "backoffLimit": 1, "template": failing}
    figures = emulator.run(QUEUE | {"duration": None, "workloads": [work]}).workloads.w
    assert (figures.failed, figures.toFinish.uncensoredMean, figures.boundedSlowdown.max) == (1, None, 52 / 20)
    assert (figures.toFinish.max, "max" in figures.toFinish.lowerBounds) == (52, True)
    bare = emulator.run(QUEUE | {"workloads": [{"name": "w", "as": "Pod", "duration": "20s", "template": failing}]})
    assert bare.workloads.w.failed == 1


def test_a_job_that_its_success_policy_ends_has_finished():
    # The job's pods run from 1 to 21, and from 23 to 43.
    policy = {"completionMode": "Indexed", "successPolicy": {"rules": [{"succeededCount": 2}]}}
    early = job("j", pod("task", duration="20s", scheduler="only"), completions=4, parallelism=1, **policy)
    figures = emulator.run(QUEUE | {"workloads": [], "manifests": [early]}).workloads.other
    assert (figures.failed, figures.toFinish.max, figures.boundedSlowdown.max) == (0, 43, 43 / 40)


@pytest.mark.parametrize(("mode", "end"), [("SUSPEND,GANG", 1100), ("REQUEUE", 1150)])
def test_slowdown_shows_the_time_that_a_job_was_preempted_for(mode, end):
    config = {"PreemptType": "preempt/partition_prio", "PreemptMode": mode}
    config["PartitionName"] = ["lo Nodes=ALL Default=YES", "hi Nodes=ALL PriorityTier=2"]
    urgent = {"start": "50s", "duration": "1000s", "template": {"metadata": {"annotations": {"schedlab/queue": "hi"}}}}
    workloads = [{"name": "w", "duration": "100s"}, {"name": "urgent", **urgent}]
    scenario = {"nodes": QUEUE["nodes"], "schedulers": [{"name": "s", "engine": "slurm", "config": config}]}
    result = emulator.run(scenario | {"workloads": [each | {"requests": {"cpu": 2}} for each in workloads]})
    assert result.workloads.w.boundedSlowdown.max == pytest.approx(end / 100, abs=0.01)


def test_a_job_that_is_suspended_before_it_runs_is_not_running():
    config = {"PreemptMode": "GANG", "PartitionName": ["p Nodes=ALL Default=YES OverSubscribe=FORCE:2"]}
    scenario = {"nodes": QUEUE["nodes"], "schedulers": [{"name": "s", "engine": "slurm", "config": config}]}
    work = {"name": "w", "jobs": 2, "duration": "60s", "requests": {"cpu": 2}}
    figures = emulator.run(scenario | {"latency": {"start": "40s"}, "workloads": [work]}).workloads.w
    assert figures.boundedSlowdown.mean == pytest.approx(figures.toFinish.mean / 60, abs=0.01)


LOSES_A_POD = [{"at": "50s", "delete": "pod/j-t1-0"}]


@pytest.mark.parametrize(
    ("policies", "seconds", "timeline", "end"),
    [
        ({"TaskCompleted": "CompleteJob"}, (100, 5000), [], 102),  # each pod begins after two sessions
        ({"PodEvicted": "RestartJob"}, (10, 100), LOSES_A_POD, 152),
        ({"PodEvicted": "AbortJob"}, (10, 100), LOSES_A_POD, None),
        ({}, (10, 100), [{"at": "20s", "kill": "controllers", "for": "1h"}], 102),
    ],
)
def test_a_volcano_job_finishes_when_it_is_completed(policies, seconds, timeline, end):
    templates = [pod("t", duration=f"{each}s", scheduler="s", spec={"restartPolicy": "Never"}) for each in seconds]
    tasks = [
        {"name": f"t{index}", "replicas": 2, "template": {"metadata": each["metadata"], "spec": each["spec"]}}
        for index, each in enumerate(templates)
    ]
    rules = [{"event": event, "action": action} for event, action in policies.items()]
    spec = {"schedulerName": "s", "policies": rules, "tasks": tasks}
    manifest = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": {"name": "j"}, "spec": spec}
    scenario = {"nodes": QUEUE["nodes"], "schedulers": [{"name": "s", "engine": "volcano"}], "duration": "5m"}
    figures = emulator.run(scenario | {"manifests": [manifest], "timeline": timeline}).workloads.other
    assert (figures.toFinish.uncensoredMean, figures.failed) == (pytest.approx(end, abs=0.1), end is None)
