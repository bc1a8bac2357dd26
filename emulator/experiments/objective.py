"""A time-to-start objective, such as p90=30s."""

import re
from dataclasses import dataclass

from apiserver.model.fields import Field
from apiserver.model.objects import Obj

_QUANTILES = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1.0}
_USUAL = "p90"


@dataclass(frozen=True)
class Objective:
    statistic: str
    seconds: float

    @classmethod
    def parse(cls, text: str) -> "Objective":
        source = f"--objective {text}"
        *named, time = re.split(r"\s*(?:<=|<|=|:)\s*", text.strip(), maxsplit=1)
        statistic = Field(named[0] if named else _USUAL, source).choice(("mean", *_QUANTILES))
        return cls(statistic, Field(time, source).duration() or Field(time, source).fail("must be more than 0"))

    def __str__(self) -> str:
        return f"{self.statistic} time to start within {self.seconds:g} s"

    @property
    def tolerance(self) -> float:
        """The share of jobs that may be late."""
        return 1 - _QUANTILES.get(self.statistic, 0.5)

    def is_kept_by(self, workload: Obj) -> bool:
        """A job that never started is late. The rest must make up for it, at the next percentile that is known."""
        jobs, started, times = workload["jobs"], workload["jobs"] - workload["neverStarted"], workload["toStart"]
        if not jobs:
            return True
        if self.statistic == "mean":
            return bool(started == jobs and times["mean"] <= self.seconds)
        on_time = max(
            (share for name, share in _QUANTILES.items() if started and times[name] <= self.seconds), default=0
        )
        return bool(on_time * started >= _QUANTILES[self.statistic] * jobs)
