import re

import pytest

from apiserver.model.apis.gang_kinds import COSCHEDULING_GROUPS
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS
from apiserver.model.kinds import JOBS
from emulator.addons.kuberay.api import NODE_TYPE, RAY_CLUSTERS
from tests.support.apps import living, names, pool, ready
from tests.support.operators import WITH_VOLCANO, edit, phases, ray_cluster, ray_job, refusal, remove, stored, the_job


def stage(cluster, job):
    status = stored(cluster, job)["status"]
    return status["jobDeploymentStatus"], status.get("reason")


def head(cluster):
    return next(each for each in living(cluster) if each["metadata"]["labels"].get(NODE_TYPE) == "head")


def test_the_head_starts_first_then_the_workers_and_then_the_submitter(start):
    cluster = start(given := ray_job("1m"))
    assert (phases(cluster), stage(cluster, given)) == (["Pending", "Pending", "Running"], ("Initializing", None))
    cluster.advance("35s")
    forms = sorted(re.sub(r"\b[b-z2-9]{5}\b", "*", name.replace("small", "")) for name in names(ready(cluster)))
    assert forms == ["x-*", "x-*--worker-*", "x-*--worker-*", "x-*-head-*"]
    assert stored(cluster, given)["status"]["jobStatus"] == "RUNNING"
    cluster.advance("1m")
    assert (stage(cluster, given), living(cluster), cluster.list(RAY_CLUSTERS)) == (("Complete", None), [], [])
    figures = the_job(cluster)
    assert 20 <= figures["toStart"]["max"] < 32  # two readiness probes, one after the other
    assert figures["toFinish"]["max"] == pytest.approx(figures["toStart"]["max"] + 60, abs=2)


@pytest.mark.parametrize(
    ("given", "end", "pods"),
    [
        (ray_job("10s", submissionMode="HTTPMode"), ("Complete", None), 3),
        (ray_job("10s", submissionMode="SidecarMode"), ("Complete", None), 3),
        (ray_job("10s", submissionMode="InteractiveMode"), ("Waiting", None), 3),
        (ray_job("10s", exit_code=1), ("Failed", "AppFailed"), 4),
        (ray_job("10s", exit_code=1, backoffLimit=2), ("Failed", "AppFailed"), 12),
        (ray_job(activeDeadlineSeconds=60, backoffLimit=2), ("Failed", "DeadlineExceeded"), 4),
        (ray_job(workers=24, preRunningDeadlineSeconds=60), ("Failed", "PreRunningDeadlineExceeded"), 25),
    ],
)
def test_a_job_ends_as_its_spec_says(start, given, end, pods):
    cluster = start(given, after="3m")
    assert (stage(cluster, given), cluster.result()["pods"]["created"]) == (end, pods)


def test_deletion_rules_apply_one_after_another(start):
    policies = {"DeleteWorkers": 10, "DeleteCluster": 40, "DeleteSelf": 70}
    rules = [
        {"policy": each, "condition": {"jobStatus": "SUCCEEDED", "ttlSeconds": ttl}} for each, ttl in policies.items()
    ]
    given = ray_job("5s", shutdownAfterJobFinishes=False, deletionStrategy={"deletionRules": rules})
    cluster, seen = start(given, after="30s"), []
    for _ in range(4):
        seen.append((len(living(cluster)), stored(cluster, given) is not None))
        cluster.advance("30s")
    assert seen == [(3, True), (1, True), (0, True), (0, False)]


def test_a_lost_head_fails_the_job_and_a_suspension_does_not(start):
    cluster = start(given := ray_job(), after="40s")
    edit(cluster, given, suspend=True)
    cluster.advance("5s")
    assert (stage(cluster, given), living(cluster), cluster.list(JOBS)) == (("Suspended", None), [], [])
    edit(cluster, given, suspend=False)
    cluster.advance("40s")
    assert (stage(cluster, given), len(ready(cluster))) == (("Running", None), 4)
    remove(cluster, head(cluster))
    cluster.advance("5s")
    assert stage(cluster, given) == ("Failed", "AppFailed")


def test_a_cluster_scales_replaces_its_head_and_serves_a_job(start):
    job = ray_job("10s", rayClusterSpec=None, clusterSelector={"ray.io/cluster": "x"})
    cluster = start(given := ray_cluster(9, maxReplicas=2, numOfHosts=2), job, after="1m")
    assert (len(living(cluster)), stage(cluster, job)) == (5, ("Complete", None))
    remove(cluster, head(cluster))
    edit(cluster, given, workerGroupSpecs=ray_cluster(1)["spec"]["workerGroupSpecs"])
    cluster.advance("20s")
    assert (len(ready(cluster)), stored(cluster, given)["status"]["desiredCPU"]) == (2, "2")


@pytest.mark.parametrize(("cores", "running"), [(2, 0), (4, 4)])
def test_under_volcano_the_cluster_is_a_gang_with_room_for_the_submitter(start, cores, running):
    more = {"nodes": [pool(1, cpu=cores)], "schedulers": WITH_VOLCANO, "kuberay": {"batchScheduler": "volcano"}}
    cluster = start(ray_job(), after="1m", **more)
    spec = cluster.get(VOLCANO_GROUPS, "ray-x-pg")["spec"]
    assert (phases(cluster).count("Running"), spec["minMember"], spec["minResources"]["cpu"]) == (running, 3, "3500m")


def test_under_scheduler_plugins_a_label_asks_for_a_gang(start):
    given = ray_cluster(labels={"ray.io/gang-scheduling-enabled": "true"})
    cluster = start(given, kuberay={"batchScheduler": "scheduler-plugins"})
    assert cluster.get(COSCHEDULING_GROUPS, "x")["spec"]["minMember"] == 3
    assert head(cluster)["spec"]["schedulerName"] == "scheduler-plugins-scheduler"


@pytest.mark.parametrize(
    ("given", "field"),
    [
        (ray_job(rayClusterSpec=None), "spec.rayClusterSpec"),
        (ray_job(suspend=True, shutdownAfterJobFinishes=False), "spec.shutdownAfterJobFinishes"),
        (ray_job("soon"), "metadata.annotations[schedlab/duration]"),
        (ray_cluster(minReplicas=3, maxReplicas=2), "spec.workerGroupSpecs[0].minReplicas"),
        (ray_cluster(groupName="headgroup"), "spec.workerGroupSpecs[0].groupName"),
    ],
)
def test_a_bad_object_is_refused(start, given, field):
    assert refusal(start(), given) == field
