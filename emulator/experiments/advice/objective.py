"""A time-to-start objective, such as p90=30s."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from apiserver.model.input.fields import Field
from emulator.measure.statistics.censored import PERCENTILES, STATISTICS, is_lower_bound
from emulator.spec.result import Result

_DEFAULT_STATISTIC = "p90"
_COOLDOWN_FOR_A_MEAN = 64  # as a multiple of the objective


@dataclass(frozen=True)
class Objective:
    """A statistic of the time to start, and the most that it may be for any workload."""

    statistic: str
    seconds: float

    @classmethod
    def parse(cls, text: str) -> "Objective":
        source = f"--objective {text}"
        *named, time = re.split(r"\s*(?:<=|<|=|:)\s*", text.strip(), maxsplit=1)
        statistic = Field(named[0] if named else _DEFAULT_STATISTIC, source).choice(STATISTICS)
        return cls(statistic, Field(time, source).duration() or Field(time, source).fail("must be more than 0"))

    def __str__(self) -> str:
        return f"{self.statistic} time to start within {self.seconds:g} s"

    @property
    def tolerance(self) -> float:
        """The share of jobs that may be late."""
        return 1 - PERCENTILES.get(self.statistic, 50) / 100

    @property
    def cooldown(self) -> float:
        """The cooldown that a trial needs. A percentile asks only whether a job is late, but a mean asks how late."""
        return self.seconds * (_COOLDOWN_FOR_A_MEAN if self.statistic == "mean" else 2)

    def is_kept_in(self, result: Result, reserve: float = 0.0) -> bool:
        """Return whether every workload of the result keeps the objective.

        `reserve` is the part of the allowed mean, or of the allowed share of late jobs, that must be left unused.
        """
        on_time = {row["workload"]: float(row["share"]) for row in result.table("starts") if self._is_in_time(row)}
        return all(
            not workload["jobs"] or self._is_kept_by(workload["toStart"], on_time.get(name, 0.0), reserve)
            for name, workload in result["workloads"].items()
        )

    def _is_in_time(self, row: dict[str, str]) -> bool:
        return float(row["seconds"]) <= self.seconds

    def _is_kept_by(self, to_start: Mapping[str, Any], share_on_time: float, reserve: float) -> bool:
        if is_lower_bound(to_start, self.statistic):
            return False
        if self.statistic == "mean":
            return float(to_start["mean"]) <= self.seconds * (1 - reserve)
        has_reserve = not reserve or 1 - share_on_time <= self.tolerance * (1 - reserve)
        return to_start[self.statistic] <= self.seconds and has_reserve
