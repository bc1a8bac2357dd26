"""A Workload as Kueue's controllers hold it in memory."""

from typing import NamedTuple

import msgspec

from apiserver.client.clocks.clock import Timer
from apiserver.model.core.shape import Shape
from apiserver.model.objects import EMPTY, Obj, key_of, parse_timestamp
from emulator.addons.kueue.api.specs import TopologyRequest
from emulator.addons.kueue.api.status import Spread, Usage, parse_spread, pods_needed, reserved_quota, valid_states

PODS_READY_TIMEOUT = "PodsReadyTimeout"
ADMISSION_CHECK = "AdmissionCheck"


class PodSet(NamedTuple):
    """Pods of a Workload that are all alike."""

    name: str
    size: int  # the pods that still need quota
    shape: Shape
    topology: TopologyRequest | None
    devices: tuple[tuple[str, int], ...] = ()  # what each pod's claims take, by the name in `deviceClassMappings`
    spare: int = 0  # the pods that partial admission may leave out

    @property
    def group(self) -> str | None:
        """The name of the pod sets that share a topology domain."""
        return self.topology.pod_set_group_name if self.topology else None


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
        if "admissionChecks" in self.status:
            self.status["admissionChecks"] = valid_states(raw)
        self.unanswered_writes = self.checks_version = 0  # of our writes of the checks, and the last one's version
        self.conditions: dict[str, Obj] = {each["type"]: each for each in self.status.pop("conditions", ())}
        self.created, self.arrival = parse_timestamp(metadata["creationTimestamp"]), arrival
        self.turn = arrival  # orders the reservations that are made at one time
        self.changed_at: dict[str, float] = {}  # by condition, finer than its timestamp
        self.reservation: Reservation | None = None
        self.local_queue = ""  # the key of the LocalQueue whose status counts this workload
        self.is_pending = False
        self.timer: Timer | None = None
        self.spec: Obj = raw["spec"]
        self.priority = 0
        self.pod_sets: tuple[PodSet, ...] = ()
        self.fault = ""  # why its pods could never be created
        self.equivalence_class: object = None  # if the first of a class cannot be admitted, neither can the others
        self.rank: tuple[int, float, int] = (0, 0.0, 0)  # the lowest goes first

    def read_spec(self, shapes: list[Shape], fault: str = "") -> None:
        """`shapes` has one for each pod set."""
        needed = pods_needed(self.spec["podSets"], self.status)
        self.priority, self.fault = self.spec.get("priority", 0), fault
        self.pod_sets = tuple(
            PodSet(
                each["name"],
                size := needed[each["name"]],
                shape,
                msgspec.convert(each["topologyRequest"], TopologyRequest) if "topologyRequest" in each else None,
                spare=max(0, size - each.get("minCount", size)),
            )
            for each, shape in zip(self.spec["podSets"], shapes, strict=True)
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
        """Rank the workload. One that a timeout or an admission check evicted goes to the back."""
        reason = self.reason("Evicted")
        starts_again = reason == ADMISSION_CHECK or (by_eviction_time and reason == PODS_READY_TIMEOUT)
        self.rank = -self.priority, self.since("Evicted") if starts_again else self.created, self.arrival
        self.equivalence_class = self.priority, self.pod_sets, self.fault

    @property
    def keeps_quota(self) -> bool:
        return self.reservation is not None and not self.holds("Evicted")

    @property
    def is_admitted(self) -> bool:
        """Whether its pods may run, because it has quota and has passed its admission checks."""
        return self.keeps_quota and self.holds("Admitted")

    @property
    def checks(self) -> list[Obj]:
        return self.status.get("admissionChecks") or []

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
