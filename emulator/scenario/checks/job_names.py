"""Keeps the names of the workloads' jobs distinct, as schedulers and figures know a job by namespace and name alone."""

from dataclasses import replace

from apiserver.model.kinds import DEPLOYMENTS, JOBS, PODS
from emulator.scenario.names import is_name
from emulator.scenario.source import Source
from emulator.spec.timeline import Manifest
from emulator.spec.workload import Workload


class _JobNames:
    """The names of one workload's jobs."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.namespace = (workload.template.get("metadata") or {}).get("namespace") or "default"
        self.listed = dict.fromkeys(row.name for row in (workload.trace or [])[: workload.jobs])

    def has(self, namespace: str, name: str) -> bool:
        if namespace != self.namespace or self.workload.trace:
            return namespace == self.namespace and name in self.listed
        stem, _, index = name.rpartition("-")
        is_numbered = stem == self.workload.name and index.isdecimal() and str(int(index)) == index
        return is_numbered and (self.workload.jobs is None or int(index) < self.workload.jobs)


def with_own_job_names(workloads: list[Workload]) -> list[Workload]:
    """Return the workloads. A trace that shares a job name with another workload gets its own name as a prefix."""
    if len(workloads) < 2:
        return workloads
    settled = {workload.name: _JobNames(workload) for workload in workloads if not workload.trace}
    for workload in (each for each in workloads if each.trace):
        names, others = _JobNames(workload), list(settled.values())
        if shared := _first_shared(names, others):
            rows = [row._replace(name=f"{workload.name}-{row.name}") for row in workload.trace or ()]
            names = _JobNames(replace(workload, trace=rows))
            if _first_shared(names, others) or not all(map(is_name, names.listed)):
                workload.field["trace"].fail(f"{shared}. Rename the job, or give one workload another namespace")
        settled[workload.name] = names
    return [settled[workload.name].workload for workload in workloads]


def warn_of_taken_names(workloads: list[Workload], manifests: list[Manifest], source: Source) -> None:
    jobs = [manifest for manifest in manifests if manifest.request.resource in (JOBS, DEPLOYMENTS, PODS)]
    for names in map(_JobNames, workloads) if jobs else ():
        for field, request in jobs:
            if names.has(request.namespace or "default", request.body["metadata"].get("name") or ""):
                cause = f"has the name of a job of {names.workload.name}, and the two will count as one"
                source.warn(field, f"{cause}. Rename the object or the workload")


def _first_shared(names: _JobNames, others: list[_JobNames]) -> str | None:
    shared = ((name, other) for other in others for name in names.listed if other.has(names.namespace, name))
    return next((f"the workload {other.workload.name} has a job named {name!r} too" for name, other in shared), None)
