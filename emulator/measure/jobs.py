"""Each workload's jobs: how long they waited, and how many never started."""

from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from apiserver.model.change import Change
from apiserver.model.kinds import JOBS
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.pod import JOB, PREFILL, WORKLOAD, Pod
from apiserver.model.samples import Abandoned, Sample, Turn
from emulator.measure.meter import Meter, PodLife, rounded
from emulator.measure.plan import Plan

NO_WORKLOAD = "other"  # for jobs from manifests or the API
SLOWDOWN_BOUND_SECONDS = 10.0

_MAX_LATE = 10_000


@dataclass(slots=True)
class _Tally:
    counts: Counter[str] = field(default_factory=Counter)
    wait: "array[float]" = field(default_factory=lambda: array("d"))
    to_start: "array[float]" = field(default_factory=lambda: array("d"))
    slowdown: "array[float]" = field(default_factory=lambda: array("d"))


@dataclass(slots=True)
class _Job:
    tally: _Tally | None  # None: left out of the figures
    submitted: float
    owners: int = 0  # Job objects
    seen: int = 0  # pods, as are the next three
    unfinished: int = 0
    placed: int = 0  # these two leave out pods that have failed
    running: int = 0
    attempted: bool = False
    scheduled: bool = False
    started: float | None = None
    timed: bool = False  # its slowdown is counted


class JobMeter(Meter):
    watches = (JOBS,)
    samples = (Turn, Abandoned)

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._jobs: dict[str, _Job] = {}
        self._of_pod: dict[str, _Job] = {}
        self._tallies: dict[str, _Tally] = defaultdict(_Tally)
        self._late: dict[str, _Job] = {}  # over before the sample of their first attempt came

    def is_measured(self, pod: Pod, now: float) -> bool:
        job = self._jobs.get(pod.job)
        return job.tally is not None if job else PREFILL not in pod.labels and now >= self.plan.warmup

    def changed(self, change: Change) -> None:
        if change.type == "MODIFIED":
            return
        metadata = change.object["metadata"]
        template = change.object["spec"]["template"].get("metadata") or EMPTY
        tags = (template.get("labels") or {}) | (template.get("annotations") or {})
        key = f"{metadata['namespace']}/{tags.get(JOB) or metadata['name']}"
        if change.type == "ADDED":
            self._open(key, tags.get(WORKLOAD), change.time, change.time >= self.plan.warmup).owners += 1
        elif job := self._jobs.get(key):
            job.owners -= 1
            self._close_if_over(key, job)

    def created(self, life: PodLife, now: float) -> None:
        pod = life.pod
        job = self._of_pod[pod.uid] = self._open(pod.job, pod.labels.get(WORKLOAD), now, life.measured)
        job.seen += 1
        job.unfinished += 1

    def bound(self, life: PodLife, now: float) -> None:
        job = self._of_pod[life.pod.uid]
        job.placed += 1
        if job.placed >= life.pod.job_size:
            _set_scheduled(job, True)

    def started(self, life: PodLife, now: float) -> None:
        job = self._of_pod[life.pod.uid]
        job.running += 1
        if job.started is None and job.running >= life.pod.job_size:
            job.started = now
            if job.tally:
                job.tally.to_start.append(now - job.submitted)

    def ended(self, life: PodLife, now: float) -> None:
        pod, job = life.pod, self._of_pod.pop(life.pod.uid)
        job.unfinished -= 1
        if pod.phase != "Succeeded":
            job.placed -= life.bound is not None
            job.running -= life.started is not None
            if job.started is None and job.placed < pod.job_size:
                _set_scheduled(job, False)
        if job.unfinished:
            return
        if job.tally and job.started is not None and not job.timed:
            job.timed = True
            job.tally.slowdown.append(max(1.0, (now - job.submitted) / max(now - job.started, SLOWDOWN_BOUND_SECONDS)))
        if job.seen >= pod.job_size:
            self._close_if_over(pod.job, job)

    def sampled(self, sample: Sample) -> None:
        if isinstance(sample, Turn):
            for key in sample.jobs:
                job = self._jobs.get(key) or self._late.pop(key, None)
                if job and job.tally and not job.attempted:
                    job.attempted = True
                    job.tally.wait.append(max(0.0, sample.start - job.submitted))
        elif isinstance(sample, Abandoned) and (job := self._jobs.get(sample.job)) and job.tally:
            job.tally.counts["abandoned"] += 1

    def figures(self, end: float) -> Obj:
        names = dict.fromkeys([*self.plan.workloads, *sorted(self._tallies)])
        return {"workloads": {name: _summary(self._tallies[name]) for name in names}}

    def _open(self, key: str, workload: str | None, now: float, measured: bool) -> _Job:
        job = self._jobs.get(key)
        if job is None:
            job = self._jobs[key] = _Job(self._tallies[workload or NO_WORKLOAD] if measured else None, now)
            if job.tally:
                job.tally.counts["jobs"] += 1
        return job

    def _close_if_over(self, key: str, job: _Job) -> None:
        if job.owners or job.unfinished or self._jobs.get(key) is not job:
            return
        del self._jobs[key]
        if not job.attempted:
            self._late[key] = job
            if len(self._late) > _MAX_LATE:
                del self._late[next(iter(self._late))]


def _set_scheduled(job: _Job, scheduled: bool) -> None:
    if job.tally:
        job.tally.counts["scheduled"] += scheduled - job.scheduled
    job.scheduled = scheduled


def _summary(tally: _Tally) -> Obj:
    return {
        **{name: tally.counts[name] for name in ("jobs", "scheduled", "abandoned")},
        "neverStarted": tally.counts["jobs"] - len(tally.to_start),
        "wait": _spread(tally.wait),
        "toStart": _spread(tally.to_start),
        "boundedSlowdown": _spread(tally.slowdown),
    }


def _spread(values: "array[float]") -> Obj:
    names = ("mean", "p50", "p90", "p99", "max")
    if not values:
        return dict.fromkeys(names)
    column = np.array(values)
    found = (column.mean(), *np.percentile(column, (50, 90, 99, 100)))
    return {name: rounded(float(value)) for name, value in zip(names, found, strict=True)}
