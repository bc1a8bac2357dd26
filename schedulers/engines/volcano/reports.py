"""What is written at the end of a session: PodGroups, queues' statuses, why pods wait, and evictions."""

import re

from apiserver.client.clocks.clock import Clock
from apiserver.model import requests
from apiserver.model.apis.gangs import VOLCANO_ANNOTATION
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS, VOLCANO_QUEUES
from apiserver.model.kinds import KINDS, PODS
from apiserver.model.objects import Obj, conditions_with, controller_of
from apiserver.model.requests import Request
from apiserver.model.values.quantity import format_resources
from schedulers.engines.kube import reports as pod_reports
from schedulers.engines.volcano import jobs
from schedulers.engines.volcano.book import Book
from schedulers.engines.volcano.jobs import Job, Queue, Task
from schedulers.engines.volcano.plugins.gang import NOT_ENOUGH
from schedulers.settings import Replica

_NODE_COUNTS = re.compile(r"(?<=[:,] )[0-9]+ ")
_PHASES = ("Pending", "Inqueue", "Running", "Unknown", "Completed")
_GROUP = {"apiVersion": KINDS[VOLCANO_GROUPS].api_version, "kind": KINDS[VOLCANO_GROUPS].name}


class Reports:
    """Only what has changed is written."""

    def __init__(self, book: Book, replica: Replica, clock: Clock) -> None:
        self._book, self._replica, self._clock = book, replica, clock
        self._is_raced = replica.of > 1 and not replica.scheduler.sharded
        self._queue_statuses: dict[str, Obj] = {}  # by UID

    def implicit_groups(self) -> list[Request]:
        book = self._book
        writes = [requests.create(VOLCANO_GROUPS, group) for group in book.undeclared.values()]
        for task in book.unannotated:
            annotations = {VOLCANO_ANNOTATION: task.job.key.partition("/")[2]}
            writes.append(requests.patch(PODS, task.pod.raw, {"metadata": {"annotations": annotations}}))
        for group in book.disused:
            if (
                job := book.jobs.get(f"{group['metadata']['namespace']}/{group['metadata']['name']}")
            ) and not job.tasks:
                writes.append(requests.delete(VOLCANO_GROUPS, group))
        book.undeclared, book.unannotated, book.disused = {}, [], []
        return writes

    def job(self, job: Job, invalid: str | None) -> list[Request]:
        """Moves it to the phase that its tasks show."""
        missing = _what_is_missing(job)
        why = missing or job.why or invalid or ""
        if job.spec is None:
            return self._tell_pods(job, why)
        is_short = bool(job.pending or invalid or job.phase == "Pending") and job.ready < max(job.min_member, 1)
        is_short = is_short and bool(job.tasks or job.phase == "Pending") and bool(why or job.pending)
        job.enter(_phase(job, is_short))
        states = job.states
        gist = job.phase, states[jobs.RUNNING], states[jobs.SUCCEEDED], states[jobs.FAILED], is_short and _gist(why)
        writes = self._tell_pods(job, why or "pod group is not ready") if job.pending else []
        if gist != job.told:
            is_news = not (isinstance(job.told, tuple) and job.told[-1] == gist[-1])
            message = (why if missing or invalid == why else _unschedulable(job, why)) if is_short else ""
            writes += self._status(job, message, is_news)
            job.told = gist
        return writes

    def queues(self) -> list[Request]:
        writes, written = [], {}
        for queue in self._book.queues.values():
            if queue.raw and self._replica.index == 0:
                uid, status = queue.raw["metadata"]["uid"], _queue_status(queue)
                if status != self._queue_statuses.get(uid):
                    writes.append(requests.patch_status(VOLCANO_QUEUES, queue.raw, status))
                written[uid] = status
        self._queue_statuses = written
        return writes

    def eviction(self, task: Task, action: str) -> list[Request]:
        pod, message = task.pod.raw, f"Pod is evicted, because of {action}"
        condition = self._condition("DisruptionTarget", "PreemptionByScheduler", message)
        return [
            requests.patch_status(PODS, pod, {"conditions": conditions_with(pod, condition)}),
            requests.delete(PODS, pod),
            self._event(pod, "Warning", "Evict", message),
        ]

    def _tell_pods(self, job: Job, why: str) -> list[Request]:
        gist, writes = _gist(why), []
        for task in job.pending.values():
            if task.told != gist and not task.pod.shape.gated:
                task.told, pod = gist, task.pod
                writes.append(pod_reports.not_scheduled(pod, "Unschedulable", why, None, self._clock, self._is_raced))
                writes.append(pod_reports.failed_scheduling(pod, why, self._clock))
        return writes

    def _status(self, job: Job, trouble: str, is_news: bool) -> list[Request]:
        namespace, _, name = job.key.partition("/")
        group = job.raw or {**_GROUP, "metadata": {"namespace": namespace, "name": name}}
        states, writes = job.states, []
        status: Obj = {"phase": job.phase, "running": states[jobs.RUNNING] or None}
        status.update(succeeded=states[jobs.SUCCEEDED] or None, failed=states[jobs.FAILED] or None)
        if trouble and is_news:
            reason = "NotEnoughTasks" if trouble.startswith(NOT_ENOUGH) else "NotEnoughResources"
            status["conditions"] = [self._condition("Unschedulable", reason, trouble)]
            writes.append(self._event(group, "Warning", "Unschedulable", trouble))
            if not job.tasks and (owner := controller_of(group)):  # there are no pods to say it
                about = {**owner, "metadata": {"namespace": namespace, "name": owner["name"], "uid": owner["uid"]}}
                writes.append(self._event(about, "Warning", "PodGroupPending", trouble))
        elif job.phase == "Running" and not (isinstance(job.told, tuple) and job.told[0] == "Running"):
            status["conditions"] = [self._condition("Scheduled", "tasks in gang are ready to be scheduled", "")]
        elif not trouble and job.phase == "Inqueue":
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
        return job.phase
    if is_short and states[jobs.RUNNING]:
        return "Unknown"
    ended = states[jobs.SUCCEEDED] + states[jobs.FAILED]
    if (scheduled := job.ready + states[jobs.FAILED]) >= max(job.min_member, 1):
        return "Completed" if ended == scheduled and not job.pending else "Running"
    return "Inqueue" if job.phase == "Inqueue" else "Pending" if job.pending else job.phase


def _unschedulable(job: Job, why: str) -> str:
    counts = [f"{count} {state}" for state, count in job.states.items() if count] + [f"{job.min_member} minAvailable"]
    summary = f"{max(job.min_member, 1) - job.ready}/{len(job.tasks)} tasks in gang unschedulable"
    return f"{summary}: pod group is not ready, {', '.join(sorted(counts))}" + (f"; {why}" if why else "")


def _gist(message: str) -> str:
    """In a busy cluster the counts of nodes change in every session, and are not worth a write."""
    return _NODE_COUNTS.sub("", message) or "-"


def _queue_status(queue: Queue) -> Obj:
    allocated = {
        name: text if queue.allocated[name] else None for name, text in format_resources(queue.allocated).items()
    }
    cpu_and_memory = {name: allocated.get(name) or "0" for name in ("cpu", "memory")}
    return {"allocated": allocated | cpu_and_memory, **{phase.lower(): queue.phases[phase] for phase in _PHASES}}
