"""Each workload's jobs: how long they waited, and how many never started."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from typing import Any, TypedDict

import numpy as np
from cachetools import FIFOCache

from apiserver.model.change import Change
from apiserver.model.core.pod import DUE, JOB, PREFILL, SUSPENDED, WORKLOAD, Pod
from apiserver.model.core.shape import DEFAULT_SCHEDULER
from apiserver.model.kinds import DAEMON_SETS, DEPLOYMENTS, JOBS, REPLICA_SETS, REPLICATION_CONTROLLERS, STATEFUL_SETS
from apiserver.model.objects import EMPTY, Labels, Obj, controller_of
from apiserver.model.samples import Abandoned, Refused, Sample, Struck, Turn, Unsubmitted
from emulator.measure.figure import Figure, FigureTable, Headline, time_summary
from emulator.measure.meter import Meter, PodLife, Shared, rounded, was_removed_on_purpose
from emulator.measure.meters.job_life import CustomJob, JobLife, JobTimes, WorkloadTally, bounded_slowdown
from emulator.measure.meters.job_rows import job_row, unstored_job_row
from emulator.measure.meters.job_sizes import ServiceSizes
from emulator.measure.output.spool import packed, spooled_table
from emulator.measure.statistics.censored import summarize
from emulator.measure.styles import seconds
from emulator.saving.csv_text import csv_rows
from emulator.spec.figures import Workload
from emulator.spec.plan import Plan

NO_WORKLOAD = "other"  # for jobs from manifests or the API

_MAX_LATE = 10_000
_CURVE_POINTS = 400
_HEADER = ("workload", "jobs", "never started", "abandoned", "mean wait", "mean to start", "longest")
_ENDS = {"Complete": True, "Failed": False}  # the conditions that end a Job, with whether each is a success


def _rows(result: Mapping[str, Any]) -> Iterator[list[str]]:
    times = (("wait", "mean"), ("toStart", "mean"), ("toStart", "max"))
    for name, workload in result["workloads"].items():
        counts = (f"{workload[key]:,}" for key in ("jobs", "neverStarted", "abandoned"))
        yield [name, *counts, *(str(Headline.of(workload[time], statistic)) for time, statistic in times)]


class JobFigures(TypedDict):
    """The result's fields that come from JobMeter."""

    workloads: dict[str, Workload]


