"""Submits the scenario's workloads, each job at its time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

from apiserver.client.context import Context
from apiserver.client.informer import Informer
from apiserver.model import requests
from apiserver.model.apis.gang_kinds import GANG_KINDS
from apiserver.model.core.pod import DUE, WORKLOAD, Pod, parse_pod
from apiserver.model.kinds import DEPLOYMENTS, JOBS, KINDS, PODS
from apiserver.model.objects import EMPTY, Obj, condition_of, key_of, merge_patch
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Refused
from emulator.checkpoints import Checkpoints, checkpoint_name
from emulator.controllers.base.retries import send_once
from emulator.scenario.generation import DrawnJob, draw_jobs, objects_of
from emulator.scenario.play.gang_declarations import GangDeclarations
from emulator.scenario.play.lifetimes import Lifetimes
from emulator.scenario.sections.timeline import deletion
from emulator.spec.workload import Workload

_DRAWN_AHEAD = 32
_RESOURCES = {"Job": JOBS, "Deployment": DEPLOYMENTS, "Pod": PODS}

_Submission = tuple[DrawnJob, list[tuple[str, Obj]]]


@dataclass(slots=True)
class _Cursor:
    """A workload's progress through its jobs."""

    workload: Workload
    checkpoint: str
    rest: Iterator[_Submission]
    shift: float = 0.0  # added to a job's drawn time, gives the time on this start's clock
    jobs: int = 0  # the jobs whose objects have all been sent
    parts: int = 0  # objects of the next job that were sent before a restart
    may_exist: bool = False  # the next job may have been stored just before a crash


