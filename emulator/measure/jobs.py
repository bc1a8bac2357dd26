"""Each workload's jobs: how long they waited, and how many never started."""

from array import array
from collections import defaultdict

import numpy as np

from apiserver.model.add_ons.volcano import VOLCANO_JOBS
from apiserver.model.change import Change
from apiserver.model.kinds import DAEMON_SETS, DEPLOYMENTS, JOBS, REPLICA_SETS, STATEFUL_SETS
from apiserver.model.objects import EMPTY, Labels, Obj
from apiserver.model.pod import DUE, JOB, PREFILL, SUSPENDED, WORKLOAD, Pod
from apiserver.model.samples import Abandoned, Refused, Sample, Turn
from emulator.measure.job_life import JobLife, WorkloadTally
from emulator.measure.meter import Meter, PodLife, rounded
from emulator.measure.plan import Plan
from emulator.measure.spool import csv_rows, packed

NO_WORKLOAD = "other"  # for jobs from manifests or the API

_MAX_LATE = 10_000
_CURVE_POINTS = 400
# Conditions and phases that end a Job, with whether each is a success.
_ENDS = {"Complete": True, "Completed": True, "Failed": False, "Terminated": False, "Aborted": False}


class JobMeter(Meter):
    watches = (JOBS, VOLCANO_JOBS, DEPLOYMENTS, REPLICA_SETS, DAEMON_SETS, STATEFUL_SETS)
    samples = (Turn, Abandoned, Refused)

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._jobs: dict[str, JobLife] = {}
        self._owners: dict[str, int] = {}  # objects that may yet make pods for a job
        self._of_pod: dict[str, JobLife] = {}
        self._tallies: dict[str, WorkloadTally] = defaultdict(WorkloadTally)
        self._suspended: set[str] = set()  # pods
        self._late: dict[str, JobLife] = {}  # over before the sample of their first attempt came

    def is_measured(self, pod: Pod, now: float) -> bool:
        if job := self._jobs.get(pod.job):
            return job.tally is not None
        return PREFILL not in pod.labels and _submitted(pod.annotations, now) >= self.plan.warmup

    def changed(self, change: Change) -> None:
        is_job = change.resource in (JOBS, VOLCANO_JOBS)
        verdict = _verdict_of(change.object) if is_job and change.type == "MODIFIED" else None
        if change.type == "MODIFIED" and verdict is None:
            return
        metadata, spec = change.object["metadata"], change.object["spec"]
        template = (spec["tasks"][0] if change.resource == VOLCANO_JOBS else spec)["template"].get("metadata") or EMPTY
        tags = (template.get("labels") or {}) | (template.get("annotations") or {})
        key = f"{metadata['namespace']}/{tags.get(JOB) or metadata['name']}"
        if verdict is not None:
            if (job := self._jobs.get(key)) and not job.has_ended:
                job.object_ended(metadata["uid"], verdict)
            return
        if change.type == "DELETED":
            if (others := self._owners.pop(key, 1) - 1) > 0:
                self._owners[key] = others
            elif job := self._jobs.get(key):
                self._close_if_over(key, job)
            return
        self._owners[key] = self._owners.get(key, 0) + 1
        # Any other object's job begins with its first pod, as it may never have one.
        if is_job or (change.resource == DEPLOYMENTS and JOB in tags):
            submitted = _submitted(metadata.get("annotations") or EMPTY, change.time)
            job = self._open(key, tags.get(WORKLOAD), submitted, submitted >= self.plan.warmup)
            job.objects, job.is_service = job.objects + is_job, not is_job
            job.completions += spec.get("completions") or 0
            if change.resource == VOLCANO_JOBS:
                job.completions += sum(task.get("replicas", 0) for task in spec["tasks"])
                job.may_restart = any(each.get("policies") for each in (spec, *spec["tasks"]))

    def created(self, life: PodLife, now: float) -> None:
        pod = life.pod
        job = self._of_pod[pod.uid] = self._jobs.get(pod.job) or self._open(
            pod.job, pod.labels.get(WORKLOAD), _submitted(pod.annotations, now), life.measured
        )
        job.seen += 1
        job.unfinished += 1

    def bound(self, life: PodLife, now: float) -> None:
        self._of_pod[life.pod.uid].pod_bound(life)

    def started(self, life: PodLife, now: float) -> None:
        self._of_pod[life.pod.uid].pod_started(life, now)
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
                job.end(succeeded=False)
            self._close_if_over(pod.job, job)

    def sampled(self, sample: Sample) -> None:
        if isinstance(sample, Turn):
            for key in sample.jobs:
                job = self._jobs.get(key) or self._late.pop(key, None)
                if job and job.tally and not job.attempted:
                    job.attempted = True
                    job.tally.wait.append(max(0.0, sample.start - job.submitted))
        elif isinstance(sample, Abandoned) and (job := self._jobs.get(sample.job)) and job.tally:
            job.tally.counts["abandoned"] += not job.abandoned  # unsharded replicas each give it up
            job.abandoned = True
        elif isinstance(sample, Refused) and sample.job not in self._jobs and sample.time >= self.plan.warmup:
            self._tallies[sample.workload].counts.update(("jobs", "refused"))

    def notes(self, end: float) -> list[str]:
        return [
            f"The API server refused {refused:,} of the jobs of {name}. The FailedCreate events say why."
            for name, tally in self._tallies.items()
            if (refused := tally.counts["refused"])
        ]

    def figures(self, end: float) -> Obj:
        names = dict.fromkeys([*self.plan.workloads, *sorted(self._tallies)])
        return {"workloads": {name: _summary(self._tallies[name]) for name in names}}

    def files(self, end: float) -> dict[str, bytes]:
        """starts.csv: the share of all a workload's jobs that had started within so many seconds."""
        rows: list[tuple[object, ...]] = [("workload", "seconds", "share")]
        for name, tally in self._tallies.items():
            times = np.sort(tally.to_start)
            steps = np.linspace(0, len(times) - 1, min(len(times), _CURVE_POINTS))
            for index in np.unique(steps.round().astype(int)).tolist():
                rows.append((name, rounded(float(times[index])), rounded((index + 1) / tally.counts["jobs"])))
        return {"starts.csv": packed(csv_rows(rows))}

    def _open(self, key: str, workload: str | None, now: float, measured: bool) -> JobLife:
        job = self._jobs.get(key)
        if job is None:
            job = self._jobs[key] = JobLife(self._tallies[workload or NO_WORKLOAD] if measured else None, now)
            if job.tally:
                job.tally.counts["jobs"] += 1
        return job

    def _close_if_over(self, key: str, job: JobLife) -> None:
        if key in self._owners or job.unfinished or self._jobs.get(key) is not job:
            return
        job.end(succeeded=True if job.is_service and job.started is not None else None)
        del self._jobs[key]
        if not job.attempted:
            self._late[key] = job
            if len(self._late) > _MAX_LATE:
                del self._late[next(iter(self._late))]


