"""What /metrics tells about pods beyond the result: histograms of their times, and rejections by reason."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from apiserver.model.core.fit import was_rejected
from emulator.measure.meter import Meter, PodLife, Shared
from emulator.spec.plan import Plan

# Upstream's buckets, in seconds.
_SCHEDULING = [0.01 * 2**power for power in range(20)]
_STARTING = [
    0.5,
    1,
    2,
    3,
    4,
    5,
    6,
    8,
    10,
    20,
    30,
    45,
    60,
    120,
    180,
    240,
    300,
    360,
    480,
    600,
    900,
    1200,
    1800,
    2700,
    3600,
]


class Buckets:
    """A Prometheus histogram."""

    def __init__(self, bounds: Sequence[float]) -> None:
        self.sum = 0.0
        self._bounds, self._counts = bounds, [0] * (len(bounds) + 1)

    def add(self, value: float) -> None:
        self._counts[bisect_left(self._bounds, value)] += 1
        self.sum += value

    def cumulative(self) -> list[tuple[str, float]]:
        return list(zip([*(f"{bound:g}" for bound in self._bounds), "+Inf"], accumulate(self._counts), strict=True))


class PodTimings(Meter):
    """Keeps the histograms and the counts of rejections for /metrics. It adds nothing to the result."""

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self.to_bound, self.to_running = Buckets(_SCHEDULING), Buckets(_STARTING)
        self.rejections: Counter[str] = Counter()
        self._found_bound: set[str] = set()  # UIDs of pods first seen with a node, whose scheduling cannot be timed
        self._found_running: set[str] = set()

    def created(self, life: PodLife, now: float) -> None:
        if life.pod.node:
            self._found_bound.add(life.pod.uid)
        if life.pod.phase != "Pending":
            self._found_running.add(life.pod.uid)

    def bound(self, life: PodLife, now: float) -> None:
        if life.measured and life.pod.uid not in self._found_bound:
            self.to_bound.add(now - life.created)

    def started(self, life: PodLife, now: float) -> None:
        if life.measured and life.pod.uid not in self._found_running:
            self.to_running.add(now - life.created)

    def ended(self, life: PodLife, now: float) -> None:
        self._found_bound.discard(life.pod.uid)
        self._found_running.discard(life.pod.uid)
        if life.measured and was_rejected(life.pod):
            self.rejections[life.pod.reason] += 1
