"""What KEDA's admission webhook checks: an object itself, and its clashes with the other objects of its namespace."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy

from apiserver.model.core.shape import container_resources
from apiserver.model.errors import ApiError, Problem
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import DEPLOYMENTS, HPAS, LIMIT_RANGES, STATEFUL_SETS
from apiserver.model.objects import EMPTY, Obj, object_key
from apiserver.model.schema.conformance import Path, WrongTypeError, conform, spell
from apiserver.registry.kinds.batch import check_job_template
from apiserver.registry.state.head import Head
from apiserver.registry.validation.problems import Problems
from emulator.addons.autoscaling.keda.children import job_spec
from emulator.addons.autoscaling.keda.kinds import SCALED_OBJECTS
from emulator.addons.autoscaling.keda.specs import ScaledObject, parse_scaled_job, parse_scaled_object, spec_of
from emulator.addons.autoscaling.keda.triggers import trigger_warnings
from emulator.addons.autoscaling.server.parsing import check_parses
from emulator.controllers.base.ownership import owners_of

_LONGEST_NAME = 63  # the names become label values
_WORKLOADS = {"Deployment": DEPLOYMENTS, "StatefulSet": STATEFUL_SETS}


def check(obj: Obj, old: Obj | None) -> Problems:
    """Check a ScaledObject or a ScaledJob. An object that is stored may always lose its finalizer."""
    if old and _inputs(obj) == _inputs(old):
        return
    if obj["kind"] == "ScaledObject":
        yield from check_parses(parse_scaled_object, obj, old)
    else:
        yield from list(check_parses(parse_scaled_job, obj, old)) or _check_job(obj)


def warnings(obj: Obj) -> list[tuple[Path, str]]:
    with suppress(InputError):
        return list(trigger_warnings(spec_of(obj)["triggers"]))
    return []


def admit(head: Head, obj: Obj, old: Obj | None) -> None:
    """Refuse a new spec of a ScaledObject that clashes. One from a dump, which has a status, has been admitted."""
    if obj.get("spec") == old["spec"] if old else obj.get("status"):
        return
    try:
        spec = parse_scaled_object(obj)
    except InputError:  # validation will say what is wrong
        return
    if why := next(_clashes(head, obj["metadata"], spec), None):
        raise ApiError(403, "Forbidden", f'admission webhook "vscaledobject.kb.io" denied the request: {why}')


def _inputs(obj: Obj) -> tuple[object, object]:
    return obj.get("spec"), obj["metadata"].get("annotations")


def _check_job(obj: Obj) -> Problems:
    path = "spec.jobTargetRef"
    try:
        typed = deepcopy(conform(obj["spec"]["jobTargetRef"], "batch/v1.JobSpec").value)
    except WrongTypeError as error:
        yield Problem(f"{path}.{spell(error.path)}", f"Invalid value: {error.cause}")
        return
    for field, why in check_job_template({"spec": job_spec(typed, obj["metadata"].get("name", ""))}, ""):
        yield Problem(path + field.removeprefix(".spec"), why)


def _clashes(head: Head, metadata: Obj, spec: ScaledObject) -> Iterator[str]:
    name, namespace, target = metadata.get("name", ""), metadata["namespace"], spec.target
    workload = f"the workload '{target['name']}' of type '{target['apiVersion']}.{target['kind']}'"
    if len(longest := max(name, spec.hpa_name, key=len)) > _LONGEST_NAME:
        yield f"the name '{longest}' must be no more than {_LONGEST_NAME} characters"
    for other in _neighbours(head, SCALED_OBJECTS, namespace):
        if (other_name := other["metadata"]["name"]) != name:
            if _is_same(other["spec"]["scaleTargetRef"], target):
                yield f"{workload} is already managed by the ScaledObject '{other_name}'"
            if (other.get("status") or EMPTY).get("hpaName") == spec.hpa_name:
                yield f"the HPA '{spec.hpa_name}' is already managed by the ScaledObject '{other_name}'"
    takes_over = _annotation(metadata, "scaledobject.keda.sh/transfer-hpa-ownership") == "true"
    for hpa in _neighbours(head, HPAS, namespace):
        hpa_name = hpa["metadata"]["name"]
        is_own = any((each["kind"], each["name"]) == ("ScaledObject", name) for each in owners_of(hpa))
        is_exempt = _annotation(hpa["metadata"], "validations.keda.sh/hpa-ownership") == "false"
        is_taken = takes_over and hpa_name == spec.hpa_name
        if _is_same(hpa["spec"]["scaleTargetRef"], target) and not (is_own or is_exempt or is_taken):
            yield f"{workload} is already managed by the hpa '{hpa_name}'"
    if target["kind"] in _WORKLOADS:
        yield from _resource_faults(head, namespace, spec)


def _resource_faults(head: Head, namespace: str, spec: ScaledObject) -> Iterator[str]:
    if not (spec.least or any(trigger.is_external for trigger in spec.triggers)):
        yield "scaledobject has only cpu/memory triggers AND minReplica is 0 (scale to zero doesn't work in this case)"
    workload = head.tables[_WORKLOADS[spec.target["kind"]]].get(object_key(namespace, spec.target["name"]))
    ranges = (item for each in head.in_namespace(LIMIT_RANGES, namespace) for item in each["spec"].get("limits", ()))
    defaulted = {name for item in ranges for name in item.get("defaultRequest", ())}
    for container in workload["spec"]["template"]["spec"]["containers"] if workload else ():
        stated = container_resources(container, "limits") | container_resources(container)
        for trigger in spec.triggers:
            is_read = not trigger.is_external and trigger.container in ("", container["name"])
            if is_read and not stated.get(trigger.type) and trigger.type not in defaulted:
                lack = f"the container {container['name']} doesn't have the {trigger.type} request defined"
                yield f"the scaledobject has a {trigger.type} trigger but {lack}"


def _neighbours(head: Head, resource: str, namespace: str) -> Iterator[Obj]:
    return (each for each in head.tables[resource].values() if each["metadata"]["namespace"] == namespace)


def _is_same(reference: Obj, target: Obj) -> bool:
    return (reference.get("kind") or "Deployment", reference["name"]) == (target["kind"], target["name"])


def _annotation(metadata: Obj, key: str) -> str | None:
    return (metadata.get("annotations") or EMPTY).get(key)
