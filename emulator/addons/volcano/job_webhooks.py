"""The defaults and checks of Volcano's Job that need no other object."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from msgspec import convert
from msgspec.structs import replace

from apiserver.model.apis.volcano import DEFAULT_QUEUE
from apiserver.model.objects import Obj
from apiserver.model.values.duration import parse_duration
from apiserver.model.values.names import dns_label_fault, key_fault
from apiserver.registry.validation.problems import (
    Problems,
    check_distinct,
    check_text,
    duplicate,
    each,
    forbidden,
    invalid,
    not_found,
)
from emulator.addons.base.pod_groups import VOLCANO
from emulator.addons.base.strategy import POD_TEMPLATE, Rules, check_pod_template
from emulator.addons.volcano.job import MAX_RETRY, JobSpec, Policy, TaskSpec, job_spec
from emulator.addons.volcano.objects import pod_name

_PLUGINS = ("ssh", "env", "svc", "tensorflow", "mpi", "pytorch", "hcclrank", "ray")
_MUTABLE = "job updates may not change fields other than minAvailable, priorityClassName, and tasks' sizes"


def _set_defaults(raw: Obj) -> None:
    tasks = convert(raw, JobSpec).tasks
    for index, (task, given) in enumerate(zip(tasks, raw["tasks"], strict=True)):
        given.update(
            name=task.name or f"default{index}", minAvailable=task.minimum, maxRetry=task.max_retry or MAX_RETRY
        )
    raw["minAvailable"] = raw.get("minAvailable") or sum(task.minimum for task in tasks)
    for key, default in (("maxRetry", MAX_RETRY), ("queue", DEFAULT_QUEUE), ("schedulerName", VOLCANO)):
        raw[key] = raw.get(key) or default


def _templates(raw: Obj) -> Iterator[tuple[Obj, str, str]]:
    return ((task["template"], POD_TEMPLATE, f"{path}.template") for task, path in each(raw, "tasks", "spec"))


def _check_always(job: Obj, spec: JobSpec, old: Obj | None) -> Problems:
    if spec.min_available > spec.pods:
        yield invalid("spec.minAvailable", spec.min_available, "should not be greater than total replicas in tasks")
    yield from check_distinct(each(job["spec"], "tasks", "spec"))
    for index, task in enumerate(spec.tasks):
        if task.minimum > task.replicas:
            yield invalid(f"spec.tasks[{index}].minAvailable", task.minimum, "should not be greater than replicas")
    for policies, path in _policy_lists(spec):
        for index, policy in enumerate(policies):
            try:
                parse_duration(policy.timeout or "0s")
            except ValueError:
                yield invalid(f"{path}[{index}].timeout", policy.timeout, "must be a duration, such as 10m")
    if old and _fixed_part(spec) != _fixed_part(job_spec(old)):
        yield forbidden("spec", _MUTABLE)


def _fixed_part(spec: JobSpec) -> JobSpec:
    tasks = [replace(each, replicas=0, min_available=0, max_retry=each.max_retry or MAX_RETRY) for each in spec.tasks]
    return replace(spec, tasks=tasks, min_available=0, priority_class_name="", max_retry=spec.max_retry or MAX_RETRY)


def _check(job: Obj, spec: JobSpec) -> Problems:
    for policies, path in _policy_lists(spec):
        yield from _check_policies(policies, path)
    names = {task.name for task in spec.tasks}
    for index, task in enumerate(spec.tasks):
        yield from _check_task(task, path := f"spec.tasks[{index}]")
        yield from (not_found(f"{path}.dependsOn.name", name) for name in task.depends_on.name if name not in names)
        if fault := key_fault(name := pod_name(job, task, index)):
            yield invalid(f"{path}.name", task.name, f"makes the pod name {name}, and {fault}")
    try:
        TopologicalSorter({task.name: task.depends_on.name for task in spec.tasks}).prepare()
    except CycleError as error:
        yield forbidden("spec.tasks", f"dependsOn must not form a cycle: {', '.join(error.args[1])}")
    if isinstance(plugins := job["spec"].get("plugins"), dict):
        yield from (not_found("spec.plugins", name) for name in plugins if name not in _PLUGINS)


def _check_task(task: TaskSpec, path: str) -> Problems:
    yield from check_text(f"{path}.name", task.name, dns_label_fault(task.name))
    yield from check_pod_template(task.template, f"{path}.template")
    parts = task.partition_policy
    if (
        parts.total_partitions or parts.partition_size
    ) and parts.total_partitions * parts.partition_size != task.replicas:
        yield invalid(f"{path}.replicas", task.replicas, "must equal totalPartitions times partitionSize")
    elif parts.min_partitions and parts.min_partitions * parts.partition_size != task.minimum:
        yield invalid(f"{path}.minAvailable", task.minimum, "must equal minPartitions times partitionSize")


def _policy_lists(spec: JobSpec) -> Iterator[tuple[list[Policy], str]]:
    yield spec.policies, "spec.policies"
    yield from ((task.policies, f"spec.tasks[{index}].policies") for index, task in enumerate(spec.tasks))


def _check_policies(policies: list[Policy], path: str) -> Problems:
    events, exit_codes = set[str](), set[int | None]()
    for index, policy in enumerate(policies):
        place = f"{path}[{index}]"
        if bool(policy.all_events) == (policy.exit_code is not None):
            yield forbidden(place, "must specify either event or exitCode, and not both")
        elif policy.exit_code == 0:
            yield invalid(f"{place}.exitCode", 0, "is not a valid error code")
        elif policy.exit_code and policy.exit_code in exit_codes:
            yield duplicate(f"{place}.exitCode", policy.exit_code)
        elif "OutOfSync" in policy.all_events:
            yield invalid(f"{place}.event", "OutOfSync", "is only for the controller's own use")
        yield from (duplicate(f"{place}.event", event) for event in sorted(policy.all_events & events))
        events |= policy.all_events
        exit_codes.add(policy.exit_code)
    if "*" in events and len(events) > 1:
        yield forbidden(path, "the event * must be the only event")


RULES = Rules(JobSpec, dict, _templates, _check, _check_always, _set_defaults)