def _submitted(annotations: Labels, stored: float) -> float:
    """A job that a fault has kept from the API server has been waiting since it was due."""
    due = annotations.get(DUE, "")
    return min(stored, float(due)) if due.replace(".", "", 1).isdecimal() else stored


def _verdict_of(job: Obj) -> bool | None:
    """Whether a Job, Kubernetes' or Volcano's, has succeeded. None until it ends."""
    status = job.get("status") or EMPTY
    if "state" in status:
        return _ENDS.get((status["state"] or EMPTY).get("phase", ""))
    for condition in status.get("conditions") or ():
        if condition.get("type") in _ENDS and condition.get("status") == "True":
            return _ENDS[condition["type"]]
    return None


def _summary(tally: WorkloadTally) -> Obj:
    return {
        **{name: tally.counts[name] for name in ("jobs", "scheduled", "abandoned", "failed")},
        "neverStarted": tally.counts["jobs"] - len(tally.to_start),
        "wait": spread(tally.wait),
        "toStart": spread(tally.to_start),
        "toFinish": spread(tally.to_finish),
        "boundedSlowdown": spread(tally.slowdown),
    }


def spread(values: "array[float]") -> Obj:
    names = ("mean", "p50", "p90", "p99", "max")
    if not values:
        return dict.fromkeys(names)
    column = np.array(values)
    found = (column.mean(), *np.percentile(column, (50, 90, 99, 100)))
    return {name: rounded(float(value)) for name, value in zip(names, found, strict=True)}
