"""The VPA's recommender: decaying histograms of one container's use."""

import math
from collections import defaultdict

from apiserver.model.values.quantity import Resources

DAY = 86400.0
HALF_LIFE_SECONDS = DAY
MARGIN = 0.15
POD_FLOORS = {"cpu": 25, "memory": 250 * 2**20}
_GROWTH = 1.05
_MOST = 10**14
_PERCENTILES = {"target": 0.9, "lowerBound": 0.5, "upperBound": 0.95}


class Histogram:
    """A histogram whose samples decay. It gives later samples more weight, which comes to the same."""

    def __init__(self, first_bucket: float) -> None:
        self._first, self._reference = first_bucket, 0.0
        self._weights: dict[int, float] = defaultdict(float)

    def add(self, value: float, time: float, weight: float = 1.0) -> None:
        if time - self._reference > 100 * HALF_LIFE_SECONDS:
            shrink, self._reference = 2 ** ((self._reference - time) / HALF_LIFE_SECONDS), time
            self._weights.update({bucket: each * shrink for bucket, each in self._weights.items()})
        bucket = int(math.log(max(0.0, value) * (_GROWTH - 1) / self._first + 1, _GROWTH))
        self._weights[bucket] += weight * 2 ** ((time - self._reference) / HALF_LIFE_SECONDS)
        if self._weights[bucket] < 1e-4:
            del self._weights[bucket]

    def percentile(self, share: float) -> int:
        """Return the upper end of the bucket that holds the percentile."""
        left = share * math.fsum(self._weights.values())
        for bucket in sorted(self._weights):
            if (left := left - self._weights[bucket]) <= 1e-9:
                return int(self._first * (_GROWTH ** (bucket + 1) - 1) / (_GROWTH - 1))
        return 0


class History:
    """The past use of the containers of one name, over all of a workload's pods."""

    def __init__(self) -> None:
        self._histograms = {"cpu": Histogram(10), "memory": Histogram(1e7)}
        # By pod: when its current day ends, its peak of memory in that day, and the peak if OOM kills are left out.
        self.peaks: dict[str, tuple[float, float, float]] = {}
        self._first, self._last, self._samples = math.inf, 0.0, 0

    def sample(self, pod: str, millicores: float, memory: float, now: float) -> None:
        self._histograms["cpu"].add(millicores, now)
        self._first, self._last, self._samples = min(self._first, now), now, self._samples + 1
        self._peak(pod, memory, now, is_use=True)

    def record_oom(self, pod: str, request: int, now: float) -> None:
        used = max(request, self.peaks.get(pod, (0, 0, 0))[2])
        self._peak(pod, max(used * 1.2, used + 100 * 2**20), now, is_use=False)

    def estimates(self, containers: int) -> dict[str, Resources]:
        confidence = max(0.0, min((self._last - self._first) / DAY, self._samples / 1440))
        factors = {"target": 1.0, "lowerBound": 0.0, "upperBound": math.inf}
        if confidence:
            factors |= {"lowerBound": (1 + 0.001 / confidence) ** -2, "upperBound": 1 + 1 / confidence}
        return {
            which: {
                name: max(POD_FLOORS[name] // containers, _scaled(histogram.percentile(share), factors[which]))
                for name, histogram in self._histograms.items()
            }
            for which, share in _PERCENTILES.items()
        }

    def _peak(self, pod: str, memory: float, now: float, is_use: bool) -> None:
        end, peak, used = self.peaks.get(pod, (now, 0.0, 0.0))
        if now >= end:
            end, peak, used = end + ((now - end) // DAY + 1) * DAY, 0.0, 0.0
        if memory > peak:
            if peak:
                self._histograms["memory"].add(peak, end, -1.0)
            self._histograms["memory"].add(memory, end)
        self.peaks[pod] = end, max(peak, memory), max(used, memory) if is_use else used


def _scaled(amount: int, factor: float) -> int:
    return int(min(_MOST, (amount + int(amount * MARGIN)) * factor)) if amount else 0
