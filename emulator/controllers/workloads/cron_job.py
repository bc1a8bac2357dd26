"""The CronJob controller."""

from datetime import UTC, datetime
from email.utils import format_datetime
from math import inf
from typing import NamedTuple

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.errors import ApiError
from apiserver.model.kinds import CRON_JOBS, JOBS
from apiserver.model.objects import EMPTY, Obj, controller_reference, format_timestamp, key_of, parse_timestamp
from apiserver.model.requests import Request
from apiserver.model.values.cron import Schedule, parse_job_schedule, parse_time_zone
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.children import Children
from emulator.controllers.base.conditions import holds
from emulator.controllers.base.reconciler import Reconciler, is_deleted

SCHEDULED_TIMESTAMP = "batch.kubernetes.io/cronjob-scheduled-timestamp"

_NEXT_SCHEDULE_DELTA = 0.1  # upstream wakes this many seconds after a scheduled time, in case clocks disagree
_MANY_MISSED = 100
_HISTORY_LIMITS = {"Complete": "successfulJobsHistoryLimit", "Failed": "failedJobsHistoryLimit"}


class Due(NamedTuple):
    """The scheduled times that have passed."""

    latest: float | None
    number: int  # estimated from the interval between the first two, as upstream estimates it


def due_between(schedule: Schedule, after: float, now: float) -> Due:
    """Return the scheduled times in (after, now], without walking through all of them."""
    if (first := schedule.next_after(after)) > now:
        return Due(None, 0)
    if (second := schedule.next_after(first)) > now:
        return Due(first, 1)
    count = int((now - first) // (second - first)) + 1
    latest, time = None, schedule.next_after(first + (count - 2) * (second - first))
    while time <= now:
        latest, time = time, schedule.next_after(time)
    return Due(latest, count)


class CronJobController(Reconciler):
    """Creates a Job for the latest scheduled time that has passed, and removes old Jobs."""

    resource = CRON_JOBS
    source = "cronjob-controller"

    def __init__(self, context: Context, caches: Caches) -> None:
        super().__init__(context, caches)
        self._jobs = Children(caches, JOBS, "CronJob", self.enqueue)

    async def sync(self, obj: Obj) -> None:
        status = {"active": [], **obj["status"]}
        try:
            jobs = self._jobs.of(obj)
            await self._trim_history(obj, jobs, status)
            await self._follow_jobs(obj, jobs, status)
            if not (is_deleted(obj) or obj["spec"]["suspend"]) and (schedule := self._schedule_of(obj)):
                await self._start_if_due(obj, schedule, status)
                self._wait_for_next(obj, schedule, status)
        finally:
            await self.report(obj, status | {"active": status["active"] or None})

    async def _trim_history(self, cron_job: Obj, jobs: list[Obj], status: Obj) -> None:
        for end, limit in _HISTORY_LIMITS.items():
            ended = sorted((job for job in jobs if holds(job, end)), key=_start_order)
            for job in ended[: max(0, len(ended) - cron_job["spec"][limit])]:
                await self._delete(cron_job, job, status)

    async def _follow_jobs(self, cron_job: Obj, jobs: list[Obj], status: Obj) -> None:
        """Take the Jobs that have ended or are gone off the active list."""
        listed = {each.get("uid") for each in status["active"]}
        for job in jobs:
            name, uid = job["metadata"]["name"], job["metadata"]["uid"]
            end = next((each for each in _HISTORY_LIMITS if holds(job, each)), None)
            if not end and uid not in listed:
                message = f"Saw a job that the controller did not create or forgot: {name}"
                self.event(cron_job, "UnexpectedJob", message, "Warning")
            elif end and uid in listed:
                _unlist(status, uid)
                self.event(cron_job, "SawCompletedJob", f"Saw completed job: {name}, condition: {end}")
            completed = job["status"].get("completionTime", "")
            if end == "Complete" and completed > status.get("lastSuccessfulTime", ""):
                status["lastSuccessfulTime"] = completed
        known = {job["metadata"]["uid"] for job in jobs}
        for each in status["active"]:
            if each.get("uid") not in known and await self._get_job(cron_job, each.get("name", "")) is None:
                self.event(cron_job, "MissingJob", f"Active job went missing: {each.get('name', '')}")
                _unlist(status, each.get("uid"))

    def _schedule_of(self, cron_job: Obj) -> Schedule | None:
        """Return the schedule, or None if it cannot be read, which validation lets pass only in a dump."""
        spec = cron_job["spec"]
        try:
            return parse_job_schedule(spec["schedule"], spec.get("timeZone"))
        except ValueError as error:
            self.event(cron_job, "UnparseableSchedule", f"unparseable schedule: {error}", "Warning")
            return None

    async def _start_if_due(self, cron_job: Obj, schedule: Schedule, status: Obj) -> None:
        spec, now = cron_job["spec"], self.clock.unix_time()
        deadline = spec.get("startingDeadlineSeconds", inf)
        time, count = due_between(schedule, max(_last_time(cron_job, status), now - deadline), now)
        if time is None:
            return
        if count > _MANY_MISSED:
            message = "too many missed start times. Set or decrease .spec.startingDeadlineSeconds or check clock skew"
            self.event(cron_job, "TooManyMissedTimes", message, "Warning")
        job = _job_for(cron_job, time)
        if time + deadline < now:
            missed = format_datetime(datetime.fromtimestamp(time, UTC))
            self.event(cron_job, "MissSchedule", f"Missed scheduled time to start a job: {missed}", "Warning")
        elif any(each.get("name") == job["metadata"]["name"] for each in status["active"]):
            return
        elif spec["concurrencyPolicy"] == "Forbid" and status["active"]:
            message = "Not starting job because prior execution is running and concurrency policy is Forbid"
            self.event(cron_job, "JobAlreadyActive", message)
        else:
            for each in status["active"] if spec["concurrencyPolicy"] == "Replace" else ():
                if running := await self._get_job(cron_job, each.get("name", "")):
                    await self._delete(cron_job, running, status)
            if created := await self._create(cron_job, job):
                status["active"] = [*status["active"], _reference_to(created)]
                status["lastScheduleTime"] = format_timestamp(int(time))

    def _wait_for_next(self, cron_job: Obj, schedule: Schedule, status: Obj) -> None:
        now, last = self.clock.unix_time(), _last_time(cron_job, status)
        latest, count = due_between(schedule, last, now)
        if (due := schedule.next_after(latest or (now if count else last))) < inf:
            self.enqueue(key_of(cron_job), due - now + _NEXT_SCHEDULE_DELTA, background=True)

    async def _create(self, cron_job: Obj, job: Obj) -> Obj | None:
        """Create a Job. Return None if someone else's Job has its name."""
        name = job["metadata"]["name"]
        (reply,) = await self.write(cron_job, requests.create(JOBS, job))
        if reply.code == 409:  # the status may have been lost after an earlier sync made the Job
            found = await self._get_job(cron_job, name)
            return found if found and self._jobs.is_child(found, cron_job) else None
        try:
            created: Obj = reply.result()
        except ApiError as error:
            self.event(cron_job, "FailedCreate", f"Error creating job: {error}", "Warning")
            raise
        self.event(cron_job, "SuccessfulCreate", f"Created job {name}")
        return created

    async def _delete(self, cron_job: Obj, job: Obj, status: Obj) -> None:
        if not is_deleted(job):
            await self.change(cron_job, requests.delete(JOBS, job))
            self.event(cron_job, "SuccessfulDelete", f"Deleted job {job['metadata']['name']}")
        _unlist(status, job["metadata"]["uid"])

    async def _get_job(self, cron_job: Obj, name: str) -> Obj | None:
        request = Request("get", JOBS, cron_job["metadata"]["namespace"], name)
        reply = await self.client_for(cron_job, request).send(request)
        job: Obj | None = reply.result() if name and reply.code != 404 else None
        return job


def _job_for(cron_job: Obj, time: float) -> Obj:
    """Return the Job of a scheduled time. Its name holds that time in minutes, so that it is made only once."""
    spec, about = cron_job["spec"], cron_job["metadata"]
    given = spec["jobTemplate"].get("metadata") or EMPTY
    stamp = datetime.fromtimestamp(time, parse_time_zone(spec.get("timeZone"))).isoformat().replace("+00:00", "Z")
    metadata = {
        "name": f"{about['name']}-{int(time // 60)}",
        "namespace": about["namespace"],
        "annotations": given.get("annotations", {}) | {SCHEDULED_TIMESTAMP: stamp},
        "ownerReferences": [controller_reference(cron_job)],
    }
    if given.get("labels"):
        metadata["labels"] = given["labels"]
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec["jobTemplate"]["spec"]}


def _last_time(cron_job: Obj, status: Obj) -> float:
    return parse_timestamp(status.get("lastScheduleTime") or cron_job["metadata"]["creationTimestamp"])


def _reference_to(job: Obj) -> Obj:
    about = {key: job["metadata"][key] for key in ("namespace", "name", "uid", "resourceVersion")}
    return {"apiVersion": "batch/v1", "kind": "Job", **about}


def _unlist(status: Obj, uid: str | None) -> None:
    status["active"] = [each for each in status["active"] if each.get("uid") != uid]


def _start_order(job: Obj) -> tuple[bool, str, str]:
    started = job["status"].get("startTime", "")
    return not started, started, job["metadata"]["name"]
