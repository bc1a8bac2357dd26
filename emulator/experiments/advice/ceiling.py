"""The search for the highest arrival rate that keeps an objective in the steady state."""

import math
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

from apiserver.model.run_errors import RunError
from emulator.experiments.advice.limits import Limit, limit_of
from emulator.experiments.advice.load import Load
from emulator.experiments.advice.objective import Objective
from emulator.runtime.virtual.run import run_virtual
from emulator.spec.result import Result

LOWEST_FACTOR, HIGHEST_FACTOR = 1 / 64, 1024.0
PRECISION = 1.05  # the search ends when the rate that missed is within this of the rate that was kept
MAX_JOBS = 200_000  # in a trial

# A short trial lasts as long as the scenario, and at least this many run times of a job, so that the cluster fills.
_RUN_TIMES_TO_FILL = 3
_PLAIN_OVERLOAD = 0.1  # a short trial fails, whatever the objective, if its queue grows by this share of its jobs
# A long trial lasts ten times as long as the scenario, unless that takes more than `_AMPLE_JOBS` jobs.
_LONGER, _AMPLE_JOBS = 10, 20_000
_RUN_TIMES_IN_A_LONG_TRIAL = 20
# With a random load, a long trial has at least this many jobs, and must leave this share of the objective unused.
_MIN_RANDOM_JOBS, _RESERVE = 3000, 0.2


class Ceiling(NamedTuple):
    """The highest rate that kept the objective and the lowest that missed it, as multiples of the scenario's rate."""

    kept: float = 0.0  # 0: not even the lowest rate keeps the objective
    missed: float | None = None  # None: the highest rate that could be tried keeps it
    limit: Limit | None = None
    seconds: float = 0.0  # the length of the trial that confirmed `kept`


def find_ceiling(load: Load, objective: Objective) -> Ceiling:
    """Find an upper bound with short trials, and then the highest sustainable rate below it with long trials."""
    search = _Search(load, objective)
    upper = search.between(search.holds_briefly, 1.0, HIGHEST_FACTOR, lambda _: 2.0)
    lasting = search.between(search.holds_for_long, upper, upper, lambda tries: min(2.0, PRECISION**2**tries))
    if lasting and search.missed is not None:
        # A trial cannot tell an overload of a few jobs from a steady queue, nor one of √n in n jobs from chance.
        jobs = max(1.0, search.long_span(lasting) * load.rate(lasting))
        safe = lasting / (1 + 2 * (math.sqrt(jobs) if load.is_random else 1) / jobs)
        lasting = search.between(search.holds_for_long, max(safe, LOWEST_FACTOR), safe, lambda _: PRECISION)
    return Ceiling(lasting, search.missed, search.limit, search.long_span(lasting) if lasting else 0.0)


class _Search:
    """Runs trials, and remembers the lowest rate that missed."""

    def __init__(self, load: Load, objective: Objective) -> None:
        self._load, self._objective = load, objective
        self._short_span = max(load.span, _RUN_TIMES_TO_FILL * load.run_time)
        self.missed: float | None = None
        self.limit: Limit | None = None
        if self._short_span * load.rate(1.0) > MAX_JOBS:
            raise RunError(
                f"a trial must last {self._short_span:,.0f} s, as long as the scenario and until the cluster fills, "
                f"which takes more than {MAX_JOBS:,} jobs. Shorten the duration, or scale down nodes and arrivals"
            )

    def between(
        self, holds: Callable[[float], bool], factor: float, most: float, step: Callable[[int], float]
    ) -> float:
        """Return the highest factor that holds. Step from `factor` until two rates bracket it, and then bisect."""
        kept, missed, tries = 0.0, math.inf, 0
        while LOWEST_FACTOR <= factor <= max(most, LOWEST_FACTOR):
            if self._short_span * self._load.rate(factor) > MAX_JOBS:
                break
            kept, missed = (factor, missed) if holds(factor) else (kept, factor)
            if missed <= kept * PRECISION * (1 + 1e-9):
                break
            if not kept:
                factor /= step(tries)
            else:
                factor = factor * step(tries) if missed == math.inf else math.sqrt(kept * missed)
            tries += 1
        return kept

    def long_span(self, factor: float) -> float:
        """Return the length of a long trial at this factor, in seconds."""
        load, rate = self._load, self._load.rate(factor)
        spans = [min(_LONGER * load.span, _AMPLE_JOBS / rate), _RUN_TIMES_IN_A_LONG_TRIAL * load.run_time]
        spans += [_MIN_RANDOM_JOBS / rate] * load.is_random
        return max(self._short_span, min(max(spans), MAX_JOBS / rate))

    def holds_briefly(self, factor: float) -> bool:
        growth = _PLAIN_OVERLOAD * self._short_span * self._load.rate(factor)
        return self._holds(factor, self._short_span, 0.0, growth)

    def holds_for_long(self, factor: float) -> bool:
        return self._holds(factor, self.long_span(factor), _RESERVE * self._load.is_random, 0.0)

    def _holds(self, factor: float, span: float, reserve: float, growth: float) -> bool:
        """Return whether a trial keeps the objective while its queue grows by at most `growth` + 1 jobs."""
        trial = self._load.trial(factor, span, self._objective.cooldown)
        result = run_virtual(trial)
        if self._objective.is_kept_in(result, reserve) and _queue_growth(result, trial.warmup) <= growth + 1:
            return True
        if self.missed is None or factor <= self.missed:
            self.missed, self.limit = factor, limit_of(result, trial, self._objective)
        return False


def _queue_growth(result: Result, warmup: float) -> float:
    """Return how many jobs the queue stays above its earlier mean at the end. A steady queue returns to that mean."""
    span = result["simulatedSeconds"] - result["cooldownSeconds"] - warmup
    lengths = [((float(row["time"]) - warmup) / span, int(row["waitingJobs"])) for row in result.table("series")]
    first_half = [length for share, length in lengths if 0 <= share <= 0.5]
    last_quarter = [length for share, length in lengths if 0.75 <= share <= 1]
    return min(last_quarter) - fmean(first_half) if first_half and last_quarter else 0.0
