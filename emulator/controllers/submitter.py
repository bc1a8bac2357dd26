"""Submits the scenario's workloads, each job at its time."""

from collections.abc import Iterator

from apiserver.client.context import Context
from apiserver.client.informer import Informer
from apiserver.model import requests
from apiserver.model.kinds import DEPLOYMENTS, PODS
from apiserver.model.pod import JOB, WORKLOAD, Pod, parse_pod
from apiserver.model.requests import Request
from emulator.controllers.retries import send_once
from emulator.scenario.generation import DrawnJob, draw_jobs, objects_of
from emulator.scenario.workloads import Workload


class Submitter:
    def __init__(self, context: Context, workloads: list[Workload], until: float | None) -> None:
        self._context, self._workloads, self._until = context, workloads, until
        self._bare = {workload.name for workload in workloads if workload.kind == "Pod"}
        self._lifetimes: dict[tuple[str, str], float] = {}  # of Deployments that have yet to start a pod

    async def start(self) -> None:
        if any(workload.kind != "Job" for workload in self._workloads):
            await Informer(self._context, PODS, parse_pod, self._pod_changed).start()
        for workload in self._workloads:
            if not workload.prefill:
                self._plan_next(workload, draw_jobs(workload, self._context.seed))

    def _plan_next(self, workload: Workload, jobs: Iterator[DrawnJob]) -> None:
        if (job := next(jobs, None)) and (self._until is None or job.time < self._until):
            self._context.clock.call_at(job.time, self._submit, workload, job, jobs)

    def _submit(self, workload: Workload, job: DrawnJob, rest: Iterator[DrawnJob]) -> None:
        for resource, obj in objects_of(workload, job):
            if resource == DEPLOYMENTS and job.duration is not None:
                self._lifetimes[obj["metadata"]["namespace"], job.name] = job.duration
            self._context.client.submit(requests.create(resource, obj))
        self._plan_next(workload, rest)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new is None or (old is not None and old.phase == new.phase):
            return
        if new.finished and new.labels.get(WORKLOAD) in self._bare:  # so that memory follows live pods
            send_once(self._context.client, requests.delete(PODS, new.raw))
        elif self._lifetimes and new.phase == "Running":
            name = new.labels.get(JOB, "")
            if (lifetime := self._lifetimes.pop((new.namespace, name), None)) is not None:
                deletion = Request("delete", DEPLOYMENTS, new.namespace, name)
                self._context.clock.call_later(lifetime, send_once, self._context.client, deletion)
