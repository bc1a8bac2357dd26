"""Submits the scenario's workloads, each job at its time."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from apiserver.client.context import Context
from apiserver.client.informer import Informer
from apiserver.model import requests
from apiserver.model.kinds import DEPLOYMENTS, KINDS, PODS
from apiserver.model.objects import Obj, merge_patch
from apiserver.model.pod import DUE, JOB, WORKLOAD, Pod, parse_pod
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Refused
from emulator.controllers.gang_declarations import GangDeclarations
from emulator.controllers.retries import send_once
from emulator.scenario.generation import DrawnJob, draw_jobs, objects_of
from emulator.scenario.timeline import deletion
from emulator.scenario.workloads import Workload

_DRAWN_AHEAD = 32

_Submission = tuple[DrawnJob, list[tuple[str, Obj]]]


class Submitter:
    def __init__(
        self, context: Context, workloads: list[Workload], until: float | None, latency: float | None = None
    ) -> None:
        """Given a request's `latency`, each job says when it is due, in case a fault holds it up on its way."""
        self._context, self._workloads, self._until, self._latency = context, workloads, until, latency
        self._gangs = GangDeclarations(context.client)
        self._bare = {workload.name for workload in workloads if workload.kind == "Pod"}
        self._lifetimes: dict[tuple[str, str], float] = {}  # of Deployments that have yet to start a pod

    async def start(self) -> None:
        if any(workload.kind != "Job" for workload in self._workloads):
            await Informer(self._context, PODS, parse_pod, self._pod_changed).start()
        for workload in self._workloads:
            if not workload.prefill:
                self._plan_next(workload, self._submissions(workload))

    def _submissions(self, workload: Workload) -> Iterator[_Submission]:
        """They are made some at a time, which is quicker than between all that each one sets off."""
        jobs = draw_jobs(workload, self._context.seed)
        ahead = 1 if workload.kind == "Pod" else _DRAWN_AHEAD  # bare pods take memory by the task
        while batch := [(job, objects_of(workload, job)) for job in islice(jobs, ahead)]:
            yield from batch

    def _plan_next(self, workload: Workload, rest: Iterator[_Submission]) -> None:
        if (first := next(rest, None)) and (self._until is None or first[0].time < self._until):
            self._context.clock.call_at(first[0].time, self._submit, workload, *first, rest)

    def _submit(
        self, workload: Workload, job: DrawnJob, objects: list[tuple[str, Obj]], rest: Iterator[_Submission]
    ) -> None:
        if workload.gang_resource:
            self._gangs.declare(workload, job)
        for index, (resource, obj) in enumerate(objects):
            if resource == DEPLOYMENTS and job.duration is not None:
                self._lifetimes[obj["metadata"]["namespace"], job.name] = job.duration
            request = requests.create(resource, self._stamped(obj, job))
            request.quiet = not workload.gang_resource
            self._context.client.submit(request, partial(self._answered, workload, job, request, index == 0))
        self._plan_next(workload, rest)

    def _stamped(self, obj: Obj, job: DrawnJob) -> Obj:
        if self._latency is None:
            return obj
        due = {"annotations": {DUE: f"{job.time + self._latency:.9f}"}}
        return obj | {"metadata": merge_patch(obj["metadata"], due)}

    def _answered(self, workload: Workload, job: DrawnJob, request: Request, is_first: bool, reply: Reply) -> None:
        """Admission refuses and never queues, so the job is lost. A resent one may meet its earlier copy."""
        if workload.gang_resource:
            self._gangs.answered(request, job, reply)
        if reply.ok or (reply.code == 409 and request.resent):
            return
        kind = KINDS[request.resource]
        about: Obj = {"apiVersion": kind.api_version, "kind": kind.name, **request.body}
        self._context.emit_event(
            about, "Warning", "FailedCreate", f"Error creating: {reply.body['message']}", "schedlab"
        )
        self._lifetimes.pop((request.namespace, job.name), None)
        if is_first:
            self._context.client.record(Refused(f"{request.namespace}/{job.name}", workload.name, job.time))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and new is None:
            self._gangs.pod_deleted(old)
        if new is None or (old is not None and old.phase == new.phase):
            return
        if new.finished and new.labels.get(WORKLOAD) in self._bare:  # so that memory follows live pods
            send_once(self._context.client, requests.delete(PODS, new.raw))
        elif self._lifetimes and new.phase == "Running":
            name = new.labels.get(JOB, "")
            if (lifetime := self._lifetimes.pop((new.namespace, name), None)) is not None:
                request = deletion(DEPLOYMENTS, new.namespace, name)
                self._context.clock.call_later(lifetime, send_once, self._context.client, request)
