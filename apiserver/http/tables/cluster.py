"""Nodes, events, and the kinds that set a cluster's policy."""

from apiserver.http.tables.columns import (
    AGE,
    NAME,
    NONE,
    UNKNOWN,
    Column,
    Shown,
    count,
    flag,
    joined,
    number,
    text,
    wide,
)
from apiserver.model import kinds
from apiserver.model.objects import EMPTY, condition_of

_ROLE_PREFIX = "node-role.kubernetes.io/"


def _node_status(node: Shown) -> str:
    readiness = "Ready" if node.holds("Ready") else "NotReady" if condition_of(node.raw, "Ready") else "Unknown"
    return f"{readiness},SchedulingDisabled" if node.at("spec.unschedulable") else readiness


def _roles(node: Shown) -> str:
    labels = node.at("metadata.labels", EMPTY)
    roles = {key.removeprefix(_ROLE_PREFIX) for key in labels if key.startswith(_ROLE_PREFIX)}
    return joined(sorted((roles | {labels.get("kubernetes.io/role", "")}) - {""}))


def _address(name: str, type_: str) -> Column:
    def first(node: Shown) -> object:
        return next(
            (each.get("address") for each in node.at("status.addresses", ()) if each.get("type") == type_), NONE
        )

    return Column(name, first)


def _event_columns(
    about: str, message: str, component: str, host: str, first: str, last: str, times: str
) -> tuple[Column, ...]:
    """The two event kinds hold the same facts under different names."""

    def first_seen(event: Shown) -> str:
        return event.since(event.at(first) or event.at("eventTime"))

    def last_seen(event: Shown) -> str:
        seen = event.at("series.lastObservedTime") or event.at(last)
        return event.since(seen) if seen else first_seen(event)

    def subject(event: Shown) -> str:
        return "/".join(filter(None, (event.at(f"{about}.kind", "").lower(), event.at(f"{about}.name"))))

    def source(event: Shown) -> str:
        who = event.at(component) or event.at("reportingComponent") or event.at("reportingController", "")
        where = event.at(host) or event.at("reportingInstance")
        return f"{who}, {where}" if where else str(who)

    return (
        Column("Last Seen", last_seen),
        text("Type", "type"),
        text("Reason", "reason"),
        Column("Object", subject),
        *wide(text("Subobject", f"{about}.fieldPath"), Column("Source", source)),
        Column("Message", lambda event: event.at(message, "").strip()),
        *wide(
            Column("First Seen", first_seen),
            Column("Count", lambda event: event.at("series.count") or event.at(times) or 1),
            NAME,
        ),
    )


def _quota_use(name: str, of_limits: bool) -> Column:
    def use(quota: Shown) -> str:
        used, hard = quota.at("status.used", EMPTY), sorted(quota.at("status.hard", EMPTY).items())
        return ", ".join(
            f"{key}: {used.get(key, 0)}/{most}" for key, most in hard if key.startswith("limits.") == of_limits
        )

    return Column(name, use)


CLUSTER_COLUMNS = {
    kinds.NODES: (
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
    ),
    kinds.NAMESPACES: (NAME, text("Status", "status.phase"), AGE),
    kinds.EVENTS: _event_columns(
        "involvedObject", "message", "source.component", "source.host", "firstTimestamp", "lastTimestamp", "count"
    ),
    kinds.EVENTS_V1: _event_columns(
        *("regarding", "note", "deprecatedSource.component", "deprecatedSource.host"),
        *("deprecatedFirstTimestamp", "deprecatedLastTimestamp", "deprecatedCount"),
    ),
    kinds.RESOURCE_QUOTAS: (NAME, _quota_use("Request", False), _quota_use("Limit", True), AGE),
    kinds.PRIORITY_CLASSES: (
        NAME,
        number("Value", "value"),
        flag("Global-Default", "globalDefault"),
        AGE,
        text("PreemptionPolicy", "preemptionPolicy"),
    ),
    kinds.RUNTIME_CLASSES: (NAME, text("Handler", "handler"), AGE),
    kinds.FAULTS: (
        *(NAME, text("Phase", "status.phase"), text("Strikes", "status.strikes")),
        *(AGE, text("Message", "status.message")),
    ),
    kinds.LEASES: (NAME, text("Holder", "spec.holderIdentity"), AGE),
    kinds.MUTATING_WEBHOOKS: (NAME, count("Webhooks", "webhooks"), AGE),
    kinds.VALIDATING_WEBHOOKS: (NAME, count("Webhooks", "webhooks"), AGE),
}
