"""The kinds of dynamic resource allocation, with the feature gates that Kubernetes 1.34 has on by default."""

from collections.abc import Sequence
from typing import Any

from apiserver.model import errors, kinds
from apiserver.model.devices.pod_claims import allocated_devices, allocation_of, consumers_of
from apiserver.model.kinds import KINDS, NAMESPACES
from apiserver.model.objects import EMPTY, Obj, key_of
from apiserver.model.requests import Request
from apiserver.registry.printers.columns import AGE, NAME, Column, Row, joined, text
from apiserver.registry.state.head import Head
from apiserver.registry.strategy import Deletion, Strategy
from apiserver.registry.validation.devices.claims import (
    check_claim,
    check_claim_status,
    check_claim_template,
    check_class,
    device_id,
)
from apiserver.registry.validation.devices.slices import check_slice
from apiserver.registry.validation.problems import forbidden

ADMIN_ACCESS = "resource.kubernetes.io/admin-access"  # the label of a namespace whose claims may ask for that

# These fields belong to alpha features. Upstream drops them silently while the features' gates are off.
_ALPHA_FIELDS = {
    "devices": (
        *("consumesCounters", "nodeName", "nodeSelector", "allNodes", "taints", "bindsToNode"),
        *("bindingConditions", "bindingFailureConditions", "allowMultipleAllocations", "shareID"),
    ),
    "spec": ("extendedResourceName", "perDeviceNodeSelection", "sharedCounters"),
    "exactly": ("capacity",),
    "firstAvailable": ("capacity",),
    "results": ("shareID", "consumedCapacity"),
}
_FREE_FORM = ("metadata", "attributes", "opaque", "data")


def without_alpha_fields(value: Any, key: str = "") -> Any:
    """Return an object, or the part of one that is held under `key`, without the fields of alpha features."""
    if isinstance(value, list):
        return [without_alpha_fields(item, key) for item in value]
    if not isinstance(value, dict) or key in _FREE_FORM:
        return value
    if key == "capacity":
        return {name: {"value": each.get("value", "0")} for name, each in value.items()}
    dropped = _ALPHA_FIELDS.get(key, ())
    return {name: without_alpha_fields(each, name) for name, each in value.items() if name not in dropped}


def _prepare(obj: Obj, old: Obj | None) -> Obj:
    prepared: Obj = without_alpha_fields(obj)
    return prepared


def _prepare_status(claim: Obj, old: Obj) -> Obj:
    """Also drop what a driver has reported of the devices that are no longer allocated."""
    status = without_alpha_fields(claim["status"])
    freed = set(map(device_id, allocated_devices(old))) - set(map(device_id, allocated_devices(claim)))
    if kept := [each for each in status.pop("devices", ()) if device_id(each) not in freed]:
        status["devices"] = kept
    return {**claim, "status": status}


def _admit(head: Head, request: Request, obj: Obj, old: Obj | None) -> Obj:
    if not (old or request.restore):
        asked = obj["spec"].get("spec", obj["spec"])["devices"].get("requests", ())
        _check_admin_access(head, obj, [each.get("exactly", EMPTY) for each in asked], "spec.devices.requests")
    return obj


def _admit_allocation(head: Head, claim: Obj) -> Obj:
    old = head.tables[kinds.RESOURCE_CLAIMS].get(key_of(claim))
    if old and allocation_of(old) is None:
        _check_admin_access(head, claim, allocated_devices(claim), "status.allocation.devices.results")
    return claim


def _check_admin_access(head: Head, obj: Obj, entries: Sequence[Obj], path: str) -> None:
    """Refuse a request or a result with admin access in a namespace that does not allow that."""
    metadata = obj["metadata"]
    if (index := next((index for index, each in enumerate(entries) if each.get("adminAccess")), None)) is None:
        return
    labels = head.get(NAMESPACES, "", metadata["namespace"])["metadata"].get("labels", EMPTY)
    if labels.get(ADMIN_ACCESS) != "true":
        why = f"admin access to devices requires the `{ADMIN_ACCESS}: true` label on the containing namespace"
        problems = [forbidden(f"{path}[{index}].adminAccess", why)]
        raise errors.invalid_for(obj["kind"], "resource.k8s.io", metadata.get("name", ""), problems)


def _state(claim: Row) -> str:
    states = {
        "deleted": claim.at("metadata.deletionTimestamp"),
        "allocated": allocation_of(claim.raw) is not None,
        "reserved": consumers_of(claim.raw),
    }
    return joined((name for name, holds in states.items() if holds), "pending")


_DELETION = Deletion(returns_object=True)
STRATEGIES = (
    Strategy(
        KINDS[kinds.DEVICE_CLASSES],
        prepare=_prepare,
        counts_generations=True,
        validate=check_class,
        deletion=_DELETION,
        columns=(NAME, AGE),
    ),
    Strategy(
        KINDS[kinds.RESOURCE_CLAIMS],
        admit=_admit,
        prepare=_prepare,
        prepare_status=_prepare_status,
        before_store=_admit_allocation,
        validate=check_claim,
        validate_status=check_claim_status,
        deletion=_DELETION,
        columns=(NAME, Column("State", _state), AGE),
    ),
    Strategy(
        KINDS[kinds.RESOURCE_CLAIM_TEMPLATES],
        admit=_admit,
        prepare=_prepare,
        validate=check_claim_template,
        deletion=_DELETION,
        columns=(NAME, AGE),
    ),
    Strategy(
        KINDS[kinds.RESOURCE_SLICES],
        prepare=_prepare,
        counts_generations=True,
        validate=check_slice,
        deletion=_DELETION,
        columns=(
            NAME,
            text("Node", "spec.nodeName"),
            text("Driver", "spec.driver"),
            text("Pool", "spec.pool.name"),
            AGE,
        ),
    ),
)
