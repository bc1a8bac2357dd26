"""Checks that an update or a resize changes only the few mutable fields of a pod's spec."""

from apiserver.model.core.shape import is_sidecar, qos_class
from apiserver.model.objects import EMPTY, Obj, merge_patch
from apiserver.registry.validation.containers import RESIZABLE
from apiserver.registry.validation.placement import REQUIRED
from apiserver.registry.validation.problems import Problems, each, forbidden, invalid

CONTAINER_LISTS = ("containers", "initContainers")

_FROZEN = (
    "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,"
    "`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),"
    "`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)"
)


def check_spec_update(spec: Obj, old: Obj) -> Problems:
    for key in CONTAINER_LISTS:
        if len(spec.get(key, ())) != len(old.get(key, ())):
            yield forbidden(f"spec.{key}", "pod updates may not add or remove containers")
            return
    if "activeDeadlineSeconds" in old and spec.get("activeDeadlineSeconds", 2**63) > old["activeDeadlineSeconds"]:
        why = "must be less than or equal to previous value"
        yield invalid("spec.activeDeadlineSeconds", spec.get("activeDeadlineSeconds"), why)
    kept = [_without(toleration, "tolerationSeconds") for toleration in spec.get("tolerations", ())]
    if any(_without(toleration, "tolerationSeconds") not in kept for toleration in old.get("tolerations", ())):
        yield forbidden("spec.tolerations", "existing toleration can not be modified except its tolerationSeconds")
    for gate, place in each(spec, "schedulingGates", "spec"):
        if gate not in old.get("schedulingGates", ()):
            why = f"only deletion is allowed, but found new scheduling gate '{gate.get('name')}'"
            yield forbidden(f"{place}.name", why)
    gated = "schedulingGates" in old
    if gated:
        yield from _check_narrowing(spec, old)
    if _frozen_part(spec, gated) != _frozen_part(old, gated):
        yield forbidden("spec", _FROZEN)


def check_resize(spec: Obj, old: Obj) -> Problems:
    """Check a resize. `spec` is valid, and differs from `old` only in its containers' resources and resize policies."""
    if "resources" in old:
        yield forbidden("spec", "pods with pod-level resources cannot be resized")
        return
    if qos_class(spec) != qos_class(old):
        yield invalid("spec", qos_class(old), "Pod QOS Class may not change as a result of resizing")
    for key in CONTAINER_LISTS:
        for (container, place), before in zip(each(spec, key, "spec"), old.get(key, ()), strict=True):
            new, was = container["resources"], before["resources"]
            for which in ("requests", "limits"):
                if was.get(which, EMPTY).keys() - new.get(which, EMPTY).keys():
                    yield forbidden(f"{place}.resources.{which}", f"resource {which} cannot be removed")
            if key == "initContainers" and not is_sidecar(container) and new != was:
                yield forbidden("spec", "resources for non-sidecar init containers are immutable")
            elif _fixed_resources(new) != _fixed_resources(was):
                yield forbidden("spec", "only cpu and memory resources are mutable")


def _check_narrowing(spec: Obj, old: Obj) -> Problems:
    """Check that an update of a gated pod only narrows the set of nodes on which it may run."""
    selector = spec.get("nodeSelector", {})
    if not old.get("nodeSelector", EMPTY).items() <= selector.items():
        why = "only additions to spec.nodeSelector are allowed (no mutations or deletions)"
        yield invalid("spec.nodeSelector", selector, why)
    terms, before = _required_terms(spec), _required_terms(old)
    path = f"spec.affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms"
    if before and len(terms) != len(before):
        yield invalid(path, terms, "no additions/deletions to non-empty NodeSelectorTerms list are allowed")
        return
    for index, (term, was) in enumerate(zip(terms, before, strict=False)):
        if (term and not was) or any(term.get(key, [])[: len(items)] != items for key, items in was.items()):
            yield invalid(f"{path}[{index}]", term, "only additions are allowed (no mutations or deletions)")


def _required_terms(spec: Obj) -> list[Obj]:
    selector = spec.get("affinity", EMPTY).get("nodeAffinity", EMPTY).get(REQUIRED, EMPTY)
    return list(selector.get("nodeSelectorTerms", ()))


def _frozen_part(spec: Obj, gated: bool) -> Obj:
    frozen = _without(spec, "activeDeadlineSeconds", "tolerations", "schedulingGates")
    frozen.update({key: [_without(each, "image") for each in spec.get(key, ())] for key in CONTAINER_LISTS})
    narrowable = {"nodeSelector": None, "affinity": {"nodeAffinity": None}} if gated else {}
    return dict(merge_patch(frozen, narrowable))


def _fixed_resources(resources: Obj) -> list[object]:
    return [resources.get("claims"), *(_without(resources.get(key, {}), *RESIZABLE) for key in ("requests", "limits"))]


def _without(holder: Obj, *keys: str) -> Obj:
    return {key: value for key, value in holder.items() if key not in keys}
