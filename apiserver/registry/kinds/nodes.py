"""The strategies of Nodes and Leases."""

from apiserver.model import kinds
from apiserver.model.core.node import TAINT_EFFECTS, parse_node
from apiserver.model.emulation.node_fault import FAULT, fault_of
from apiserver.model.errors import Problem
from apiserver.model.kinds import KINDS
from apiserver.model.objects import EMPTY, Obj, condition_of
from apiserver.model.values.names import (
    key_fault,
    label_value_fault,
)
from apiserver.registry.printers.columns import (
    AGE,
    NAME,
    NONE,
    UNKNOWN,
    Column,
    Row,
    joined,
    text,
    wide,
)
from apiserver.registry.strategy import Strategy
from apiserver.registry.validation.problems import (
    Problems,
    check_amounts,
    check_choice,
    check_counts,
    check_range,
    check_text,
    duplicate,
    each,
    forbidden,
)

_ROLE_PREFIX = "node-role.kubernetes.io/"


def _check_node(node: Obj, old: Obj | None) -> Problems:
    seen = set()
    for taint, place in each(node["spec"], "taints", "spec"):
        key, value = taint.get("key", ""), taint.get("value", "")
        yield from check_text(f"{place}.key", key, key_fault(key))
        yield from check_text(f"{place}.value", value, label_value_fault(value))
        yield from check_choice(taint, "effect", place, TAINT_EFFECTS, needed=True)
        if (key, taint.get("effect")) in seen:
            yield duplicate(place, taint)
        seen.add((key, taint.get("effect")))
    for key in ("podCIDR", "providerID"):
        if old and key in old["spec"] and node["spec"].get(key) != old["spec"][key]:
            yield forbidden(f"spec.{key}", f'node updates may not change {key} except from "" to valid')
    try:
        fault_of(node)
    except ValueError as error:
        yield Problem(f"metadata.annotations[{FAULT}]", f"Invalid value: {error}")
    for key in ("capacity", "allocatable"):
        yield from check_amounts(node["status"], key, "status")


def _check_lease(lease: Obj, old: Obj | None) -> Problems:
    yield from check_range(lease["spec"], "leaseDurationSeconds", "spec", 1, 2**31 - 1)
    yield from check_counts(lease["spec"], "spec", "leaseTransitions")


def _node_status(node: Row) -> str:
    readiness = "Ready" if node.holds("Ready") else "NotReady" if condition_of(node.raw, "Ready") else "Unknown"
    return f"{readiness},SchedulingDisabled" if node.at("spec.unschedulable") else readiness


def _roles(node: Row) -> str:
    labels = node.at("metadata.labels", EMPTY)
    roles = {key.removeprefix(_ROLE_PREFIX) for key in labels if key.startswith(_ROLE_PREFIX)}
    return joined(sorted((roles | {labels.get("kubernetes.io/role", "")}) - {""}))


def _address(name: str, type_: str) -> Column:
    def first(node: Row) -> object:
        return next(
            (each.get("address") for each in node.at("status.addresses", ()) if each.get("type") == type_), NONE
        )

    return Column(name, first)


_NODE_COLUMNS = (
    NAME,
    Column("Status", _node_status),
    Column("Roles", _roles),
    AGE,
    text("Version", "status.nodeInfo.kubeletVersion"),
    *wide(
        _address("Internal-IP", "InternalIP"),
        _address("External-IP", "ExternalIP"),
        text("OS-Image", "status.nodeInfo.osImage", UNKNOWN),
        text("Kernel-Version", "status.nodeInfo.kernelVersion", UNKNOWN),
        text("Container-Runtime", "status.nodeInfo.containerRuntimeVersion", UNKNOWN),
    ),
)
STRATEGIES = (
    Strategy(
        KINDS[kinds.NODES],
        validate=_check_node,
        validate_status=_check_node,
        keeps_status_on_create=True,
        check_stored=parse_node,
        columns=_NODE_COLUMNS,
    ),
    Strategy(
        KINDS[kinds.LEASES],
        validate=_check_lease,
        allows_create_on_update=True,
        columns=(NAME, text("Holder", "spec.holderIdentity"), AGE),
    ),
)
