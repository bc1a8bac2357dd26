"""Defaults and checks for Kueue's kinds."""

from itertools import islice

import msgspec

from apiserver.model.core.node import HOSTNAME_LABEL
from apiserver.model.errors import Problem
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.schema.conformance import WrongTypeError, conform, spell
from apiserver.model.values.names import subdomain_fault
from apiserver.model.values.quantity import canonical_quantity, parse_amount
from apiserver.registry import defaults
from apiserver.registry.validation.placement import check_tolerations
from apiserver.registry.validation.pods import check_template
from apiserver.registry.validation.problems import (
    MAX_PROBLEMS,
    Problems,
    check_distinct,
    check_labels,
    check_selector,
    check_unchanged,
    duplicate,
    each,
    invalid,
    required,
)
from emulator.addons.kueue.api import specs
from emulator.addons.kueue.api.fields import SPECS, idle_fields, spec_of, with_defaults
from emulator.addons.kueue.api.status import CheckState, Status, parse_spread, reserved_quota

_ONCE_UNCHECKED = ("AdmissionCheck", "ProvisioningRequestConfig")


class _RefusedError(Exception):
    """Stops all further checks. Its one argument is the Problem to report."""


def checked(obj: Obj, old: Obj | None, subresource: str) -> tuple[Obj, list[Problem], tuple[str, ...]]:
    """Return the object with its defaults, its problems, and its warnings. For a stored object, `old` is `obj`."""
    is_stored = old is obj  # earlier releases did not check all that is checked now
    kind, warnings = obj["kind"], []
    try:
        if kind == "WorkloadPriorityClass":
            _convert(obj, specs.WorkloadPriorityClass, "")
        if kind not in SPECS or (is_stored and kind in _ONCE_UNCHECKED):
            return obj, [], ()
        problems: list[Problem] = []
        if not subresource:
            warnings = [f"{spell(path)}: {text}" for path, text in idle_fields(obj)]
            obj = {**obj, "spec": _typed_spec(obj)}
            problems += islice(_CHECKS[kind](obj["spec"], old), MAX_PROBLEMS)
        if not (is_stored or problems):
            problems += _check_later_rules(obj, subresource)
        if obj.get("status") and not problems:
            problems += _check_status(obj)
    except _RefusedError as error:
        problems = [error.args[0]]
    return obj, problems, tuple(warnings)


def _convert(value: object, type_: type, path: str) -> None:
    try:
        msgspec.convert(value, type_)
    except msgspec.ValidationError as error:
        raise _refusal(error, path) from None


def _refusal(error: msgspec.ValidationError, path: str) -> _RefusedError:
    cause, _, place = str(error).partition(" - at `$")
    field = path + place.removesuffix("`")
    if (absent := cause.removeprefix("Object missing required field `")) != cause:
        return _RefusedError(required(f"{field}.{absent[:-1]}".lstrip(".")))
    return _RefusedError(Problem(field.lstrip("."), f"Invalid value: {cause}"))


def _typed_spec(obj: Obj) -> Obj:
    try:
        spec = with_defaults(spec_of(obj))
    except msgspec.ValidationError as error:
        raise _refusal(error, "spec") from None
    _conform(spec, "namespaceSelector", "meta/v1.LabelSelector", "spec")
    _conform(spec, "tolerations", "[]core/v1.Toleration", "spec")
    for pod_set, place in each(spec, "podSets", "spec"):
        _conform(pod_set, "template", "core/v1.PodTemplateSpec", place)
    return spec


def _conform(holder: Obj, key: str, type_: str, path: str) -> None:
    """Type-check and default a field whose type is one of Kubernetes' own, such as a pod template."""
    if key in holder:
        try:
            holder[key] = defaults.with_defaults(conform(holder[key], type_).value, type_)
        except WrongTypeError as error:
            raise _RefusedError(Problem(spell((path, key, *error.path)), f"Invalid value: {error.cause}")) from None


def _check_later_rules(obj: Obj, subresource: str) -> Problems:
    """Check the fields of admission checks and of partial admission."""
    if subresource:
        if isinstance(status := obj.get("status"), dict) and obj["kind"] == "Workload":
            _convert(states := status.get("admissionChecks") or [], list[CheckState], "status.admissionChecks")
            for state, path in each({"admissionChecks": states}, "admissionChecks", "status"):
                for update, place in each(state, "podSetUpdates", path):
                    _conform(dict(update), "tolerations", "[]core/v1.Toleration", place)
        return
    spec, path = obj["spec"], "spec.admissionChecksStrategy"
    for pod_set, place in each(spec, "podSets", "spec"):
        if pod_set.get("minCount", 0) > pod_set["count"]:
            yield invalid(f"{place}.minCount", pod_set["minCount"], "should be positive and less or equal to count")
    if strategy := spec.get("admissionChecksStrategy"):
        _convert(strategy, specs.ChecksStrategy, path)
        yield from check_distinct(each(strategy, "admissionChecks", path))


def _check_status(obj: Obj) -> Problems:
    _convert(status := obj["status"], Status, "status")
    if obj["kind"] == "Workload" and (admission := status.get("admission")):
        try:
            reserved_quota(obj["spec"]["podSets"], status)
            for assignment in admission["podSetAssignments"]:
                if assignment.get("topologyAssignment"):
                    parse_spread(assignment["topologyAssignment"])
        except (AttributeError, LookupError, TypeError, ValueError):
            yield invalid("status.admission", admission, "has a malformed quantity or topology assignment")