class JobMeter(Meter):
    """Gives `workloads`, jobs.csv and starts.csv."""

    position = 90
    shows = (
        Figure("workloads.*.toStart.p50", "time to start, median", seconds, position=30),
        Figure("workloads.*.toStart.p99", "time to start, p99", seconds, position=30),
        Figure("workloads.*.neverStarted", "jobs never started", position=30),
        *time_summary("workloads.*.wait"),
        *time_summary("workloads.*.toStart"),
        *time_summary("workloads.*.toFinish"),
    )
    tables = (FigureTable("", _HEADER, _rows, position=10),)
    has_charted_files = True
    watches = (JOBS, DEPLOYMENTS, REPLICA_SETS, REPLICATION_CONTROLLERS, DAEMON_SETS, STATEFUL_SETS)
    samples = (Turn, Abandoned, Refused, Unsubmitted, Struck)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._jobs: dict[str, JobLife] = {}
        self.waiting: set[JobLife] = set()  # the jobs that have yet to start, and still may
        self._owners: dict[str, int] = {}  # by job: the number of objects that may yet make pods for the job
        self._sizes = ServiceSizes(self._jobs)
        self._of_pod: dict[str, JobLife] = {}
        self._tallies: dict[str, WorkloadTally] = defaultdict(WorkloadTally)
        self._suspended: set[str] = set()  # the UIDs of suspended pods
        # Jobs that ended before the sample of their first attempt came.
        self._late: FIFOCache[str, JobLife] = FIFOCache(_MAX_LATE)
        # Jobs by the UID of a deleted owner, whose last sync may still make pods.
        self._ownerless: FIFOCache[str, JobLife] = FIFOCache(_MAX_LATE)
        self._had_ownerless = False  # spares most runs a look into the cache for every pod
        self._unsubmitted: dict[str, dict[str, float]] = defaultdict(dict)  # by workload and job: the due time
        self._had_fault = False
        self._rows = spooled_table("jobs") if plan.files else None

    @property
    def has_measured_job_waiting(self) -> bool:
        return any(job.tally for job in self.waiting) or any(self._unsubmitted.values())

    def ended_with_its_service(self, pod: Pod) -> bool:
        """Return whether the pod ended because a workload's Deployment was deleted, which is how such a job completes.

        A Deployment without a duration never completes: deleting it kills its pods.
        """
        return pod.phase == "Succeeded" and self._of_pod[pod.uid].is_service and pod.job not in self._owners

    def is_measured(self, pod: Pod, now: float) -> bool:
        if (job := self._jobs.get(pod.job)) and not job.predates_run:
            return job.tally is not None
        return PREFILL not in pod.labels and self.plan.measures(_submitted(pod.annotations, now))

    def changed(self, change: Change, custom: CustomJob | None = None) -> None:
        """Follow an object that makes pods. `custom` describes it if it is of an add-on's kind."""
        is_job, verdict = change.resource == JOBS or custom is not None, None
        if not is_job:
            self._sizes.changed(change)
        elif change.type == "MODIFIED":
            verdict = custom.succeeded if custom else _verdict_of(change.object)
        if change.type == "MODIFIED" and verdict is None:
            return
        metadata, spec = change.object["metadata"], change.object["spec"]
        template = custom.template if custom else spec["template"]
        of_pods = template.get("metadata") or EMPTY
        tags = (of_pods.get("labels") or {}) | (of_pods.get("annotations") or {})
        key = f"{metadata['namespace']}/{tags.get(JOB) or metadata['name']}"
        if JOB in tags and change.resource == JOBS and _is_part_of(change.object, tags[JOB]):
            return
        if verdict is not None:
            if (job := self._jobs.get(key)) and not job.has_ended:
                job.object_ended(metadata["uid"], verdict, change.time)
                self._note_if_waiting(job)
            return
        if change.type == "DELETED":
            if change.resource != JOBS and (job := self._jobs.get(key)):
                self._ownerless[metadata["uid"]] = job
                self._had_ownerless = True
            if (others := self._owners.pop(key, 1) - 1) > 0:
                self._owners[key] = others
            elif job := self._jobs.get(key):
                self._close_if_over(key, job, change.time)
            return
        self._owners[key] = self._owners.get(key, 0) + 1
        # Any other object's job begins with its first pod, as the object may never have a pod.
        if is_job or (change.resource == DEPLOYMENTS and JOB in tags):
            submitted = _submitted(metadata.get("annotations") or EMPTY, change.time)
            has_ended = (custom.succeeded if custom else _verdict_of(change.object)) is not None  # as in a dump
            measured = self.plan.measures(submitted) and not has_ended
            scheduler = spec.get("schedulerName") or (template.get("spec") or EMPTY).get("schedulerName")
            job = self._open(key, tags.get(WORKLOAD), submitted, measured, scheduler or DEFAULT_SCHEDULER)
            if has_ended:
                job.has_ended = True
                job.has_succeeded = custom.succeeded if custom else _verdict_of(change.object)
                self._note_if_waiting(job)
            job.template = template if change.resource == JOBS and not (job.objects or job.seen) else None
            job.tasks = spec.get("completions") or spec.get("parallelism") or 1
            job.objects, job.is_service = job.objects + is_job, not is_job
            job.completions += spec.get("completions") or 0
            if custom:
                job.completions += custom.pods
                job.may_restart, job.pods_may_outlive = custom.may_restart, custom.pods_may_outlive
                job.starts_with = custom.starts_with

    def created(self, life: PodLife, now: float) -> None:
        pod = life.pod
        if self._had_ownerless and pod.owner and pod.owner["uid"] in self._ownerless:
            self._jobs.setdefault(pod.job, self._ownerless[pod.owner["uid"]])
        if (job := self._jobs.get(pod.job)) is None:
            submitted = _submitted(pod.annotations, now)
            job = self._open(pod.job, pod.labels.get(WORKLOAD), submitted, life.measured, pod.shape.scheduler)
            self._sizes.apply(pod.job, job, now)
            job.template = pod.raw if pod.owner is None and pod.job_size == 1 else None
        if life.predates_run and not job.predates_run:
            job.leave_out()
            self._tallies.setdefault(pod.labels.get(WORKLOAD) or NO_WORKLOAD, WorkloadTally())
        self._of_pod[pod.uid] = job
        job.pod_created()
        if job not in self.waiting:
            self._note_if_waiting(job)

    def bound(self, life: PodLife, now: float) -> None:
        self._of_pod[life.pod.uid].pod_bound(life)

    def started(self, life: PodLife, now: float) -> None:
        (job := self._of_pod[life.pod.uid]).pod_started(life, now)
        if job.started is not None:
            self.waiting.discard(job)
        if SUSPENDED in life.pod.annotations:
            self.altered(life, now)

    def altered(self, life: PodLife, now: float) -> None:
        uid, is_suspended = life.pod.uid, SUSPENDED in life.pod.annotations
        if life.started is not None and is_suspended != (uid in self._suspended):
            self._suspended ^= {uid}
            self._of_pod[uid].step_active(-1 if is_suspended else 1, now)

    def ended(self, life: PodLife, now: float) -> None:
        pod, job = life.pod, self._of_pod.pop(life.pod.uid)
        if pod.uid in self._suspended:
            self._suspended.remove(pod.uid)
        elif life.started is not None:
            job.step_active(-1, now)
        job.pod_ended(life, now)
        if not job.unfinished and job.seen >= pod.job_size:
            if pod.owner is None and pod.job not in self._owners:  # nothing will replace its pods
                job.end(now, succeeded=None if was_removed_on_purpose(pod) else False)
            self._close_if_over(pod.job, job, now)
        if job in self.waiting:
            self._note_if_waiting(job)

    def sampled(self, sample: Sample) -> None:
        if isinstance(sample, Turn):
            for key in sample.jobs:
                job = self._jobs.get(key) or self._late.pop(key, None)
                if job and job.first_attempt is None:
                    job.first_attempt, job.awaits_attempt = sample.start, False
                    if job.tally:
                        job.tally.ended.wait.append(max(0.0, sample.start - job.submitted))
        elif isinstance(sample, Abandoned) and (job := self._jobs.get(sample.job)):
            if job.tally and not job.abandoned:  # unsharded replicas each give the job up
                job.tally.counts["abandoned"] += 1
            job.abandoned = True
            self._note_if_waiting(job)
        elif isinstance(sample, Refused) and sample.job not in self._jobs:
            self._refused(sample)
        elif isinstance(sample, Unsubmitted) and sample.job not in self._jobs and self.plan.measures(sample.time):
            self._unsubmitted[sample.workload][sample.job] = sample.time
        elif isinstance(sample, Struck):
            self._had_fault = True

    def notes(self, end: float) -> list[str]:
        return [
            f"The API server refused {refused:,} of the jobs of {name}. The FailedCreate events say why."
            for name, tally in self._tallies.items()
            if (refused := tally.counts["refused"])
        ]

    def figures(self, end: float) -> JobFigures:
        names = dict.fromkeys([*self.plan.workloads, *sorted(self._tallies)])
        censored = {self._tallies[name]: self._censored(name, end) for name in names}
        for job in self._jobs.values():
            if job.tally and not job.has_ended:
                job.add_times_so_far(censored[job.tally], end, run_may_stretch=self._had_fault)
        outgrown = self._sizes.outgrown()
        for job, since in outgrown.items():
            if job.tally:
                censored[job.tally].to_start.append(max(0.0, end - since))
        summaries = {
            name: _summary(tally, _starts(tally, outgrown), censored[tally], len(self._unsubmitted[name]))
            for name, tally in ((name, self._tallies[name]) for name in names)
        }
        return {"workloads": summaries}

    def files(self, end: float) -> dict[str, bytes]:
        assert self._rows
        outgrown = self._sizes.outgrown()
        rows = [job_row(key, job, job in outgrown) for key, job in self._jobs.items() if not job.is_written]
        for workload, jobs in self._unsubmitted.items():
            rows += (unstored_job_row(key, workload, due, True, "Unsubmitted") for key, due in jobs.items())
        return {"jobs.csv": self._rows.contents(rows)} | self.charted_files(end)

    def charted_files(self, end: float) -> dict[str, bytes]:
        """Return starts.csv: the share of all a workload's jobs that had started within so many seconds."""
        rows: list[tuple[object, ...]] = [("workload", "seconds", "share")]
        outgrown = self._sizes.outgrown()
        for name, tally in self._tallies.items():
            times = np.sort(_starts(tally, outgrown))
            jobs = tally.counts["jobs"] + len(self._unsubmitted[name])
            steps = np.linspace(0, len(times) - 1, min(len(times), _CURVE_POINTS))
            for index in np.unique(steps.round().astype(int)).tolist():
                rows.append((name, rounded(float(times[index])), rounded((index + 1) / jobs)))
        return {"starts.csv": packed(csv_rows(rows))}

    def _refused(self, job: Refused) -> None:
        if is_measured := self.plan.measures(job.time):
            self._tallies[job.workload].counts.update(("jobs", "refused"))
            self._unsubmitted[job.workload].pop(job.job, None)
            self._tallies[job.workload].refused_since.append(job.time)
        if self._rows:
            self._rows.add(unstored_job_row(job.job, job.workload, job.time, is_measured, "Refused"))

    def _note_if_waiting(self, job: JobLife) -> None:
        if job.waits:
            self.waiting.add(job)
        else:
            self.waiting.discard(job)

    def _censored(self, workload: str, end: float) -> JobTimes:
        """Return the censored times of jobs that are no longer followed. A job that cannot start waits until `end`."""
        tally = self._tallies[workload]
        times = deepcopy(tally.cut_short)
        unseen = [max(0.0, end - since) for since in (*tally.refused_since, *self._unsubmitted[workload].values())]
        ages = [*unseen, *(max(0.0, end - since) for since, _ in tally.lost)]
        times.wait.extend(unseen if self.plan.replicas else ())
        times.to_start.extend(ages)
        times.to_finish.extend(ages)
        times.slowdown.extend([1.0] * len(unseen))
        times.slowdown.extend(bounded_slowdown(end - since, longest) for since, longest in tally.lost)
        return times

    def _open(self, key: str, workload: str | None, now: float, measured: bool, scheduler: str) -> JobLife:
        job = self._jobs.get(key)
        if job is None:
            if unsubmitted := self._unsubmitted.get(workload or NO_WORKLOAD):
                unsubmitted.pop(key, None)
            tally = self._tallies[workload or NO_WORKLOAD] if measured else None
            job = self._jobs[key] = JobLife(tally, now, workload or "", scheduler)
            self.waiting.add(job)
            job.awaits_attempt = bool(self.plan.replicas) and scheduler not in self.plan.outsiders
            if job.tally:
                job.tally.counts["jobs"] += 1
        return job

    def _close_if_over(self, key: str, job: JobLife, now: float) -> None:
        if key in self._owners or job.unfinished or self._jobs.get(key) is not job:
            return
        job.end(now, succeeded=True if job.is_service and job.started is not None else None)
        del self._jobs[key]
        self.waiting.discard(job)
        if self._rows and not job.is_written:
            self._rows.add(job_row(key, job))
            job.is_written = True
        if job.first_attempt is None and not job.awaits_attempt:
            self._late[key] = job


