"""An arrival rate that changes over time."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise


@dataclass(frozen=True)
class RateCurve:
    """Jobs a second, linear between the points. After the last point the curve stays level, or starts again."""

    times: tuple[float, ...]  # from the workload's start; the first is 0
    rates: tuple[float, ...]
    repeats: bool = False

    @property
    def ends(self) -> bool:
        return not (self.repeats or self.rates[-1])

    def mean(self, until: float | None) -> float:
        """Return the mean rate up to a time, or over the points if there is no time or the curve ends or repeats."""
        if until is None or self.ends or self.repeats:
            return self._jobs[-1] / self.times[-1] if self.times[-1] else self.rates[-1]
        at = bisect_right(self.times, until) - 1
        passed = until - self.times[at]
        return (self._jobs[at] + passed * (self.rates[at] + self._slope(at) * passed / 2)) / until

    def time_of(self, jobs: float) -> float:
        """Return the time after which more than so many jobs are expected, which is inf if they never are."""
        rounds, jobs = divmod(jobs, self._jobs[-1]) if self.repeats else (0.0, jobs)
        at = bisect_right(self._jobs, jobs) - 1
        if self.ends and at == len(self.times) - 1:
            return math.inf
        left, rate = jobs - self._jobs[at], self.rates[at]
        # This solves left = rate * t + slope * t ** 2 / 2, in the form that holds for a slope of 0 too.
        passed = left and 2 * left / (rate + math.sqrt(max(0.0, rate**2 + 2 * self._slope(at) * left)))
        return rounds * self.times[-1] + self.times[at] + passed

    def _slope(self, at: int) -> float:
        if at == len(self.times) - 1:
            return 0.0
        return (self.rates[at + 1] - self.rates[at]) / (self.times[at + 1] - self.times[at])

    @cached_property
    def _jobs(self) -> list[float]:
        """The number of jobs that are expected by each point, rounded so that a whole number stays whole."""
        spans = zip(pairwise(self.times), pairwise(self.rates), strict=True)
        areas = ((end - start) * (first + last) / 2 for (start, end), (first, last) in spans)
        return [float(f"{jobs:.12g}") for jobs in accumulate(areas, initial=0.0)]
