"""The kinds that a pod names to say how it is scheduled: PriorityClass, RuntimeClass and Workload."""

from apiserver.model import errors, kinds
from apiserver.model.apis.gang_kinds import GANG_KINDS, NATIVE_WORKLOADS
from apiserver.model.apis.gangs import WorkloadSpec
from apiserver.model.bootstrap import SYSTEM_PRIORITIES
from apiserver.model.kinds import KINDS
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.names import (
    dns_label_fault,
)
from apiserver.registry.admission.priority import HIGHEST_USER_PRIORITY, check_one_default
from apiserver.registry.defaults import with_spec_defaults
from apiserver.registry.printers.columns import (
    AGE,
    NAME,
    flag,
    number,
    text,
)
from apiserver.registry.state.head import Head
from apiserver.registry.strategy import Deletion, Strategy
from apiserver.registry.validation.custom import parsed_spec
from apiserver.registry.validation.placement import check_tolerations
from apiserver.registry.validation.pods import (
    PREEMPTION_POLICIES,
)
from apiserver.registry.validation.problems import (
    Problems,
    check_amounts,
    check_choice,
    check_distinct,
    check_labels,
    check_text,
    check_unchanged,
    each,
    forbidden,
    invalid,
)


def _check_priority_class(obj: Obj, old: Obj | None) -> Problems:
    name = obj["metadata"].get("name", "")
    if name.startswith("system-"):
        if SYSTEM_PRIORITIES.get(name) != obj["value"] or obj.get("globalDefault"):
            yield forbidden(
                "metadata.name", "priority class names with 'system-' prefix are reserved for system use only"
            )
    elif obj["value"] > HIGHEST_USER_PRIORITY:
        yield forbidden("value", f"maximum allowed value of a user defined priority is {HIGHEST_USER_PRIORITY}")
    yield from check_choice(obj, "preemptionPolicy", "", PREEMPTION_POLICIES)
    if old:
        if obj["value"] != old["value"]:
            yield forbidden("value", "may not be changed in an update.")
        yield from check_unchanged(obj, old, "", "preemptionPolicy")


def _as_only_default(head: Head, priority_class: Obj) -> Obj:
    check_one_default(priority_class, head.tables[kinds.PRIORITY_CLASSES])
    return priority_class


def _check_deletable(head: Head, name: str) -> None:
    if name in SYSTEM_PRIORITIES:
        raise errors.forbidden(kinds.PRIORITY_CLASSES, name, "this is a system priority class and cannot be deleted")


def _check_runtime_class(obj: Obj, old: Obj | None) -> Problems:
    if not obj.get("handler"):
        yield invalid("handler", "", "must be a lowercase RFC 1123 label")
    yield from check_amounts(obj.get("overhead", EMPTY), "podFixed", "overhead")
    yield from check_labels(obj.get("scheduling", EMPTY).get("nodeSelector", EMPTY), "scheduling.nodeSelector")
    yield from check_tolerations(obj.get("scheduling", EMPTY), "scheduling")


def _check_workload(workload: Obj, old: Obj | None) -> Problems:
    if not (spec := (yield from parsed_spec(workload, WorkloadSpec))):
        return
    yield from check_distinct(each(workload["spec"], "podGroups", "spec"))
    for part, (raw, path) in zip(spec.pod_groups, each(workload["spec"], "podGroups", "spec"), strict=True):
        yield from check_text(f"{path}.name", part.name, dns_label_fault(part.name))
        if (part.policy.basic is None) == (part.policy.gang is None):
            yield invalid(f"{path}.policy", raw["policy"], "must specify exactly one of: `basic`, `gang`")
    if old:
        yield from check_unchanged(workload["spec"], old["spec"], "spec", "podGroups")


STRATEGIES = (
    Strategy(
        KINDS[kinds.PRIORITY_CLASSES],
        validate=_check_priority_class,
        before_store=_as_only_default,
        counts_generations=True,
        has_new_spec=lambda new, old: False,
        deletion=Deletion(check=_check_deletable),
        columns=(
            NAME,
            number("Value", "value"),
            flag("Global-Default", "globalDefault"),
            AGE,
            text("PreemptionPolicy", "preemptionPolicy"),
        ),
    ),
    Strategy(
        KINDS[kinds.RUNTIME_CLASSES], validate=_check_runtime_class, columns=(NAME, text("Handler", "handler"), AGE)
    ),
    Strategy(GANG_KINDS[NATIVE_WORKLOADS], defaults=with_spec_defaults, validate=_check_workload),
)
