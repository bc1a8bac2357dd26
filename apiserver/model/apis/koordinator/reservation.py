"""Koordinator's Reservation: room on a node that only certain pods may use."""

from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import MsgspecError, Struct, convert, json

from apiserver.model.apis.gangs import Quantities
from apiserver.model.core.node import Taint
from apiserver.model.core.pod import Pod, parse_pod
from apiserver.model.objects import EMPTY, Labels, Obj
from apiserver.model.values.quantity import Resources, parse_resources
from apiserver.model.values.selectors import label_selector, matches

PREFIX = "scheduling.koordinator.sh/"
ALLOCATED, RESERVE_POD = PREFIX + "reservation-allocated", PREFIX + "reserve-pod"
PENDING, AVAILABLE, SUCCEEDED, FAILED = "Pending", "Available", "Succeeded", "Failed"
HIGHEST_PRIORITY = 2**31 - 1


class _Reference(Struct, rename="camel"):
    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = None

    def names(self, owner: Obj) -> bool:
        wanted = {"apiVersion": self.api_version, "kind": self.kind, "name": self.name, "uid": self.uid}
        is_same = all(value in ("", owner.get(key)) for key, value in wanted.items())
        return is_same and self.controller in (None, owner.get("controller"))


class Owner(Struct, rename="camel"):
    """Pods that may use a Reservation. All the given parts must match."""

    object: _Reference | None = None
    controller: _Reference | None = None
    label_selector: Obj | None = None

    def includes(self, pod: Pod) -> bool:
        if (own := self.object) and not (
            own.namespace in ("", pod.namespace) and own.name in ("", pod.name) and own.uid in ("", pod.uid)
        ):
            return False
        if (above := self.controller) and not (
            above.namespace in ("", pod.namespace)
            and any(map(above.names, pod.raw["metadata"].get("ownerReferences") or ()))
        ):
            return False
        return not self.label_selector or matches(label_selector(self.label_selector), pod.labels)


class _Taint(Struct):
    key: str
    effect: str
    value: str = ""


class ReservationSpec(Struct, rename="camel"):
    """The fields of a Reservation's spec that have an effect, with the defaults of its definition."""

    template: Obj
    owners: list[Owner]
    ttl: str = "24h"
    expires: datetime | None = None
    allocate_once: bool = True
    allocate_policy: Literal["", "Default", "Aligned", "Restricted"] = ""
    unschedulable: bool = False
    taints: list[_Taint] = []

    @property
    def pods(self) -> int:
        return 1


class ReservationStatus(Struct, rename="camel"):
    """The fields of a Reservation's status that are read."""

    phase: str = PENDING
    node_name: str = ""
    allocatable: Quantities = {}
    conditions: list[dict[str, str | None]] = []


class _RestrictedOptions(Struct):
    resources: list[str] = []


class _Allocated(Struct):
    uid: str = ""


class Reservation(NamedTuple):
    """A Reservation, parsed."""

    name: str
    uid: str
    labels: Labels
    spec: ReservationSpec
    phase: str
    node: str  # empty until it is scheduled
    allocatable: Resources
    counted: frozenset[str]  # the resources that owners take from it
    pod: Pod  # the pod that stands for it while it is scheduled
    raw: Obj

    @property
    def policy(self) -> str:
        return self.spec.allocate_policy or "Default"

    @property
    def taints(self) -> list[Taint]:
        return [
            Taint(each.key, each.value, each.effect) for each in self.spec.taints if each.effect != "PreferNoSchedule"
        ]

    def is_for(self, pod: Pod) -> bool:
        return any(owner.includes(pod) for owner in self.spec.owners)


def parse_reservation(raw: Obj) -> Reservation:
    metadata, spec = raw["metadata"], convert(raw["spec"], ReservationSpec)
    status, pod = convert(raw.get("status") or {}, ReservationStatus), _reserve_pod(raw, spec.template)
    requests = {name: amount for name, amount in pod.shape.requests.items() if name != "pods"}
    allocatable = parse_resources(status.allocatable) or requests
    options = (metadata.get("annotations") or EMPTY).get(PREFIX + "reservation-restricted-options") or "{}"
    named = json.decode(options, type=_RestrictedOptions).resources if spec.allocate_policy == "Restricted" else []
    counted = frozenset(allocatable).intersection(named) or frozenset(allocatable)
    labels = metadata.get("labels") or {}
    return Reservation(
        metadata["name"], pod.uid, labels, spec, status.phase, status.node_name, allocatable, counted, pod, raw
    )


def allocated_from(pod: Pod) -> str:
    """Return the UID of the Reservation from which the pod has its room, if any."""
    try:
        return json.decode(text, type=_Allocated).uid if (text := pod.annotations.get(ALLOCATED)) else ""
    except MsgspecError:
        return ""


def _reserve_pod(raw: Obj, template: Obj) -> Pod:
    """Return the pod that upstream's NewReservePod makes. A node that the template names is its `node`."""
    own, given = raw["metadata"], template.get("metadata") or EMPTY
    metadata = {
        "name": own["name"],
        "uid": own.get("uid") or own["name"],
        "namespace": given.get("namespace") or "default",
        "generation": 1,
        "labels": {**(given.get("labels") or EMPTY), **(own.get("labels") or EMPTY)},
        "annotations": {RESERVE_POD: "true"},
    }
    spec = {"schedulerName": "default-scheduler", "priority": HIGHEST_PRIORITY} | template["spec"]
    return parse_pod({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
