"""Submits the scenario's workloads, each job at its time."""

from collections.abc import Iterator

from apiserver.client.context import Context
from apiserver.client.informer import Informer
from apiserver.model import requests
from apiserver.model.kinds import PODS
from apiserver.model.pod import WORKLOAD, Pod, parse_pod
from emulator.scenario.generation import DrawnJob, draw_jobs, objects_of
from emulator.scenario.workloads import Workload


class Submitter:
    def __init__(self, context: Context, workloads: list[Workload], until: float | None) -> None:
        self._context, self._workloads, self._until = context, workloads, until
        self._bare = {workload.name for workload in workloads if workload.kind == "Pod"}

    async def start(self) -> None:
        if self._bare:
            await Informer(self._context, PODS, parse_pod, self._clear_away).start()
        for workload in self._workloads:
            if not workload.prefill:
                self._plan_next(workload, draw_jobs(workload, self._context.seed))

    def _plan_next(self, workload: Workload, jobs: Iterator[DrawnJob]) -> None:
        if (job := next(jobs, None)) and (self._until is None or job.time < self._until):
            self._context.clock.call_at(job.time, self._submit, workload, job, jobs)

    def _submit(self, workload: Workload, job: DrawnJob, rest: Iterator[DrawnJob]) -> None:
        for resource, obj in objects_of(workload, job):
            self._context.client.submit(requests.create(resource, obj))
        self._plan_next(workload, rest)

    def _clear_away(self, old: Pod | None, new: Pod | None) -> None:
        """Finished pods that no controller owns, so that memory follows live pods."""
        if new and new.finished and not (old and old.finished) and new.labels.get(WORKLOAD) in self._bare:
            self._context.client.submit(requests.delete(PODS, new.raw))
