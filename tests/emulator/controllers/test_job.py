import pytest

from apiserver.model.kinds import JOBS, PODS, RESOURCE_QUOTAS
from emulator.controllers.workloads.job.rules import format_indexes, parse_indexes
from tests.support.apps import SCHEDULER, living, patch, pool, quota, restart
from tests.support.builders import job, pod

INDEX = "batch.kubernetes.io/job-completion-index"


def task(duration="10s", exit_code=0, **spec):
    annotations = {"schedlab/exit-code": str(exit_code)}
    return pod("task", cpu=1, duration=duration, metadata={"annotations": annotations}, spec=spec)


@pytest.fixture
def start(make_cluster):
    return lambda *manifests: make_cluster(nodes=[pool()], schedulers=SCHEDULER, manifests=list(manifests))


def status(cluster):
    return cluster.get(JOBS, "j")["status"]


def conditions(cluster):
    return [(each["type"], each["status"], each["reason"]) for each in status(cluster).get("conditions", [])]


def indexes(pods):
    return sorted(int(each["metadata"]["annotations"][INDEX]) for each in pods)


def fail(cluster, index):
    (victim,) = [each for each in living(cluster) if indexes([each]) == [index]]
    cluster.call("patch", PODS, "default", victim["metadata"]["name"], {"status": {"phase": "Failed"}}, "status")


def test_completions_run_in_waves_of_the_parallelism(start):
    cluster = start(job("j", task(), completions=5, parallelism=2))
    waves = []
    for _ in range(4):
        cluster.advance("5s")
        waves.append(len(living(cluster)))
        cluster.advance("6s")
    assert waves == [2, 2, 1, 0]
    assert status(cluster)["succeeded"] == 5
    assert conditions(cluster) == [(kind, "True", "CompletionsReached") for kind in ("SuccessCriteriaMet", "Complete")]


def test_pods_carry_upstreams_labels(start):
    cluster = start(job("j", task()))
    cluster.advance("1s")
    uid = cluster.get(JOBS, "j")["metadata"]["uid"]
    assert living(cluster)[0]["metadata"]["labels"] == {
        "job-name": "j",
        "batch.kubernetes.io/job-name": "j",
        "controller-uid": uid,
        "batch.kubernetes.io/controller-uid": uid,
    }


def test_failed_pods_are_replaced_after_10_20_and_40_seconds_until_the_limit(start):
    cluster = start(job("j", task("1s", exit_code=1), backoffLimit=3))
    cluster.advance("5m")
    created = [round(float(row["created"])) for row in cluster.result().table("pods")]
    assert created == [0, 11, 32, 73]
    assert status(cluster)["failed"] == 4
    assert conditions(cluster) == [(kind, "True", "BackoffLimitExceeded") for kind in ("FailureTarget", "Failed")]


def test_restarts_under_on_failure_count_against_the_limit(start):
    cluster = start(job("j", task("1s", exit_code=1, restartPolicy="OnFailure"), backoffLimit=2))
    cluster.advance("2m")
    assert cluster.result()["pods"]["created"] == 1
    assert conditions(cluster)[-1] == ("Failed", "True", "BackoffLimitExceeded")
    assert cluster.list(PODS) == []


def test_an_indexed_job_runs_each_index_once_and_retries_the_one_that_failed(start):
    cluster = start(job("j", task(), completions=5, parallelism=3, completionMode="Indexed"))
    cluster.advance("5s")
    assert [each["metadata"]["name"][:4] for each in living(cluster)] == ["j-0-", "j-1-", "j-2-"]
    fail(cluster, 1)
    cluster.advance("8s")
    assert (status(cluster)["completedIndexes"], indexes(living(cluster))) == ("0,2", [1, 3, 4])
    cluster.advance("10s")
    assert (status(cluster)["completedIndexes"], conditions(cluster)[-1][0]) == ("0-4", "Complete")


def test_an_index_that_spends_its_own_limit_fails_the_job_once_the_others_are_done(start):
    cluster = start(job("j", task(), completions=3, parallelism=3, completionMode="Indexed", backoffLimitPerIndex=0))
    cluster.advance("5s")
    fail(cluster, 1)
    cluster.advance("1m")
    assert (status(cluster)["completedIndexes"], status(cluster)["failedIndexes"]) == ("0,2", "1")
    assert conditions(cluster)[-1] == ("Failed", "True", "FailedIndexes")


def test_a_success_policy_ends_the_job_with_its_leader(start):
    policy = {"rules": [{"succeededIndexes": "0"}]}
    cluster = start(job("j", task(), completions=9, parallelism=1, completionMode="Indexed", successPolicy=policy))
    cluster.advance("12s")
    assert conditions(cluster)[-1] == ("Complete", "True", "SuccessPolicy")


