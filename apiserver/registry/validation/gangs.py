"""Defaults and checks for the kinds that declare gangs, and for Volcano's Queue and Job."""

from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from apiserver.model.apis.gang_kinds import COSCHEDULING_GROUPS, NATIVE_WORKLOADS
from apiserver.model.apis.gangs import PodGroupSpec, Quantities, WorkloadSpec
from apiserver.model.apis.volcano import DEFAULT_QUEUE, MAX_REPLICAS, JobSpec, Policy, QueueSpec, TaskSpec, job_spec
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS, VOLCANO_JOBS, VOLCANO_QUEUES
from apiserver.model.errors import Problem
from apiserver.model.objects import Obj
from apiserver.model.schema.conformance import WrongTypeError, conform, spell
from apiserver.model.values.duration import parse_duration
from apiserver.model.values.names import dns_label_fault
from apiserver.model.values.quantity import parse_amount
from apiserver.registry.validation.pods import check_template
from apiserver.registry.validation.problems import (
    Problems,
    check_distinct,
    check_text,
    check_unchanged,
    each,
    forbidden,
    invalid,
    not_found,
)
from apiserver.registry.write.defaults import with_defaults

T = TypeVar("T")

_TEMPLATE = "core/v1.PodTemplateSpec"


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _with_spec(obj: Obj, **defaults: object) -> Obj:
    """A default also stands in for 0 and for empty text, as in Go."""
    spec = _without_nulls(obj.get("spec") or {})
    if isinstance(spec, dict):
        spec.update({key: value for key, value in defaults.items() if spec.get(key) in (None, 0, "")})
    return {**obj, "spec": spec}


def _prepare_queue(queue: Obj, old: Obj | None) -> Obj:
    queue = _with_spec(queue, weight=1)
    if isinstance(queue["spec"], dict):
        queue["spec"].setdefault("reclaimable", True)
    return {**queue, "status": queue.get("status") or {"state": "Open"}}


def _prepare_job(job: Obj, old: Obj | None) -> Obj:
    job = _with_spec(job, queue=DEFAULT_QUEUE, schedulerName="volcano", maxRetry=3)
    with suppress(msgspec.ValidationError):  # the check will say what is wrong
        tasks, spec = job_spec(job).tasks, job["spec"]
        for index, (task, raw) in enumerate(zip(tasks, spec["tasks"], strict=True)):
            raw.update(name=task.name or f"default{index}", minAvailable=task.minimum)
        spec["minAvailable"] = spec.get("minAvailable") or sum(task.minimum for task in tasks)
    return job


def _parsed(obj: Obj, type_: type[T]) -> Generator[Problem, None, T | None]:
    try:
        return msgspec.convert(obj["spec"], type_)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$")
        yield Problem(f"spec{place.removesuffix('`')}", f"Invalid value: {cause}")
        return None


def _check_quantities(quantities: Quantities, path: str) -> Problems:
    for name, value in quantities.items():
        try:
            parse_amount(name, value)
        except ValueError as error:
            yield invalid(f"{path}[{name}]", value, str(error).removeprefix(f"{value!r} "))


def _check_group(group: Obj, old: Obj | None) -> Problems:
    if spec := (yield from _parsed(group, PodGroupSpec)):
        yield from _check_quantities(spec.min_resources, "spec.minResources")


def _check_workload(workload: Obj, old: Obj | None) -> Problems:
    if not (spec := (yield from _parsed(workload, WorkloadSpec))):
        return
    yield from check_distinct(each(workload["spec"], "podGroups", "spec"))
    for part, (raw, path) in zip(spec.pod_groups, each(workload["spec"], "podGroups", "spec"), strict=True):
        yield from check_text(f"{path}.name", part.name, dns_label_fault(part.name))
        if (part.policy.basic is None) == (part.policy.gang is None):
            yield invalid(f"{path}.policy", raw["policy"], "must specify exactly one of: `basic`, `gang`")
    if old:
        yield from check_unchanged(workload["spec"], old["spec"], "spec", "podGroups")


def _check_queue(queue: Obj, old: Obj | None) -> Problems:
    if spec := (yield from _parsed(queue, QueueSpec)):
        yield from _check_quantities(spec.capability, "spec.capability")
        yield from _check_quantities(spec.guarantee.resource, "spec.guarantee.resource")


def _check_job(job: Obj, old: Obj | None) -> Problems:
    if not (spec := (yield from _parsed(job, JobSpec))):
        return
    if spec.replicas > MAX_REPLICAS:
        yield forbidden("spec.tasks", f"their replicas are past the limit of {MAX_REPLICAS:,}")
    if spec.min_available > spec.replicas:
        yield invalid("spec.minAvailable", spec.min_available, "should not be greater than total replicas in tasks")
    yield from check_distinct(each(job["spec"], "tasks", "spec"))
    yield from _check_policies(spec.policies, "spec")
    names = {task.name for task in spec.tasks}
    for index, task in enumerate(spec.tasks):
        yield from _check_task(task, path := f"spec.tasks[{index}]")
        yield from (not_found(f"{path}.dependsOn.name", name) for name in task.depends_on.name if name not in names)
    if old:
        yield from check_unchanged(job["spec"], old["spec"], "spec", "queue", "schedulerName")


def _check_task(task: TaskSpec, path: str) -> Problems:
    yield from check_text(f"{path}.name", task.name, dns_label_fault(task.name))
    if task.minimum > task.replicas:
        yield invalid(f"{path}.minAvailable", task.minimum, "should not be greater than replicas")
    yield from _check_policies(task.policies, path)
    try:
        template = conform({"metadata": {}, "spec": {}} | task.template, _TEMPLATE).value
    except WrongTypeError as error:
        yield Problem(f"{path}.template.{spell(error.path)}", f"Invalid value: {error.cause}")
    else:
        yield from check_template(with_defaults(template, _TEMPLATE), f"{path}.template")


def _check_policies(policies: list[Policy], path: str) -> Problems:
    for index, policy in enumerate(policies):
        place = f"{path}.policies[{index}]"
        if bool(policy.event or policy.events) == (policy.exit_code is not None):
            yield forbidden(place, "must specify either event or exitCode, and not both")
        if policy.exit_code == 0:
            yield invalid(f"{place}.exitCode", 0, "is not a valid error code")
        try:
            parse_duration(policy.timeout)
        except ValueError:
            yield invalid(f"{place}.timeout", policy.timeout, "must be a duration, such as 10m")


PREPARATIONS: dict[str, Callable[[Obj, Obj | None], Obj]] = {
    COSCHEDULING_GROUPS: lambda group, _: _with_spec(group),
    NATIVE_WORKLOADS: lambda workload, _: _with_spec(workload),
    VOLCANO_GROUPS: lambda group, _: _with_spec(group, queue=DEFAULT_QUEUE),
    VOLCANO_QUEUES: _prepare_queue,
    VOLCANO_JOBS: _prepare_job,
}
CHECKS: dict[str, Callable[[Obj, Obj | None], Problems]] = {
    COSCHEDULING_GROUPS: _check_group,
    NATIVE_WORKLOADS: _check_workload,
    VOLCANO_GROUPS: _check_group,
    VOLCANO_QUEUES: _check_queue,
    VOLCANO_JOBS: _check_job,
}
