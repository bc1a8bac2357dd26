"""A Workload as Kueue's controllers hold it in memory."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from apiserver.client.clocks.clock import Timer
from apiserver.model.core.shape import Shape
from apiserver.model.objects import EMPTY, Obj, key_of, parse_timestamp
from emulator.addons.kueue.api.specs import TopologyRequest
from emulator.addons.kueue.api.status import Spread, Usage, parse_spread, pods_needed, reserved_quota

ShapeOf = Callable[[str, Obj], Shape]  # takes a namespace and a template's spec

PODS_READY_TIMEOUT = "PodsReadyTimeout"


class PodSet(NamedTuple):
    """Pods of a Workload that are all alike."""

    name: str
    size: int  # the pods that still need quota
    shape: Shape
    topology: TopologyRequest | None
    devices: tuple[tuple[str, int], ...] = ()  # what each pod's claims take, by the name in `deviceClassMappings`


class Reservation(NamedTuple):
    """The quota and the topology domains that a Workload holds."""

    queue: str
    usage: Usage
    spreads: list[tuple[PodSet, Spread]]  # of the pod sets that were placed in a topology


class Workload:
    """A Workload whose status here may be ahead of the stored one. Its times are Unix times."""

    def __init__(self, raw: Obj, arrival: int) -> None:
        metadata = raw["metadata"]
        self.raw, self.key, self.uid, self.namespace = raw, key_of(raw), metadata["uid"], metadata["namespace"]
        self.status: Obj = dict(raw.get("status") or EMPTY)
        self.conditions: dict[str, Obj] = {each["type"]: each for each in self.status.pop("conditions", ())}
        self.created, self.arrival = parse_timestamp(metadata["creationTimestamp"]), arrival
        self.changed_at: dict[str, float] = {}  # by condition, finer than its timestamp
        self.reservation: Reservation | None = None
        self.local_queue = ""  # the key of the LocalQueue whose status counts this workload
        self.is_pending = False
        self.timer: Timer | None = None
        self.spec: Obj = raw["spec"]
        self.priority = 0
        self.pod_sets: tuple[PodSet, ...] = ()
        self.rank: tuple[int, float, int] = (0, 0.0, 0)  # the lowest goes first

    def read_spec(self, shape_of: ShapeOf) -> None:
        needed = pods_needed(self.spec["podSets"], self.status)
        self.priority = self.spec.get("priority", 0)
        self.pod_sets = tuple(
            PodSet(
                each["name"],
                needed[each["name"]],
                shape_of(self.namespace, each["template"]["spec"]),
                msgspec.convert(each["topologyRequest"], TopologyRequest) if "topologyRequest" in each else None,
            )
            for each in self.spec["podSets"]
        )

    def read_reservation(self) -> Reservation:
        admission = self.status["admission"]
        spreads = [
            (pod_set, parse_spread(each["topologyAssignment"]))
            for pod_set in self.pod_sets
            if (each := self.assignment(pod_set.name)).get("topologyAssignment")
        ]
        return Reservation(admission["clusterQueue"], reserved_quota(self.spec["podSets"], self.status), spreads)

    def assignment(self, pod_set: str) -> Obj:
        return next((a for a in self.status["admission"]["podSetAssignments"] if a.get("name") == pod_set), EMPTY)

    def take_rank(self, by_eviction_time: bool) -> None:
        """Rank the workload. A borrower that was preempted goes to the back, lest it preempt in turn."""
        timed_out = by_eviction_time and self.reason("Evicted") == PODS_READY_TIMEOUT
        displaced = self.reason("Preempted") == "InCohortReclaimWhileBorrowing"
        self.rank = -self.priority, self.since("Evicted") if timed_out or displaced else self.created, self.arrival

    @property
    def equivalence_class(self) -> object:
        """If the first workload of a class cannot be admitted, neither can the others."""
        return self.priority, self.pod_sets

    @property
    def is_admitted(self) -> bool:
        return self.reservation is not None and not self.holds("Evicted")

    def holds(self, type_: str) -> bool:
        return type_ in self.conditions and self.conditions[type_]["status"] == "True"

    def reason(self, type_: str) -> str:
        """Return the condition's reason, or an empty string if the condition does not hold."""
        return str(self.conditions[type_]["reason"]) if self.holds(type_) else ""

    def since(self, type_: str) -> float:
        if type_ not in self.changed_at:
            condition = self.conditions.get(type_)
            self.changed_at[type_] = parse_timestamp(condition["lastTransitionTime"]) if condition else self.created
        return self.changed_at[type_]
