import pytest

from apiserver.model.kinds import JOBS, SERVICES, VOLUME_CLAIMS
from apiserver.model.objects import merge_patch
from emulator.addons.jobset.api import EXCLUSIVE_TOPOLOGY, JOB_INDEX
from tests.support.apps import living, names
from tests.support.operators import (
    edit,
    job_set,
    racks,
    racks_by,
    reason,
    refusal,
    replicated,
    stored,
    template,
    the_job,
)

FAILING = replicated("bad", template("10s", exit_code=1))


def test_jobs_and_pods_have_upstreams_names_and_labels(start):
    cluster = start(job_set(replicated("driver"), replicated("workers", replicas=2, size=2)))
    assert names(cluster.list(JOBS)) == ["x-driver-0", "x-workers-0", "x-workers-1"]
    (pod,) = (each for each in living(cluster) if each["metadata"]["name"].startswith("x-workers-1-1-"))
    tags = {key.removeprefix("jobset.sigs.k8s.io/"): value for key, value in pod["metadata"]["labels"].items()}
    wanted = {"jobset-name": "x", "replicatedjob-name": "workers", "job-index": "1", "job-global-index": "2"}
    assert tags.items() >= (wanted | {"global-replicas": "3", "restart-attempt": "0", "priority": "0"}).items()
    assert (pod["spec"]["hostname"], pod["spec"]["subdomain"]) == ("x-workers-1-1", "x")
    assert cluster.get(SERVICES, "x")["spec"]["clusterIP"] == "None"


@pytest.mark.parametrize(
    ("spec", "dependency", "earliest"),
    [
        ({}, None, 0),
        ({"startupPolicy": {"startupPolicyOrder": "InOrder"}}, None, 8),
        ({}, "Ready", 8),
        ({}, "Complete", 20),
    ],
)
def test_the_second_job_starts_in_its_turn(start, spec, dependency, earliest):
    slow = template("20s")
    slow["spec"]["containers"][0]["readinessProbe"] = {
        "exec": {"command": ["true"]},
        "initialDelaySeconds": 8,
        "periodSeconds": 1,
    }
    after = {"dependsOn": [{"name": "a", "status": dependency}]} if dependency else {}
    cluster = start(
        given := job_set(replicated("a", slow), replicated("b", template("5s"), **after), **spec), after="1m"
    )
    assert reason(cluster, given, "Completed") == "AllJobsCompleted"
    assert earliest <= the_job(cluster)["toStart"]["max"] < earliest + 3


@pytest.mark.parametrize(
    ("policy", "ends"),
    [({"operator": "All"}, False), ({"operator": "Any"}, True), ({"targetReplicatedJobs": ["a"]}, True)],
)
def test_a_success_ends_the_other_jobs(start, policy, ends):
    given = job_set(replicated("a", template("10s")), replicated("endless"), successPolicy=policy)
    cluster = start(given, after="1m")
    assert (stored(cluster, given)["status"].get("terminalState") == "Completed", not living(cluster)) == (ends, ends)


@pytest.mark.parametrize(
    ("policy", "why", "pods"),
    [
        (None, "FailedJobs", 2),
        ({"maxRestarts": 2}, "ReachedMaxRestarts", 6),
        ({"maxRestarts": 2, "restartStrategy": "BlockingRecreate"}, "ReachedMaxRestarts", 6),
        ({"maxRestarts": 2, "rules": [{"action": "RestartJob"}]}, "ReachedMaxRestarts", 4),
        ({"maxRestarts": 2, "rules": [{"action": "FailJobSet"}]}, "FailJobSetFailurePolicyAction", 2),
        (
            {"maxRestarts": 1, "rules": [{"action": "FailJobSet", "targetReplicatedJobs": ["good"]}]},
            "ReachedMaxRestarts",
            4,
        ),
        ({"rules": [{"action": "FailJobSet", "onJobFailureReasons": ["DeadlineExceeded"]}]}, "ReachedMaxRestarts", 2),
        (
            {"rules": [{"action": "FailJobSet", "onJobFailureMessagePatterns": ["back.ff"]}]},
            "FailJobSetFailurePolicyAction",
            2,
        ),
    ],
)
def test_a_failure_follows_the_policy(start, policy, why, pods):
    cluster = start(given := job_set(FAILING, replicated("good"), failurePolicy=policy), after="2m")
    assert (reason(cluster, given, "Failed"), cluster.result()["pods"]["created"], living(cluster)) == (why, pods, [])
    assert the_job(cluster)["failed"] == 1


def test_restarts_that_do_not_count_go_on(start):
    given = job_set(FAILING, failurePolicy={"rules": [{"action": "RestartJobSetAndIgnoreMaxRestarts"}]})
    status = stored(start(given, after="1m"), given)["status"]
    assert (status["restarts"], status.get("restartsCountTowardsMax")) == (5, None)


@pytest.mark.parametrize("limits", ["upstream", "unlimited"])
def test_each_exclusive_job_has_a_rack_of_its_own(start, limits):
    given = job_set(replicated("w", replicas=4, size=3), notes={EXCLUSIVE_TOPOLOGY: "rack"})
    cluster = start(given, nodes=racks(), controlPlane=limits, after="30s")
    assert (racks_by(cluster, JOB_INDEX), len(living(cluster))) == ([[""], ["r0"], ["r1"], ["r2"]], 10)


def test_a_suspension_removes_the_pods_and_the_ttl_removes_the_jobset(start):
    cluster = start(given := job_set(replicated("a", template("10s"), size=2), ttlSecondsAfterFinished=30))
    edit(cluster, given, suspend=True)
    cluster.advance("1m")
    assert (living(cluster), reason(cluster, given, "Suspended")) == ([], "SuspendedJobs")
    edit(cluster, given, suspend=False)
    cluster.advance("35s")
    assert reason(cluster, given, "Completed")
    cluster.advance("10s")
    assert (stored(cluster, given), cluster.list(JOBS)) == (None, [])


def test_the_pods_share_a_claim(start):
    pods = template()
    pods["spec"]["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    claim = {
        "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}},
    }
    cluster = start(job_set(replicated("a", pods), volumeClaimPolicies=[{"templates": [claim]}]))
    assert names(cluster.list(VOLUME_CLAIMS)) == ["data-x"]
    assert living(cluster)[0]["spec"]["volumes"][0]["persistentVolumeClaim"] == {"claimName": "data-x"}


@pytest.mark.parametrize(
    ("given", "field"),
    [
        (job_set(), "spec.replicatedJobs"),
        (job_set(replicated("a"), replicated("a")), "spec.replicatedJobs[1].name"),
        (job_set(replicated("a" * 55)), "spec.replicatedJobs[0].name"),
        (job_set(replicated("a", dependsOn=[{"name": "a", "status": "Ready"}])), "spec.replicatedJobs[0].dependsOn"),
        (
            job_set(replicated("a"), successPolicy={"targetReplicatedJobs": ["b"]}),
            "spec.successPolicy.targetReplicatedJobs",
        ),
        (job_set(replicated("a", replicas=1000, size=1000)), "spec"),
        (
            job_set(merge_patch(replicated("a"), {"template": {"spec": {"completions": None}}})),
            "spec.replicatedJobs[0].template.spec.completions",
        ),
    ],
)
def test_a_bad_jobset_is_refused(start, given, field):
    assert refusal(start(), given) == field
