"""A time-to-start objective, such as p90=30s."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from apiserver.model.fields import Field
from apiserver.model.objects import Obj
from emulator.measure.result import Result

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

    def is_kept_in(self, result: Result) -> bool:
        curves: dict[str, list[tuple[float, float]]] = {}
        for row in result.table("starts"):
            curves.setdefault(row["workload"], []).append((float(row["seconds"]), float(row["share"])))
        return all(self.is_kept_by(each, curves.get(name, ())) for name, each in result["workloads"].items())

    def is_kept_by(self, workload: Obj, curve: Iterable[tuple[float, float]] = ()) -> bool:
        """`curve` has the share of its jobs that started within so many seconds. One that never started is late."""
        jobs, started, times = workload["jobs"], workload["jobs"] - workload["neverStarted"], workload["toStart"]
        if not started:
            return not jobs
        if self.statistic == "mean":
            return bool(started == jobs and times["mean"] <= self.seconds)
        # Each is a count that surely was on time. The curve of many jobs is thinned, and a percentile may fall between.
        counts = [
            *(round(share * jobs) for seconds, share in curve if seconds <= self.seconds),
            *(math.floor(q * (started - 1)) + 1 for name, q in _QUANTILES.items() if times[name] <= self.seconds),
        ]
        return bool(max(counts, default=0) / jobs >= _QUANTILES[self.statistic])

    def is_open_in(self, result: Result, waited: float) -> bool:
        """Whether it hangs on when the jobs that have `waited` will start. A percentile only asks if they are late."""
        workloads = result["workloads"].values()
        return (
            self.statistic == "mean"
            and any(each["neverStarted"] for each in workloads)
            and all(_least_total_wait(each, waited) <= self.seconds * each["jobs"] for each in workloads)
        )


def _least_total_wait(workload: Obj, waited: float) -> float:
    left = workload["neverStarted"]
    return float((workload["toStart"]["mean"] or 0.0) * (workload["jobs"] - left) + waited * left)
