"""Translates a workload's `gang: true` into the group API that its scheduler reads."""

from dataclasses import replace

from apiserver.model.apis.gang_kinds import COSCHEDULING_GROUPS
from apiserver.model.apis.gangs import COSCHEDULING_LABEL
from apiserver.model.objects import Obj
from emulator.scenario.sections.outsiders import EXTERNAL
from emulator.scenario.sections.schedulers import names_under
from emulator.spec.workload import Workload
from schedulers.engines import engine_class
from schedulers.settings import SchedulerSpec

_POD_GROUP = "tasks"


def with_gang_resources(workloads: list[Workload], schedulers: list[SchedulerSpec]) -> list[Workload]:
    """Return the workloads, each gang workload with the resource that its scheduler reads gangs from."""
    by_name = {name: each for each in schedulers if each.engine != EXTERNAL for name in names_under(each)}
    return [
        replace(workload, gang_resource=engine_class(spec.engine).gang_resource(workload.scheduler, spec.config))
        if workload.gang and (spec := by_name.get(workload.scheduler))
        else workload
        for workload in workloads
    ]


def membership(resource: str, job: str) -> Obj:
    """Return the part of a pod template that joins the job's gang."""
    if resource == COSCHEDULING_GROUPS:
        return {"metadata": {"labels": {COSCHEDULING_LABEL: job}}}
    return {"spec": {"workloadRef": {"name": job, "podGroup": _POD_GROUP}}}


def declaration(resource: str, namespace: str, job: str, minimum: int) -> Obj:
    """Return the PodGroup or Workload that declares the job's gang."""
    native = {"podGroups": [{"name": _POD_GROUP, "policy": {"gang": {"minCount": minimum}}}]}
    spec = {"minMember": minimum} if resource == COSCHEDULING_GROUPS else native
    return {"metadata": {"namespace": namespace, "name": job}, "spec": spec}
