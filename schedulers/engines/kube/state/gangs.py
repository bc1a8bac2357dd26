"""The gangs among a scheduler's pods: their members, and how many of those have room."""

from collections import Counter
from dataclasses import dataclass, field
from math import inf, nextafter

from apiserver.model.apis.gangs import Gang, coscheduling_gang, is_tagged_as_gang, native_gang
from apiserver.model.core.pod import SUSPENDED, Pod
from schedulers.cell import Cell


@dataclass(slots=True, eq=False)
class Members:
    gang: Gang
    pods: dict[str, Pod] = field(default_factory=dict)  # by UID: those that have not ended
    succeeded: set[str] = field(default_factory=set)  # of a workload's gang only: upstream forgets them
    parked: dict[str, Pod] = field(default_factory=dict)  # turned back for the gang's sake, and not for their own
    since: float | None = None  # its place in the queue. No two gangs have the same
    told: dict[str, str] = field(default_factory=dict)  # by UID: why a pod is held out of the queue
    revision: int = 0  # grows when a member comes, goes or changes its spec
    is_being_rejected: bool = False
    vain_waits: tuple[object, int] = None, 0  # in a row, with a sign of the cluster's state then
    failed_in: list[object] = field(default_factory=list)  # states of the cluster in which it did not fit
    failed_beside_holds: bool = False
    failure: str = ""
    backs_off_until: float = 0.0

    @property
    def size(self) -> int:
        return len(self.pods) + len(self.succeeded)


class Gangs:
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
        members = self.of(gang)
        if members.since is None:
            members.since = self._latest = max(now, nextafter(self._latest, inf))
        return members.since

    def _leave(self, gang: Gang, uid: str) -> None:
        if members := self.by_gang.get(gang):
            for index in (members.pods, members.parked, members.told):
                index.pop(uid, None)
            members.succeeded.discard(uid)
            members.revision += 1
            if not members.size:
                del self.by_gang[gang]


class Placed:
    """Follows a cell. A pod that waits at Permit counts as placed."""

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
        """Equal whenever the nodes, and all other pods on them, are."""
        return self._cell.layout, self._sum - self._sums[gang]


def gangs_of(pod: Pod) -> list[Gang]:
    return [gang for gang in (coscheduling_gang(pod), native_gang(pod)) if gang]
