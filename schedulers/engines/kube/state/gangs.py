"""The gangs among a scheduler's pods: their members, and how many of those have room."""

from collections import Counter
from dataclasses import dataclass, field
from math import inf, nextafter

from apiserver.model.apis.gangs import Gang, coscheduling_gang, is_tagged_as_gang, native_gang
from apiserver.model.core.pod import SUSPENDED, Pod
from schedulers.cell import Cell


@dataclass(slots=True, eq=False)
class Members:
    """The pods of one gang, and the gang's history in the queue."""

    gang: Gang
    pods: dict[str, Pod] = field(default_factory=dict)  # the members that have not ended, by UID
    # The UIDs of succeeded members, kept only for a `schedlab/gang`. Upstream forgets succeeded pods.
    succeeded: set[str] = field(default_factory=set)
    parked: dict[str, Pod] = field(default_factory=dict)  # members that were rejected only because of their gang
    since: float | None = None  # the gang's time in the queue's order; no two gangs have the same
    gate_messages: dict[str, str] = field(default_factory=dict)  # why each pod is held out of the queue, by UID
    revision: int = 0  # grows when a member comes, goes or changes its spec
    is_being_rejected: bool = False
    # A fingerprint of the cluster, and the number of consecutive waits at Permit that failed with that fingerprint.
    failed_waits: tuple[object, int] = None, 0
    failed_in: list[object] = field(default_factory=list)  # states of the cluster in which the gang did not fit
    failed_beside_holds: bool = False  # whether other pods were assumed when the gang failed
    failure: str = ""
    backs_off_until: float = 0.0

    @property
    def size(self) -> int:
        return len(self.pods) + len(self.succeeded)


class Gangs:
    """The members of each gang among one scheduler's pods."""

    def __init__(self) -> None:
        self.by_gang: dict[Gang, Members] = {}
        self._latest = 0.0

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and (new is None or old.labels != new.labels):
            for gang in gangs_of(old):
                self._leave(gang, old.uid)
        for gang in gangs_of(new) if new else ():
            assert new
            if not new.finished:
                members = self.of(gang)
                known, members.pods[new.uid] = members.pods.get(new.uid), new
                members.revision += known is None or known.shape is not new.shape
            elif new.phase == "Succeeded" and is_tagged_as_gang(new):
                members = self.of(gang)
                members.revision += members.pods.pop(new.uid, None) is not None
                members.succeeded.add(new.uid)
            else:
                self._leave(gang, new.uid)

    def of(self, gang: Gang) -> Members:
        return self.by_gang.get(gang) or self.by_gang.setdefault(gang, Members(gang))

    def place_in_queue(self, gang: Gang, now: float) -> float:
        """Return the time by which the gang's members are sorted. The first call fixes that time."""
        members = self.of(gang)
        if members.since is None:
            members.since = self._latest = max(now, nextafter(self._latest, inf))
        return members.since

    def _leave(self, gang: Gang, uid: str) -> None:
        if members := self.by_gang.get(gang):
            for index in (members.pods, members.parked, members.gate_messages):
                index.pop(uid, None)
            members.succeeded.discard(uid)
            members.revision += 1
            if not members.size:
                del self.by_gang[gang]


class Placed:
    """Counts each gang's pods in a cell, as a follower of that cell. A pod that waits at Permit counts as placed."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self.counts: Counter[Gang] = Counter()
        self._sums: Counter[Gang] = Counter()
        self._sum = 0

    def count(self, pod: Pod, row: int, change: int) -> None:
        mark = change * hash((pod.uid, row, pod.shape, SUSPENDED in pod.annotations, *sorted(pod.labels.items())))
        self._sum += mark
        for gang in gangs_of(pod):
            self.counts[gang] += change
            self._sums[gang] += mark
            if not self.counts[gang]:
                del self.counts[gang], self._sums[gang]

    def state_beside(self, gang: Gang) -> tuple[int, int]:
        """Return a fingerprint of the nodes and of all placed pods outside the gang."""
        return self._cell.layout, self._sum - self._sums[gang]


def gangs_of(pod: Pod) -> list[Gang]:
    return [gang for gang in (coscheduling_gang(pod), native_gang(pod)) if gang]