def _check_flavor(spec: Obj, old: Obj | None) -> Problems:
    yield from check_labels(spec.get("nodeLabels", EMPTY), "spec.nodeLabels")
    yield from check_tolerations(spec, "spec")
    if "topologyName" in spec and "nodeLabels" not in spec:
        yield required("spec.nodeLabels", "at least one nodeLabel is required when topology is set")


def _check_cluster_queue(spec: Obj, old: Obj | None) -> Problems:
    yield from _check_quotas(spec, "cohortName")
    yield from check_selector(spec.get("namespaceSelector"), "spec.namespaceSelector")
    preemption, fungibility = spec["preemption"], spec["flavorFungibility"]
    if preemption["reclaimWithinCohort"] == "Never" and preemption["borrowWithinCohort"]["policy"] != "Never":
        yield invalid("spec.preemption", preemption, "reclaimWithinCohort=Never and borrowWithinCohort.Policy!=Never")
    if "preference" in fungibility and "MayStopSearch" in fungibility.values():
        why = "can only be set when both whenCanBorrow and whenCanPreempt are TryNextFlavor"
        yield invalid("spec.flavorFungibility.preference", fungibility["preference"], why)


def _check_quotas(spec: Obj, parent_key: str) -> Problems:
    if "fairSharing" in spec:
        yield from _check_amount(spec["fairSharing"], "weight", "spec.fairSharing")
    groups, covered = list(each(spec, "resourceGroups", "spec")), set()
    yield from check_distinct(flavor for group, place in groups for flavor in each(group, "flavors", place))
    for group, path in groups:
        for index, name in enumerate(group["coveredResources"]):
            if name in covered:
                yield duplicate(f"{path}.coveredResources[{index}]", name)
            covered.add(name)
        for flavor, place in each(group, "flavors", path):
            listed = [quota["name"] for quota in flavor["resources"]]
            if sorted(listed) != sorted(group["coveredResources"]):
                yield invalid(f"{place}.resources", listed, "must match the names in coveredResources")
            for quota, spot in each(flavor, "resources", place):
                yield from _check_quota(quota, spot, "" if spec.get(parent_key) else parent_key)


def _check_quota(quota: Obj, path: str, lacking: str) -> Problems:
    keys = [key for key in ("nominalQuota", "borrowingLimit", "lendingLimit") if key in quota]
    if problems := [problem for key in keys for problem in _check_amount(quota, key, path, quota["name"])]:
        yield from problems
    elif lacking:
        yield from (invalid(f"{path}.{key}", quota[key], f"must be nil when {lacking} is empty") for key in keys[1:])
    elif parse_amount(quota["name"], quota.get("lendingLimit", 0)) > parse_amount(quota["name"], quota["nominalQuota"]):
        yield invalid(f"{path}.lendingLimit", quota["lendingLimit"], "must be less than or equal to the nominalQuota")


def _check_amount(holder: Obj, key: str, path: str, resource: str = "") -> Problems:
    try:
        parse_amount(resource, holder[key])
        if isinstance(holder[key], float):
            holder[key] = canonical_quantity(holder[key])
    except ValueError as error:
        yield invalid(f"{path}.{key}", holder[key], str(error))


def _check_cohort(spec: Obj, old: Obj | None) -> Problems:
    return _check_quotas(spec, "parentName")


def _check_local_queue(spec: Obj, old: Obj | None) -> Problems:
    return check_unchanged(spec, old["spec"] if old else spec, "spec", "clusterQueue")


def _check_admission_check(spec: Obj, old: Obj | None) -> Problems:
    before = old.get("spec") if old else None
    is_set = isinstance(before, dict) and "controllerName" in before
    return check_unchanged(spec, before if is_set and before else spec, "spec", "controllerName")


def _check_provisioning_config(spec: Obj, old: Obj | None) -> Problems:
    if fault := subdomain_fault(name := spec["provisioningClassName"]):
        yield invalid("spec.provisioningClassName", name, fault)


def _check_topology(spec: Obj, old: Obj | None) -> Problems:
    yield from check_distinct(each(spec, "levels", "spec"), "nodeLabel", ".nodeLabel")
    if {"nodeLabel": HOSTNAME_LABEL} in spec["levels"][:-1]:
        yield invalid("spec.levels", spec["levels"], f"the {HOSTNAME_LABEL} label can only be used at the lowest level")


def _check_workload(spec: Obj, old: Obj | None) -> Problems:
    yield from check_distinct(each(spec, "podSets", "spec"))
    for pod_set, place in each(spec, "podSets", "spec"):
        # Nothing is run from a Workload, so it needs no image. One that requests more than its limits waits.
        for problem in check_template(pod_set["template"], f"{place}.template"):
            if not (problem.field.endswith(".image") or " limit of " in problem[1]):
                yield problem
    if old and (old.get("status") or EMPTY).get("admission"):
        yield from check_unchanged(spec, old["spec"], "spec", "queueName")
        if _sizes(spec) != _sizes(old["spec"]):
            yield invalid("spec.podSets", _sizes(spec), "field is immutable while quota is reserved")


def _sizes(spec: Obj) -> list[tuple[str, int]]:
    return [(pod_set["name"], pod_set["count"]) for pod_set in spec["podSets"]]


_CHECKS = {
    "ResourceFlavor": _check_flavor,
    "ClusterQueue": _check_cluster_queue,
    "Cohort": _check_cohort,
    "LocalQueue": _check_local_queue,
    "Topology": _check_topology,
    "Workload": _check_workload,
    "AdmissionCheck": _check_admission_check,
    "ProvisioningRequestConfig": _check_provisioning_config,
}
