import pytest

from apiserver.model import requests
from apiserver.model.kinds import CRON_JOBS, JOBS
from apiserver.model.objects import parse_timestamp
from apiserver.model.values.cron import parse_job_schedule
from emulator.controllers.workloads.cron_job import SCHEDULED_TIMESTAMP, due_between
from tests.support.apps import SCHEDULER, living, patch, pool, restart
from tests.support.operators import cron_job


@pytest.fixture
def start(make_cluster):
    return lambda *manifests: make_cluster(
        nodes=[pool()], schedulers=SCHEDULER, manifests=list(manifests), duration="2d"
    )


def minutes(cluster):
    """The scheduled times of the Jobs that exist, in minutes since the CronJob's creation."""
    created = parse_timestamp(cluster.get(CRON_JOBS, "c")["metadata"]["creationTimestamp"]) // 60
    return sorted(int(each["metadata"]["name"].removeprefix("c-")) - created for each in cluster.list(JOBS))


def starts(cluster):
    return [int(float(row["created"])) for row in cluster.result().table("pods")]


def test_each_minute_has_a_job_and_three_are_kept(start):
    cluster = start(cron_job())
    cluster.advance("5m5s")
    status = cluster.get(CRON_JOBS, "c")["status"]
    assert (len(status["active"]), status["lastScheduleTime"][-9:]) == (1, "00:05:00Z")
    cluster.advance("25s")
    assert (minutes(cluster), starts(cluster)) == ([3, 4, 5], [60, 120, 180, 240, 300])
    assert "active" not in (status := cluster.get(CRON_JOBS, "c")["status"])
    assert status["lastSuccessfulTime"] > status["lastScheduleTime"]
    assert [len(cluster.events(each)) for each in ("SawCompletedJob", "SuccessfulDelete", "UnexpectedJob")] == [5, 2, 0]
    assert cluster.result()["workloads"]["other"]["jobs"] == 5


def test_one_failed_job_is_kept(start):
    cluster = start(cron_job(exit_code=1))
    cluster.advance("3m30s")
    assert minutes(cluster) == [3]


@pytest.mark.parametrize(
    ("spec", "kept", "running"),
    [
        ({"concurrencyPolicy": "Allow"}, [1, 2, 3, 4], 2),
        ({"concurrencyPolicy": "Replace"}, [4], 1),
        ({"concurrencyPolicy": "Forbid"}, [1, 2, 4], 1),
        ({"concurrencyPolicy": "Forbid", "startingDeadlineSeconds": 20}, [1, 3], 1),
    ],
)
def test_jobs_of_100_seconds_follow_the_concurrency_policy(start, spec, kept, running):
    cluster = start(cron_job(duration="100s", **spec))
    cluster.advance("4m35s")
    assert (minutes(cluster), len(living(cluster))) == (kept, running)


def test_only_the_latest_time_that_a_suspension_missed_gets_a_job(start):
    cluster = start(cron_job(suspend=True))
    cluster.advance("2h30s")
    patch(cluster, CRON_JOBS, "c", spec={"suspend": False})
    cluster.advance("1s")
    assert (minutes(cluster), len(cluster.events("TooManyMissedTimes"))) == ([120], 1)


def test_a_restarted_controller_catches_up_and_repeats_nothing(start):
    cluster = start(cron_job())
    cluster.advance("61s")
    restart(cluster, "controllers", down_for="2m")
    cluster.advance("30s")
    assert minutes(cluster) == [1, 3]


def test_a_deleted_job_leaves_the_active_list(start):
    cluster = start(cron_job(duration="1h", concurrencyPolicy="Forbid"))
    cluster.advance("61s")
    cluster.send(requests.delete(JOBS, cluster.list(JOBS)[0]))
    cluster.advance("1m")
    assert (minutes(cluster), len(cluster.events("MissingJob"))) == ([2], 1)


def test_a_schedule_is_read_in_its_time_zone(start):
    cluster = start(cron_job("0 9 * * *", timeZone="Asia/Tokyo"))
    cluster.advance("25h")
    assert minutes(cluster) == [24 * 60]
    assert cluster.list(JOBS)[0]["metadata"]["annotations"][SCHEDULED_TIMESTAMP].endswith("T09:00:00+09:00")


@pytest.mark.parametrize(
    ("schedule", "now", "latest"),
    [
        ("@every 90m", "2025-01-02T01:00:00Z", "2025-01-02T00:00:00Z"),
        ("@hourly", "2035-01-01T05:59:00Z", "2035-01-01T05:00:00Z"),
        ("30 6-16/4 * * 1-5", "2025-01-03T15:00:00Z", "2025-01-03T14:30:00Z"),
        ("0 0 */10 * mon", "2025-01-07T00:00:00Z", "2025-01-06T00:00:00Z"),
        ("CRON_TZ=Asia/Tokyo 0 10 * * *", "2025-01-01T02:00:00Z", "2025-01-01T01:00:00Z"),
        ("0 0 31 2 *", "2026-01-01T00:00:00Z", None),
    ],
)
def test_the_latest_scheduled_time(schedule, now, latest):
    due = due_between(parse_job_schedule(schedule), parse_timestamp("2025-01-01T00:00:00Z"), parse_timestamp(now))
    assert due.latest == (latest and parse_timestamp(latest))


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"schedule": "61 * * * *"}, "spec.schedule"),
        ({"schedule": "0 0 * * 7"}, "spec.schedule"),
        ({"schedule": "@every 1d"}, "spec.schedule"),
        ({"schedule": "TZ=UTC 0 0 * * *"}, "spec.schedule"),
        ({"timeZone": "Mars/Olympus"}, "spec.timeZone"),
        ({"concurrencyPolicy": "Queue"}, "spec.concurrencyPolicy"),
        ({"startingDeadlineSeconds": -1}, "spec.startingDeadlineSeconds"),
        ({"name": "c" * 53}, "metadata.name"),
        ({"jobTemplate": {}}, "spec.jobTemplate.spec.template.spec.containers"),
    ],
)
def test_a_bad_cron_job_is_refused(start, changes, field):
    reply = start().send(requests.create(CRON_JOBS, cron_job(**changes)))
    assert (reply.code, reply.body["details"]["causes"][0]["field"]) == (422, field)
