import pytest

from apiserver.model.apis.gang_kinds import COSCHEDULING_GROUPS
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS
from apiserver.model.kinds import PODS
from apiserver.model.objects import merge_patch
from tests.support.apps import living, names, pool, ready
from tests.support.builders import node
from tests.support.operators import (
    WITH_VOLCANO,
    edit,
    phases,
    pytorch_job,
    reason,
    refusal,
    remove,
    stored,
    template,
    the_job,
)

COSCHEDULER = {
    "name": "gangs",
    "config": {"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "Coscheduling"}]}}}]},
}


def test_workers_hold_their_nodes_but_start_only_after_the_master(start):
    cluster = start(given := pytorch_job(template("20s", nodeSelector={"kubernetes.io/hostname": "late"})), after="30s")
    assert names(each for each in living(cluster) if "nodeName" in each["spec"]) == ["x-worker-0", "x-worker-1"]
    assert phases(cluster) == ["Pending"] * 3
    cluster.add(merge_patch(node("late"), {"metadata": {"labels": {"kubernetes.io/hostname": "late"}}}))
    cluster.advance("15s")
    assert (names(ready(cluster)), reason(cluster, given, "Running")) == (
        ["x-master-0", "x-worker-0", "x-worker-1"],
        "PyTorchJobRunning",
    )
    assert cluster.pod("x-master-0")["metadata"]["labels"]["training.kubeflow.org/job-role"] == "master"
    cluster.advance("20s")
    figures = the_job(cluster)
    assert figures["toStart"]["max"] > 30
    assert figures["toFinish"]["max"] == pytest.approx(figures["toStart"]["max"] + 20, abs=1)


@pytest.mark.parametrize(("policy", "left"), [("None", 3), ("Running", 1), ("All", 0)])
def test_the_masters_success_is_the_jobs(start, policy, left):
    cluster = start(
        given := pytorch_job(template("10s"), cleanPodPolicy=policy, ttlSecondsAfterFinished=60), after="30s"
    )
    assert (reason(cluster, given, "Succeeded"), len(cluster.list(PODS))) == ("PyTorchJobSucceeded", left)
    cluster.advance("1m")
    assert (stored(cluster, given), cluster.list(PODS)) == (None, [])


@pytest.mark.parametrize(
    ("restart", "exit_code", "policy", "fails", "pods"),
    [
        ("Never", 1, {}, True, 2),
        ("ExitCode", 1, {}, True, 2),
        ("ExitCode", 137, {}, False, 7),
        ("OnFailure", 1, {}, False, 2),
        ("OnFailure", 1, {"backoffLimit": 2}, True, 2),
        ("OnFailure", 1, {"activeDeadlineSeconds": 30}, True, 2),
    ],
)
def test_a_failing_worker_follows_the_restart_policy(start, restart, exit_code, policy, fails, pods):
    cluster = start(given := pytorch_job(None, template("10s", exit_code), 1, restart, **policy), after="58s")
    assert (bool(reason(cluster, given, "Failed")), cluster.result()["pods"]["created"]) == (fails, pods)


def test_a_deleted_worker_is_replaced_and_a_suspension_is_no_failure(start):
    cluster = start(given := pytorch_job())
    remove(cluster, cluster.pod("x-worker-1"))
    cluster.advance("5s")
    assert len(ready(cluster)) == 3
    edit(cluster, given, runPolicy={"suspend": True})
    cluster.advance("5s")
    assert (living(cluster), reason(cluster, given, "Suspended")) == ([], "PyTorchJobSuspended")
    edit(cluster, given, runPolicy={"suspend": False}, pytorchReplicaSpecs={"Worker": {"replicas": 3}})
    cluster.advance("5s")
    assert (len(ready(cluster)), reason(cluster, given, "Running")) == (4, "PyTorchJobRunning")


@pytest.mark.parametrize(
    ("scheduler", "groups", "cores", "states"),
    [
        ("volcano", VOLCANO_GROUPS, 2, []),
        ("volcano", VOLCANO_GROUPS, 3, ["Running"] * 3),
        ("gangs", COSCHEDULING_GROUPS, 2, ["Pending"] * 3),
        ("gangs", COSCHEDULING_GROUPS, 3, ["Running"] * 3),
    ],
)
def test_a_gang_starts_whole_or_not_at_all(start, scheduler, groups, cores, states):
    more = {"schedulers": [*WITH_VOLCANO, COSCHEDULER], "trainingOperator": {"gangSchedulerName": scheduler}}
    cluster = start(pytorch_job(), nodes=[pool(1, cpu=cores)], after="30s", **more)
    spec = cluster.get(groups, "x")["spec"]
    assert (phases(cluster), spec["minMember"], spec["minResources"]["cpu"]) == (states, 3, "3")


@pytest.mark.parametrize(
    ("roles", "field"),
    [
        ({"Master": {"replicas": 2}}, "spec.pytorchReplicaSpecs.Master.replicas"),
        ({"Chief": {"template": template()}}, "spec.pytorchReplicaSpecs.Chief"),
        (
            {"Worker": {"template": {"spec": {"containers": [{"name": "main", "image": "app"}]}}}},
            "spec.pytorchReplicaSpecs.Worker.template.spec.containers",
        ),
    ],
)
def test_a_bad_job_is_refused(start, roles, field):
    assert refusal(start(), merge_patch(pytorch_job(), {"spec": {"pytorchReplicaSpecs": roles}})) == field