@pytest.mark.parametrize(
    ("action", "failed", "reasons"), [("FailJob", 1, ["PodFailurePolicy"] * 2), ("Ignore", None, [])]
)
def test_a_failure_policy_judges_exit_codes(start, action, failed, reasons):
    policy = {"rules": [{"action": action, "onExitCodes": {"operator": "In", "values": [42]}}]}
    cluster = start(job("j", task("1s", exit_code=42), podFailurePolicy=policy))
    cluster.advance("1m")
    assert status(cluster).get("failed") == failed
    assert [reason for _, _, reason in conditions(cluster)] == reasons


def test_suspending_deletes_pods_without_failing_them_and_stops_the_deadline(start):
    cluster = start(job("j", task("1h"), completions=2, parallelism=2, suspend=True, activeDeadlineSeconds=30))
    cluster.advance("1m")
    assert (living(cluster), status(cluster).get("startTime")) == ([], None)
    for suspend, pods, condition in ((False, 2, "JobResumed"), (True, 0, "JobSuspended"), (False, 2, "JobResumed")):
        patch(cluster, JOBS, "j", spec={"suspend": suspend})
        cluster.advance("25s")
        assert (len(living(cluster)), conditions(cluster)) == (pods, [("Suspended", str(suspend), condition)])
        assert "failed" not in status(cluster)
    cluster.advance("7s")
    assert conditions(cluster)[-1] == ("Failed", "True", "DeadlineExceeded")
    assert (living(cluster), status(cluster)["failed"]) == ([], 2)


@pytest.mark.parametrize("edits", [[{"parallelism": 1}], [{"suspend": True}, {"suspend": False}]])
def test_pods_that_are_no_longer_wanted_are_no_failures_even_across_a_restart(start, edits):
    slow = pod("task", duration="1m", metadata={"annotations": {"schedlab/shutdown": "25s"}})
    cluster = start(job("j", slow, completions=3, parallelism=3, backoffLimit=0))
    for edit in edits:
        cluster.advance("5s")
        patch(cluster, JOBS, "j", spec=edit)
    cluster.advance("5s")
    restart(cluster, "controllers")
    cluster.advance("5m")
    assert (conditions(cluster)[-1][0], status(cluster).get("failed")) == ("Complete", None)


def test_an_ignored_failure_of_an_index_backs_off_and_spends_no_limit(start):
    policy = {"rules": [{"action": "Ignore", "onExitCodes": {"operator": "In", "values": [42]}}]}
    indexed = {"completions": 1, "completionMode": "Indexed", "backoffLimitPerIndex": 1}
    cluster = start(job("j", task("5s", 42), podFailurePolicy=policy, **indexed))
    cluster.advance("10m")
    created = [round(float(row["created"])) for row in cluster.result().table("pods")]
    assert created == [0, 15, 40, 85, 170, 335]


def test_a_finished_job_goes_with_its_pods_after_its_ttl_even_across_a_restart(start):
    cluster = start(job("j", task(), ttlSecondsAfterFinished=60))
    cluster.advance("30s")
    restart(cluster, "controllers")
    cluster.advance("39s")
    assert len(cluster.list(JOBS)) == len(cluster.list(PODS)) == 1
    cluster.advance("3s")
    assert cluster.list(JOBS) == cluster.list(PODS) == []


@pytest.mark.parametrize("mode", ["NonIndexed", "Indexed"])
def test_a_restart_loses_no_count_even_of_pods_that_were_deleted(start, mode):
    cluster = start(job("j", task(), completions=6, parallelism=2, completionMode=mode))
    cluster.advance("15s")
    for each in cluster.list(PODS):
        if each["status"]["phase"] == "Succeeded":
            cluster.call("delete", PODS, "default", each["metadata"]["name"])
    cluster.advance("3s")
    restart(cluster, "controllers", down_for="10s")
    cluster.advance("2m")
    assert cluster.result()["pods"]["created"] == status(cluster)["succeeded"] == 6


def test_a_job_that_a_quota_holds_back_still_completes_in_a_run_without_a_duration(start):
    cluster = start(quota(2), job("j", task("5m"), completions=2, parallelism=2), job("k", task()))
    cluster.virtual.loop.run()
    assert cluster.result()["pods"]["succeeded"] == 3
    assert "exceeded quota" in cluster.events("FailedCreate")[0]["message"]


def test_a_job_that_a_quota_never_admits_lets_the_run_end(start):
    cluster = start(quota(0), job("j", task()))
    cluster.virtual.loop.run()
    assert cluster.now < 1
    patch(cluster, RESOURCE_QUOTAS, "q", spec={"hard": {"pods": "1"}})
    cluster.virtual.loop.run()
    assert status(cluster)["succeeded"] == 1


def test_indexes_are_written_as_the_api_reference_shows():
    assert format_indexes([1, 3, 4, 5, 7]) == "1,3-5,7"
    assert parse_indexes("1,3-5,7", below=7) == {1, 3, 4, 5}