class Submitter:
    """Creates each job's objects, and deletes those that no controller would."""

    def __init__(
        self,
        context: Context,
        workloads: list[Workload],
        until: float | None,
        latency: float | None,
        checkpoints: Checkpoints,
    ) -> None:
        """Given a request's `latency`, each job is annotated with its due time, in case a fault delays its creation."""
        self._context, self._workloads, self._until, self._latency = context, workloads, until, latency
        self._checkpoints, self._lifetimes = checkpoints, Lifetimes(context, checkpoints)
        self._gangs = GangDeclarations(context.client)
        self._bare = {workload.name for workload in workloads if workload.kind == "Pod"}
        self._dropping = {workload.name: workload.kind for workload in workloads if workload.drops_unschedulable}

    async def start(self) -> None:
        self._lifetimes.resume()
        cursors = [await self._open(workload) for workload in self._workloads if not workload.prefill]
        pods = Informer(self._context, PODS, parse_pod, self._pod_changed)
        if self._dropping or any(each.kind != "Job" and not _stands(each) for each in self._workloads):
            await pods.start()
        elif self._bare:
            await pods.list_once()
        for cursor in cursors:
            self._plan_next(cursor)

    async def _open(self, workload: Workload) -> _Cursor:
        checkpoints, jobs = self._checkpoints, draw_jobs(workload, self._context.seed)
        name = checkpoint_name("workload", workload.name)
        if not checkpoints.is_restart:
            return _Cursor(workload, name, _submissions(workload, jobs))
        saved, shift = checkpoints.get(name), checkpoints.due(name, 0.0)
        submitted, parts = saved.get("jobs", 0), saved.get("parts", 0)
        last = await self._adopt(workload, islice(jobs, submitted))
        if last and "lastDue" in saved:  # an edit may have moved the drawn times, but the gaps must hold
            shift = checkpoints.on_clock(saved["lastDue"]) - last.time
        upcoming = list(islice(jobs, 1))
        shift = max([shift, *(-job.time for job in upcoming)])  # jobs that are overdue do not come in a burst
        rest = _submissions(workload, chain(upcoming, jobs))
        return _Cursor(workload, name, rest, shift, submitted, parts, may_exist=True)

    async def _adopt(self, workload: Workload, submitted: Iterator[DrawnJob]) -> DrawnJob | None:
        """Take over the lifetimes and gangs of the jobs from before a restart. Return the last of those jobs."""
        owners: dict[str, Obj] = {}
        pods: Counter[str] = Counter()
        if workload.kind == "Deployment" or workload.gang_resource:
            resource = _RESOURCES[workload.kind]
            found = await self._list(resource, {"labelSelector": f"{WORKLOAD}={workload.name}"})
            if resource == PODS:
                pods.update(parse_pod(obj).job for obj in found.values())
            else:
                owners = found
        declared = await self._list(workload.gang_resource, {}) if workload.gang_resource else {}
        job = None
        for job in submitted:
            namespace = job.pod["metadata"].get("namespace", "default")
            if (key := f"{namespace}/{job.name}") in declared and not declared[key]["metadata"].get("ownerReferences"):
                self._gangs.adopt(workload, key, owners.get(key), pods[key])
            if key in owners and workload.kind == "Deployment" and job.duration is not None:
                self._lifetimes.expect(namespace, job.name, job.duration)
        return job

    async def _list(self, resource: str, options: dict[str, str]) -> dict[str, Obj]:
        listing = await self._context.client.call(Request("list", resource, options=options))
        return {key_of(obj): obj for obj in listing["items"]}

    def _plan_next(self, cursor: _Cursor) -> None:
        if (first := next(cursor.rest, None)) and (self._until is None or first[0].time < self._until):
            self._context.clock.call_at(first[0].time + cursor.shift, self._submit, cursor, *first)

    def _submit(self, cursor: _Cursor, job: DrawnJob, objects: list[tuple[str, Obj]]) -> None:
        workload, due = cursor.workload, job.time + cursor.shift
        self._context.log("submitting %s %s of %s, tasks: %s", workload.kind, job.name, workload.name, job.tasks)
        if workload.gang_resource:
            self._gangs.declare(workload, job)
        for index, (resource, obj) in enumerate(objects[cursor.parts :], cursor.parts):
            if resource == DEPLOYMENTS and job.duration is not None:
                self._lifetimes.expect(obj["metadata"]["namespace"], job.name, job.duration)
            request = requests.create(resource, self._stamped(obj, due))
            request.quiet, request.resent = not workload.gang_resource, cursor.may_exist
            self._context.client.submit(request, partial(self._answered, workload, job, due, request, index == 0))
            if self._checkpoints.are_kept:
                self._record(cursor, due, index + 1, len(objects))
        cursor.jobs, cursor.parts, cursor.may_exist = cursor.jobs + 1, 0, False
        self._plan_next(cursor)

    def _record(self, cursor: _Cursor, due: float, sent: int, total: int) -> None:
        if sent < total:
            self._checkpoints.save(cursor.checkpoint, jobs=cursor.jobs, parts=sent)
        else:
            last_due = self._checkpoints.in_scenario_time(due)
            self._checkpoints.save(cursor.checkpoint, jobs=cursor.jobs + 1, parts=0, lastDue=last_due)

    def _stamped(self, obj: Obj, due: float) -> Obj:
        if self._latency is None:
            return obj
        stamp = {"annotations": {DUE: f"{due + self._latency:.9f}"}}
        return obj | {"metadata": merge_patch(obj["metadata"], stamp)}

    def _answered(
        self, workload: Workload, job: DrawnJob, due: float, request: Request, is_first: bool, reply: Reply
    ) -> None:
        """Handle the reply to a creation.

        A refused job is lost, as admission never queues. A request that was resent after a restart may conflict with
        its earlier copy, which is no refusal.
        """
        if workload.gang_resource:
            self._gangs.answered(request, job, reply)
        if reply.ok or (reply.code == 409 and request.resent):
            return
        kind = (KINDS | GANG_KINDS)[request.resource]
        self._context.log("%s of job %s was refused: %s", kind.name, job.name, reply.body["message"])
        about: Obj = {"apiVersion": kind.api_version, "kind": kind.name, **request.body}
        self._context.emit_event(
            about, "Warning", "FailedCreate", f"Error creating: {reply.body['message']}", "schedlab"
        )
        self._lifetimes.forget(request.namespace, job.name)
        if is_first:
            self._context.client.record(Refused(f"{request.namespace}/{job.name}", workload.name, due))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and new is None:
            self._gangs.pod_deleted(old)
        if self._dropping and new and not new.node and (kind := self._dropping.get(new.labels.get(WORKLOAD, ""))):
            self._drop_if_unschedulable(new, kind)
        if new is None or (old is not None and old.phase == new.phase):
            return
        if new.finished and new.labels.get(WORKLOAD) in self._bare:  # so that only live pods take memory
            (deletion := requests.delete(PODS, new.raw)).housekeeping = True
            send_once(self._context.client, deletion)
        elif new.phase == "Running":
            self._lifetimes.pod_runs(new)

    def _drop_if_unschedulable(self, pod: Pod, kind: str) -> None:
        """Delete a pod for which its scheduler has found no room, with the object that would make another."""
        is_refused = (condition_of(pod.raw, "PodScheduled") or EMPTY).get("reason") == "Unschedulable"
        if is_refused and not (pod.terminating or pod.raw["status"].get("nominatedNodeName")):
            name = pod.name if kind == "Pod" else pod.job.partition("/")[2]
            self._context.log("dropping %s %s, as %s is unschedulable", kind, name, pod.name)
            self._lifetimes.forget(pod.namespace, name)
            send_once(self._context.client, deletion(_RESOURCES[kind], pod.namespace, name))


def _submissions(workload: Workload, jobs: Iterator[DrawnJob]) -> Iterator[_Submission]:
    """Yield each job with its objects. Building them in batches is faster than building each between other work."""
    ahead = 1 if workload.kind == "Pod" else _DRAWN_AHEAD  # bare pods take memory by the task
    while batch := [(job, objects_of(workload, job)) for job in islice(jobs, ahead)]:
        yield from batch


def _stands(workload: Workload) -> bool:
    """Return whether the workload is a prefill without a duration. Its pods cannot pile up, so need no watch."""
    return workload.prefill and workload.duration is None and workload.trace is None
