"""The Priority plugin: it turns a pod's PriorityClass into a number."""

from collections.abc import Mapping

from apiserver.model.objects import Obj
from apiserver.registry.admission.refusal import ForbiddenError
from apiserver.registry.defaults import PREEMPT_LOWER_PRIORITY

HIGHEST_USER_PRIORITY = 1_000_000_000


def priority_fields(spec: Obj, classes: Mapping[str, Obj]) -> Obj:
    """Return the fields that a pod's spec gets from its PriorityClass, or from the default one."""
    name = spec.get("priorityClassName") or _default_class(classes)
    if name and name not in classes:
        raise ForbiddenError(f"no PriorityClass with name {name} was found")
    fields: Obj = {"priority": 0, "preemptionPolicy": PREEMPT_LOWER_PRIORITY}
    if name:
        found = classes[name]
        fields = {"priorityClassName": name, "priority": found["value"], "preemptionPolicy": found["preemptionPolicy"]}
    for key, what in (
        ("priority", "integer value of priority"),
        ("preemptionPolicy", "string value of PreemptionPolicy"),
    ):
        if spec.get(key, fields[key]) != fields[key]:
            raise ForbiddenError(
                f"the {what} ({spec[key]}) must not be provided in pod spec; "
                f"priority admission controller computed {fields[key]} from the given PriorityClass name"
            )
    return fields


def check_one_default(new: Obj, classes: Mapping[str, Obj]) -> None:
    if new.get("globalDefault") and (name := _default_class(classes)) not in ("", new["metadata"]["name"]):
        raise ForbiddenError(f"PriorityClass {name} is already marked as default. Only one default can exist")


def _default_class(classes: Mapping[str, Obj]) -> str:
    return next((name for name, each in classes.items() if each.get("globalDefault")), "")
