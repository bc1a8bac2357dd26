"""The rows that some stories need, read in one pass over each table. Memory follows those rows, and not the run."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from emulator.measure.meters.conflicts import KINDS as CONFLICT_KINDS
from emulator.spec.result import Result
from emulator.stories.rows import (
    AttemptRow,
    ConflictRow,
    JobRow,
    NoticeRow,
    PodRow,
    WaitRow,
    has_table,
    read_rows,
)
from emulator.stories.story import Subject

# An object of these kinds may share its name with a job, and makes no pods.
NO_OWNERS = (
    *("HorizontalPodAutoscaler", "VerticalPodAutoscaler", "ScaledObject", "PodDisruptionBudget"),
    *("Service", "Endpoints", "Ingress", "PersistentVolumeClaim", "Lease"),
)


class Records:
    """The rows about some pods, jobs and nodes, indexed. Each list is in the order of its times."""

    def __init__(self, result: Result, subjects: Collection[Subject]) -> None:
        self.end: float = result["simulatedSeconds"]
        self.faults: list[Mapping[str, Any]] = list(result.get("faults") or ())
        self.schedulers: list[str] = list(result.get("schedulers") or ())
        self.has_waits, self.has_attempts = has_table(result, WaitRow), has_table(result, AttemptRow)
        self.knows_all_nodes = self.has_waits and has_table(result, NoticeRow)
        self.pods = defaultdict[Subject, list[PodRow]](list)  # those with a name, of a job, or on a node
        self.replacements = defaultdict[str, list[PodRow]](list)  # by the key of the pod that they replace
        self.jobs = defaultdict[str, list[JobRow]](list)
        self.waits = defaultdict[str, list[WaitRow]](list)  # by the pod's UID, and by the job's key
        self.attempts = defaultdict[Subject, list[AttemptRow]](list)  # by pod, and by job
        self.job_attempts = defaultdict[str, list[AttemptRow]](list)  # those on a job as a whole
        self.conflicts = defaultdict[Subject, list[ConflictRow]](list)  # by pod, and by node
        self.notices = defaultdict[Subject, list[NoticeRow]](list)  # an owner's are under the kind `job`
        self.mentions = defaultdict[str, list[NoticeRow]](list)  # by the `other` pod
        self.refused_pods = defaultdict[str, list[NoticeRow]](list)  # by job: its bare pods that were never stored
        pods, jobs, nodes = ({s.name for s in subjects if s.kind == kind} for kind in ("pod", "job", "node"))
        found = self._read_pods(result, pods, jobs, nodes)
        told = [pod for pod in found if pod.key in pods or pod.job_key in jobs]
        self._read_waits(result, told, jobs)
        self._read_attempts(result, told, jobs)
        for conflict in self._read_conflicts(result, {pod.key for pod in told}, nodes):
            self._add_conflict(conflict)
        self._read_notices(result, found, jobs, nodes)

    def _read_pods(self, result: Result, pods: set[str], jobs: set[str], nodes: set[str]) -> list[PodRow]:
        def is_wanted(namespace: str, name: str, job: str, node: str, replaces: str) -> bool:
            return f"{namespace}/{name}" in pods or node in nodes or replaces in pods or f"{namespace}/{job}" in jobs

        rows = read_rows(result, PodRow, ("namespace", "name", "job", "node", "replaces"), is_wanted)
        found = sorted(rows, key=lambda pod: pod.created)
        for pod in found:
            for subject in (Subject("pod", pod.key), Subject("job", pod.job_key), Subject("node", pod.node)):
                self.pods[subject].append(pod)
            if pod.replaces:
                self.replacements[pod.replaces].append(pod)
        return found

    def _read_waits(self, result: Result, told: list[PodRow], jobs: set[str]) -> None:
        uids = {pod.uid for pod in told} - {""}
        rows = (
            read_rows(result, WaitRow, ("uid", "job"), lambda uid, job: uid in uids or job in jobs)
            if uids or jobs
            else ()
        )
        for wait in sorted(rows, key=lambda each: each.start):
            self.waits[wait.uid].append(wait)
            self.waits[wait.job].append(wait)
        for job in read_rows(result, JobRow, ("namespace", "name"), lambda *key: "/".join(key) in jobs) if jobs else ():
            self.jobs[f"{job.namespace}/{job.name}"].append(job)

    def _read_attempts(self, result: Result, told: list[PodRow], jobs: set[str]) -> None:
        pods, jobs = {pod.key for pod in told}, jobs | {pod.job_key for pod in told}

        def is_wanted(pod: str, job: str, node: str) -> bool:
            return pod in pods or (not node and job in jobs)

        rows = read_rows(result, AttemptRow, ("pod", "job", "node"), is_wanted) if jobs else ()
        for attempt in sorted(rows, key=lambda each: each.start):
            self.attempts[Subject("job", attempt.job)].append(attempt)
            if attempt.pod:
                self.attempts[Subject("pod", attempt.pod)].append(attempt)
            else:
                self.job_attempts[attempt.job].append(attempt)

    def _read_conflicts(self, result: Result, pods: set[str], nodes: set[str]) -> list[ConflictRow]:
        return list(read_rows(result, ConflictRow, ("pod", "node"), lambda pod, node: pod in pods or node in nodes))

    def _add_conflict(self, conflict: ConflictRow) -> None:
        self.conflicts[Subject("pod", conflict.pod)].append(conflict)
        self.conflicts[Subject("node", conflict.node)].append(conflict)

    def _read_notices(self, result: Result, found: list[PodRow], jobs: set[str], nodes: set[str]) -> None:
        pods = {pod.key for pod in found}
        names = pods | jobs | nodes
        names |= {name for pod in found for name in (pod.job_key, pod.owner_key, pod.grandparent_key, pod.node)}

        def is_wanted(name: str, other: str, reason: str) -> bool:
            return name in names or other in pods or (reason == "FailedCreate" and name.rpartition("-")[0] in jobs)

        rows = read_rows(result, NoticeRow, ("name", "other", "reason"), is_wanted)
        for notice in sorted(rows, key=lambda each: each.time):
            if notice.reason in CONFLICT_KINDS:
                self._add_conflict(
                    ConflictRow(notice.time, notice.reason, notice.name, "", "", notice.by, notice.other)
                )
            elif notice.is_of_a_refused_pod:
                # A workload's bare pod has its job's name, followed by an index if the job has several.
                self.refused_pods[notice.name if notice.name in jobs else notice.name.rpartition("-")[0]].append(notice)
            elif notice.kind == "Pod":
                self.notices[Subject("pod", notice.name)].append(notice)
                self.mentions[notice.other].append(notice)
            elif notice.kind not in NO_OWNERS:
                self.notices[Subject("node" if notice.kind == "Node" else "job", notice.name)].append(notice)
