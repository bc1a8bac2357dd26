"""A ClusterQueue's pending workloads, in order. Those that are alike are tried, and parked, as one."""

from bisect import bisect_left, insort
from collections.abc import Callable
from operator import attrgetter

from emulator.addons.kueue.quota.workload import Workload

SHORT_QUEUE = 32  # up to this length, every workload's message is kept fresh

_RANK = attrgetter("rank")


class Waiting:
    def __init__(self) -> None:
        self._length = 0
        self._alike: dict[object, list[Workload]] = {}  # by likeness, each in order
        self._fronts: list[Workload] = []  # the first of each likeness, in order
        self._open: list[Workload] = []  # the fronts that are not parked
        self._untold: dict[object, dict[Workload, None]] = {}  # by likeness: those never told why they wait

    def add(self, workload: Workload) -> None:
        alike = self._alike.setdefault(workload.likeness, [])
        if alike:
            self._withdraw(alike[0])
        insort(alike, workload, key=_RANK)
        self._put_forward(alike[0])
        self._untold.setdefault(workload.likeness, {})[workload] = None
        self._length += 1

    def remove(self, workload: Workload) -> None:
        alike = self._alike[likeness := workload.likeness]
        self._withdraw(alike[0])
        _discard(alike, workload)
        if alike:
            self._put_forward(alike[0])
        else:
            del self._alike[likeness]
        if (untold := self._untold.get(likeness)) is not None:
            untold.pop(workload, None)
            if not untold:
                del self._untold[likeness]
        self._length -= 1

    def head(self) -> Workload | None:
        return self._open[0] if self._open else None

    def park_hopeless(self, make_test: Callable[[], Callable[[Workload], bool]]) -> None:
        """In a long queue, park the leading workloads that fail a quick test, and leave their messages as they are."""
        if self._length > SHORT_QUEUE and len(self._open) > 1:
            is_hopeless, untold = make_test(), self._untold
            hopeful = (i for i, w in enumerate(self._open) if not is_hopeless(w) or (untold and w.likeness in untold))
            del self._open[: next(hopeful, len(self._open))]

    def park(self, head: Workload) -> list[Workload]:
        """Set it aside, with its like, until `reopen`. Returns those that should be told why."""
        _discard(self._open, head)
        untold = self._untold.pop(head.likeness, {})
        return list(self._alike[head.likeness] if self._length <= SHORT_QUEUE else {head: None} | untold)

    def reopen(self) -> None:
        if len(self._open) < len(self._fronts):
            self._open = self._fronts.copy()

    def _put_forward(self, front: Workload) -> None:
        insort(self._fronts, front, key=_RANK)
        insort(self._open, front, key=_RANK)

    def _withdraw(self, front: Workload) -> None:
        _discard(self._fronts, front)
        _discard(self._open, front)


def _discard(ordered: list[Workload], workload: Workload) -> None:
    index = bisect_left(ordered, workload.rank, key=_RANK)
    if index < len(ordered) and ordered[index] is workload:
        del ordered[index]
