"""The writes at the end of a session: PodGroups, queue statuses, the reasons why pods wait, and evictions."""

import re

from apiserver.client.clocks.clock import Clock
from apiserver.model import requests
from apiserver.model.apis.gangs import VOLCANO_ANNOTATION
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS, VOLCANO_KINDS, VOLCANO_QUEUES
from apiserver.model.kinds import PODS
from apiserver.model.objects import Obj, conditions_with, controller_of
from apiserver.model.requests import Request
from apiserver.model.values.quantity import Resources, add_resources, format_resources
from schedulers.engines.kube import reports as pod_reports
from schedulers.engines.volcano import jobs
from schedulers.engines.volcano.cache import SchedulerCache
from schedulers.engines.volcano.jobs import Job, Queue, Task
from schedulers.engines.volcano.plugins.gang import NOT_ENOUGH
from schedulers.settings import Replica

_NODE_COUNTS = re.compile(r"(?<=[:,] )[0-9]+ ")
_SCHEDULABLE = "Schedulable"
_PHASES = ("Pending", "Inqueue", "Running", "Unknown", "Completed")
_GROUP = {"apiVersion": VOLCANO_KINDS[VOLCANO_GROUPS].api_version, "kind": VOLCANO_KINDS[VOLCANO_GROUPS].name}


class Reports:
    """Makes the requests that publish a session's results. It writes only what has changed."""

    def __init__(self, cache: SchedulerCache, replica: Replica, clock: Clock) -> None:
        self._cache, self._replica, self._clock = cache, replica, clock
        self._is_raced = replica.of > 1 and not replica.scheduler.sharded
        self._queue_statuses: dict[str, Obj] = {}  # by UID

    def implicit_groups(self) -> list[Request]:
        """Return the writes that create implicit PodGroups, annotate their pods, and delete unused groups."""
        cache = self._cache
        # Volcano's webhook refuses a group whose queue is missing or closed, so such a group waits with its pods.
        waiting = {key: group for key, group in cache.undeclared.items() if _what_is_missing(cache.jobs[key])}
        writes = [
            requests.create(VOLCANO_GROUPS, group) for key, group in cache.undeclared.items() if key not in waiting
        ]
        for task in (task for task in cache.unannotated if task.job.key not in waiting):
            annotations = {VOLCANO_ANNOTATION: task.job.key.partition("/")[2]}
            writes.append(requests.patch(PODS, task.pod.raw, {"metadata": {"annotations": annotations}}))
        for group in cache.unused:
            if (
                job := cache.jobs.get(f"{group['metadata']['namespace']}/{group['metadata']['name']}")
            ) and not job.tasks:
                writes.append(requests.delete(VOLCANO_GROUPS, group))
        cache.unannotated = [
            task for task in cache.unannotated if task.job.key in waiting and task.pod.uid in cache.tasks
        ]
        cache.undeclared, cache.unused = waiting, []
        return writes

    def job(self, job: Job, invalid: str | None) -> list[Request]:
        """Move the job to the phase that its tasks show, and return the writes for its PodGroup and pending pods."""
        missing = _what_is_missing(job)
        why = missing or job.why or invalid or ""
        if job.spec is None or job.key in self._cache.undeclared:
            return self._report_to_pods(job, why)
        is_short = bool(job.pending or invalid or job.phase == "Pending") and job.ready < max(job.min_member, 1)
        is_short = is_short and bool(job.tasks or job.phase == "Pending") and bool(why or job.pending)
        job.enter(_phase(job, is_short))
        states = job.states
        summary = (
            job.phase,
            states[jobs.RUNNING],
            states[jobs.SUCCEEDED],
            states[jobs.FAILED],
            is_short and _without_counts(why),
        )
        writes = self._report_to_pods(job, why or "pod group is not ready") if job.pending else []
        if summary != job.reported:
            is_new_problem = not (isinstance(job.reported, tuple) and job.reported[-1] == summary[-1])
            message = (why if missing or invalid == why else _unschedulable(job, why)) if is_short else ""
            writes += self._status(job, message, is_new_problem)
            job.reported = summary
        return writes

    def queues(self) -> list[Request]:
        writes, written = [], {}
        for queue, allocated in _allocated_with_descendants(self._cache.queues).items():
            if queue.raw and self._replica.index == 0:
                uid, status = queue.raw["metadata"]["uid"], _queue_status(queue, allocated)
                if status != self._queue_statuses.get(uid):
                    writes.append(requests.patch_status(VOLCANO_QUEUES, queue.raw, status, "vc-scheduler"))
                written[uid] = status
        self._queue_statuses = written
        return writes

    def eviction(self, task: Task, action: str) -> list[Request]:
        pod, message = task.pod.raw, f"Pod is evicted, because of {action}"
        condition = self._condition("DisruptionTarget", "PreemptionByScheduler", message)
        return [
            requests.patch_status(PODS, pod, {"conditions": conditions_with(pod, condition)}, "vc-scheduler"),
            requests.delete(PODS, pod),
            self._event(pod, "Warning", "Evict", message),
        ]

    def _report_to_pods(self, job: Job, why: str) -> list[Request]:
        """A member that had a node until its gang was rolled back is Schedulable, so no autoscaler acts on it."""
        of_job, writes = _without_counts(why), []
        for task in job.pending.values():
            summary = _SCHEDULABLE if task in job.would_fit else of_job
            if task.reported != summary and not task.pod.shape.gated:
                task.reported, pod = summary, task.pod
                node, reason, text = task.nominated or None, "Unschedulable", why
                if spot := job.would_fit.get(task):
                    reason = _SCHEDULABLE
                    text = f"Pod {pod.key} can possibly be assigned to {spot}, once minAvailable is satisfied"
                writes.append(pod_reports.not_scheduled(pod, reason, text, node, self._clock, self._is_raced))
                writes.append(pod_reports.failed_scheduling(pod, text, self._clock))
        return writes

    def _status(self, job: Job, problem: str, is_new_problem: bool) -> list[Request]:
        namespace, _, name = job.key.partition("/")
        group = job.raw or {**_GROUP, "metadata": {"namespace": namespace, "name": name}}
        states, writes = job.states, []
        status: Obj = {"phase": job.phase, "running": states[jobs.RUNNING] or None}
        status.update(succeeded=states[jobs.SUCCEEDED] or None, failed=states[jobs.FAILED] or None)
        if problem and is_new_problem:
            reason = "NotEnoughTasks" if problem.startswith(NOT_ENOUGH) else "NotEnoughResources"
            status["conditions"] = [self._condition("Unschedulable", reason, problem)]
            writes.append(self._event(group, "Warning", "Unschedulable", problem))
            if not job.tasks and (owner := controller_of(group)):  # without pods, the event goes to the group's owner
                about = {**owner, "metadata": {"namespace": namespace, "name": owner["name"], "uid": owner["uid"]}}
                writes.append(self._event(about, "Warning", "PodGroupPending", problem))
        elif job.phase == "Running" and not (isinstance(job.reported, tuple) and job.reported[0] == "Running"):
            status["conditions"] = [self._condition("Scheduled", "tasks in gang are ready to be scheduled", "")]
        elif not problem and job.phase == "Inqueue":
            status["conditions"] = None
        metadata = {"uid": group["metadata"]["uid"]} if job.raw else {}
        body = {"metadata": metadata, "status": status}
        return [Request("patch", VOLCANO_GROUPS, namespace, name, body, "status"), *writes]

    def _condition(self, type_: str, reason: str, message: str) -> Obj:
        condition = {"type": type_, "status": "True", "reason": reason, "lastTransitionTime": self._clock.timestamp()}
        return condition | {"message": message} if message else condition

    def _event(self, about: Obj, type_: str, reason: str, message: str) -> Request:
        return requests.event(about, type_, reason, message, self._replica.scheduler.name, self._clock.timestamp())


