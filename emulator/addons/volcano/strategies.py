"""The strategies of Volcano's Queue, PodGroup and Job."""

from contextlib import suppress
from functools import partial

import msgspec

from apiserver.model.apis.volcano import DEFAULT_QUEUE, QueueSpec
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS, VOLCANO_KINDS, VOLCANO_QUEUES
from apiserver.model.errors import Problem
from apiserver.model.kinds import bundled_kind
from apiserver.model.objects import Obj
from apiserver.model.schema.conformance import WrongTypeError, conform, spell
from apiserver.model.values.duration import parse_duration
from apiserver.model.values.names import dns_label_fault
from apiserver.registry.defaults import with_defaults, with_spec_defaults
from apiserver.registry.strategy import Strategy
from apiserver.registry.validation.custom import WithConditions, check_pod_group, check_quantities, parsed_spec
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
from emulator.addons.volcano.job import DEFINITION, MAX_REPLICAS, JobSpec, Policy, TaskSpec, job_spec

_TEMPLATE = "core/v1.PodTemplateSpec"


def _prepare_queue(queue: Obj, old: Obj | None) -> Obj:
    queue = with_spec_defaults(queue, weight=1)
    if isinstance(queue["spec"], dict):
        queue["spec"].setdefault("reclaimable", True)
    return {**queue, "status": queue.get("status") or {"state": "Open"}}


def _prepare_job(job: Obj, old: Obj | None) -> Obj:
    job = with_spec_defaults(job, queue=DEFAULT_QUEUE, schedulerName="volcano", maxRetry=3)
    with suppress(msgspec.ValidationError):  # the check will say what is wrong
        tasks, spec = job_spec(job).tasks, job["spec"]
        for index, (task, raw) in enumerate(zip(tasks, spec["tasks"], strict=True)):
            raw.update(name=task.name or f"default{index}", minAvailable=task.minimum)
        spec["minAvailable"] = spec.get("minAvailable") or sum(task.minimum for task in tasks)
    return job


def _check_queue(queue: Obj, old: Obj | None) -> Problems:
    if spec := (yield from parsed_spec(queue, QueueSpec)):
        yield from check_quantities(spec.capability, "spec.capability")
        yield from check_quantities(spec.guarantee.resource, "spec.guarantee.resource")


def _check_job(job: Obj, old: Obj | None) -> Problems:
    if not (spec := (yield from parsed_spec(job, JobSpec))):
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


STRATEGIES = (
    Strategy(
        VOLCANO_KINDS[VOLCANO_QUEUES],
        prepare=_prepare_queue,
        validate=_check_queue,
        read_fields=WithConditions,
        idle_fields=("parent", "deserved"),
    ),
    Strategy(
        VOLCANO_KINDS[VOLCANO_GROUPS],
        defaults=partial(with_spec_defaults, queue=DEFAULT_QUEUE),
        validate=check_pod_group,
        read_fields=WithConditions,
    ),
    Strategy(bundled_kind(DEFINITION), prepare=_prepare_job, validate=_check_job, idle_fields=("plugins", "volumes")),
)
