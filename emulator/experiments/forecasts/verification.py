"""Compares a scenario's forecast with what the real control plane does."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean, median
from typing import Any, NamedTuple

from emulator.measure.headlines import has_lagged
from emulator.measure.statistics.censored import is_lower_bound
from emulator.measure.styles import Style, number, percent, seconds
from emulator.runtime.upstream.machine import why_too_busy
from emulator.spec.result import Result

STARTED, REJECTIONS, CONFLICT_RATE = "pods started", "conflicts at the kubelet", "conflict rate"
MEDIAN_START, LAST_START = "median pod started at", "last pod started at"
MEDIAN_TO_START = "time to start, median"

_TO_START = {"p50": MEDIAN_TO_START, "mean": "time to start, mean", "p99": "time to start, p99"}


class Side(NamedTuple):
    """One figure's values in the predicted runs, or in the real runs. Runs without the figure are left out."""

    values: list[float]
    is_lower_bound: bool = False  # in some run, jobs that had not started count with their wait so far

    @property
    def mean(self) -> float | None:
        return fmean(self.values) if self.values else None


class Comparison(NamedTuple):
    """One figure, as predicted and as measured."""

    name: str
    style: Style
    predicted: Side
    real: Side

    @property
    def error(self) -> float | None:
        """The forecast's error as a share of the real mean, or None if a side is unknown or only a lower bound."""
        predicted, real = self.predicted.mean, self.real.mean
        if predicted is None or real is None or self.predicted.is_lower_bound or self.real.is_lower_bound:
            return None
        return predicted / real - 1 if real else None if predicted else 0.0


def compare(predicted: Sequence[Result], real: Sequence[Result]) -> list[Comparison]:
    def of(name: str, style: Style, read: Callable[[Result], float | None]) -> Comparison:
        sides = (Side([value for value in map(read, runs) if value is not None]) for runs in (predicted, real))
        return Comparison(name, style, *sides)

    found = [
        of(STARTED, number, lambda result: result["pods"]["started"]),
        of(REJECTIONS, number, lambda result: result["conflicts"]["atKubelet"]),
        of(CONFLICT_RATE, percent, lambda result: result["conflicts"]["rate"]),
        of(MEDIAN_START, seconds, lambda result: median(starts) if (starts := _starts(result)) else None),
        of(LAST_START, seconds, lambda result: max(_starts(result), default=None)),
    ]
    workloads = dict.fromkeys(name for result in (*predicted, *real) for name in result["workloads"])
    for workload in workloads:
        for statistic, name in _TO_START.items():
            sides = (_to_start(runs, workload, statistic) for runs in (predicted, real))
            found.append(Comparison(f"{name} ({workload})" if len(workloads) > 1 else name, seconds, *sides))
    return found


def why_not_counting(real: Result) -> str | None:
    """Return why a run on the real programs is no fair measure of them, or None if it is one."""
    if why := why_too_busy(real["machine"]):
        return f"the machine was too busy: {why}"
    if has_lagged(real):
        return f"the machine was too busy: the kubelets' timers ran {seconds(real['lag']['mean'])} late on average"
    return "part of it was not recorded" if real["incomplete"] else None


def _starts(result: Result) -> list[float]:
    """Return the start times of the pods that a scheduler placed. A prefill's pods have started before the run."""
    return [float(row["started"]) for row in result.table("pods") if row["started"] and row["scheduler"] != "prefill"]


def _to_start(runs: Sequence[Result], workload: str, statistic: str) -> Side:
    spreads: list[Mapping[str, Any]]
    spreads = [run["workloads"][workload]["toStart"] for run in runs if workload in run["workloads"]]
    values = [spread[statistic] for spread in spreads if spread[statistic] is not None]
    return Side(values, any(is_lower_bound(spread, statistic) for spread in spreads))
