"""A ClusterQueue's pending workloads, in the order in which they are tried."""

from bisect import bisect_left, insort
from collections.abc import Callable
from operator import attrgetter

from emulator.addons.kueue.quota.workload import Workload

SHORT_QUEUE = 32  # up to this length, every workload's message is kept fresh

_RANK = attrgetter("rank")


class PendingWorkloads:
    """Groups workloads by equivalence class, and tries only the first of each class.

    A class that cannot be admitted is parked until quota is freed, as upstream's inadmissible workloads are.
    """

    def __init__(self) -> None:
        self._length = 0
        self._alike: dict[object, list[Workload]] = {}  # by equivalence class, each in order
        self._fronts: list[Workload] = []  # the first workload of each class, in order
        self._open: list[Workload] = []  # the workloads of `_fronts` that are not parked
        self._unexplained: dict[object, dict[Workload, None]] = {}  # by class: not yet told why they wait
        self.preemptor: Workload | None = None  # stays at the head while its victims leave

    def add(self, workload: Workload) -> None:
        alike = self._alike.setdefault(workload.equivalence_class, [])
        if alike:
            self._remove_front(alike[0])
        insort(alike, workload, key=_RANK)
        self._add_front(alike[0])
        self._unexplained.setdefault(workload.equivalence_class, {})[workload] = None
        self._length += 1

    def remove(self, workload: Workload) -> None:
        alike = self._alike[equivalence_class := workload.equivalence_class]
        self._remove_front(alike[0])
        _discard(alike, workload)
        if alike:
            self._add_front(alike[0])
        else:
            del self._alike[equivalence_class]
        if (unexplained := self._unexplained.get(equivalence_class)) is not None:
            unexplained.pop(workload, None)
            if not unexplained:
                del self._unexplained[equivalence_class]
        self._length -= 1

    def head(self) -> Workload | None:
        alike = self._alike.get(self.preemptor.equivalence_class) if self.preemptor else None
        if self.preemptor and alike and _has(alike, self.preemptor) and _has(self._open, alike[0]):
            return self.preemptor
        return self._open[0] if self._open else None

    def forget_preemptor(self, admitted: Workload) -> None:
        if admitted is self.preemptor:
            self.preemptor = None

    def park_hopeless(self, make_test: Callable[[], Callable[[Workload], bool]]) -> None:
        """In a long queue, park the leading workloads that fail a quick test, and leave their messages as they are."""
        if self._length > SHORT_QUEUE and len(self._open) > 1:
            is_hopeless, unexplained = make_test(), self._unexplained
            hopeful = (
                i
                for i, w in enumerate(self._open)
                if not is_hopeless(w) or (unexplained and w.equivalence_class in unexplained)
            )
            del self._open[: next(hopeful, len(self._open))]

    def park(self, head: Workload) -> list[Workload]:
        """Set the head's class aside until `reopen`, and return the workloads whose status should say why."""
        _discard(self._open, self._alike[head.equivalence_class][0])
        unexplained = self._unexplained.pop(head.equivalence_class, {})
        return list(self._alike[head.equivalence_class] if self._length <= SHORT_QUEUE else {head: None} | unexplained)

    def reopen(self) -> None:
        if len(self._open) < len(self._fronts):
            self._open = self._fronts.copy()

    def _add_front(self, front: Workload) -> None:
        insort(self._fronts, front, key=_RANK)
        insort(self._open, front, key=_RANK)

    def _remove_front(self, front: Workload) -> None:
        _discard(self._fronts, front)
        _discard(self._open, front)


def _has(ordered: list[Workload], workload: Workload) -> bool:
    index = bisect_left(ordered, workload.rank, key=_RANK)
    return index < len(ordered) and ordered[index] is workload


def _discard(ordered: list[Workload], workload: Workload) -> None:
    index = bisect_left(ordered, workload.rank, key=_RANK)
    if index < len(ordered) and ordered[index] is workload:
        del ordered[index]