def _what_is_missing(job: Job) -> str | None:
    if job.spec is None:
        return f'PodGroup "{job.key.partition("/")[2]}" not found'
    if job.queue.raw is None:
        return f'Queue "{job.queue.name}" not found'
    return None if job.queue.is_open else f'Queue "{job.queue.name}" is closed'


def _phase(job: Job, is_short: bool) -> str:
    states = job.states
    if not job.tasks:
        return "Pending" if job.phase in ("Running", "Unknown") else job.phase
    if is_short and states[jobs.RUNNING]:
        return "Unknown"
    ended = states[jobs.SUCCEEDED] + states[jobs.FAILED]
    if (scheduled := job.ready + states[jobs.FAILED]) >= max(job.min_member, 1):
        return "Completed" if ended == scheduled and not job.pending else "Running"
    return "Inqueue" if job.phase == "Inqueue" else "Pending"


def _unschedulable(job: Job, why: str) -> str:
    counts = [f"{count} {state}" for state, count in job.states.items() if count] + [f"{job.min_member} minAvailable"]
    summary = f"{max(job.min_member, 1) - job.ready}/{len(job.tasks)} tasks in gang unschedulable"
    return f"{summary}: pod group is not ready, {', '.join(sorted(counts))}" + (f"; {why}" if why else "")


def _without_counts(message: str) -> str:
    """Return the message without its counts of nodes, which in a busy cluster change too often to write."""
    return _NODE_COUNTS.sub("", message) or "-"


def _allocated_with_descendants(queues: dict[str, Queue]) -> dict[Queue, Resources]:
    totals: dict[Queue, Resources] = {queue: {} for queue in queues.values()}
    for queue in totals:
        lineage = [queue]
        while (parent := queues.get(lineage[-1].parent)) and parent not in lineage:
            lineage.append(parent)
        for each in lineage:
            add_resources(totals[each], queue.allocated)
    return totals


def _queue_status(queue: Queue, amounts: Resources) -> Obj:
    allocated = {name: text if amounts[name] else None for name, text in format_resources(amounts).items()}
    cpu_and_memory = {name: allocated.get(name) or "0" for name in ("cpu", "memory")}
    return {"allocated": allocated | cpu_and_memory, **{phase.lower(): queue.phases[phase] for phase in _PHASES}}