def _submitted(annotations: Labels, stored: float) -> float:
    """Return a job's submission time. A job that a fault kept from the API server counts from when it was due."""
    due = annotations.get(DUE, "")
    return min(stored, float(due)) if due.replace(".", "", 1).isdecimal() else stored


def _is_part_of(job: Obj, name: str) -> bool:
    """Return whether a Job belongs to an add-on's job of this name, which then speaks for it."""
    owner = controller_of(job)
    return owner is not None and owner["name"] == name and owner["kind"] != "CronJob"


def _verdict_of(job: Obj) -> bool | None:
    """Return whether a Job has succeeded, or None if the Job has not ended."""
    for condition in (job.get("status") or EMPTY).get("conditions") or ():
        if condition.get("type") in _ENDS and condition.get("status") == "True":
            return _ENDS[condition["type"]]
    return None


def _starts(tally: WorkloadTally, outgrown: Iterable[JobLife]) -> "array[float]":
    """Return the times to start of a workload's jobs, less those of the services that have outgrown their start."""
    times = tally.ended.to_start[:]
    for job in outgrown:
        if job.tally is tally and job.started is not None:
            times.remove(job.started - job.submitted)
    return times


def _summary(tally: WorkloadTally, starts: "array[float]", censored: JobTimes, unsubmitted: int) -> Workload:
    counts, ended = tally.counts, tally.ended
    return {
        "jobs": counts["jobs"] + unsubmitted,
        "scheduled": counts["scheduled"],
        "abandoned": counts["abandoned"],
        "failed": counts["failed"],
        "neverStarted": counts["jobs"] + unsubmitted - len(starts),
        "wait": summarize(ended.wait, censored.wait),
        "toStart": summarize(starts, censored.to_start),
        "toFinish": summarize(ended.to_finish, censored.to_finish),
        "boundedSlowdown": summarize(ended.slowdown, censored.slowdown),
    }
