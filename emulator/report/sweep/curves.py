"""Turns a sweep's runs into curves of means over seeds."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from apiserver.model.objects import Obj
from apiserver.model.values.duration import parse_duration
from apiserver.model.values.quantity import parse_quantity
from emulator.measure.meter import Meters
from emulator.measure.statistics.estimates import Estimate, Reading, estimate
from emulator.measure.styles import Style, number
from emulator.measure.wording import counted, listed
from emulator.report.sweep.leads import Lead
from emulator.report.sweep.units import outside_headlines, style_of
from emulator.spec.paths import path_to, split_path
from schedulers.concurrency import remedies

_MAX_DEFAULT_WORKLOADS = 3
_MAX_OUTSIDE_CHARTS = 12
_UNDER_WAY = 0.05  # this share of the jobs may simply have come too late to start before the end
_OF_A_RESOURCE = re.compile(r"cpu|memory|requests|limits|capacity|minimum", re.IGNORECASE)


@dataclass(frozen=True)
class Chart:
    """A chart that a sweep asks for. sweep.json stores these fields."""

    title: str
    x: str  # a path that the sweep sets
    y: str  # a path in the result
    y_label: str
    by: Sequence[str] = ()  # a curve for each value of these; other paths that vary are added
    log_x: bool = False
    log_y: bool = False
    objective: float | None = None
    mark: str | None = None  # points at which this figure is above 0 get a cross
    surface: str | None = None  # a heat map over `x` and this path, in place of curves
    x_label: str | None = None
    mark_share: float = 0.0  # a count of a workload's jobs gets its cross only above this share of them
    only: dict[str, str] = field(default_factory=dict)  # the chart draws only runs with these values on these axes
    baseline: dict[str, str] = field(default_factory=dict)  # a run's figure is less that of its twin with these values


@dataclass(frozen=True)
class Point:
    """A point of a curve: a figure's mean over the seeds, at one value of the x axis."""

    x: str
    estimate: Estimate
    readings: dict[int, Reading]  # by seed
    marked: bool
    lead: Lead
    model: str | None = None
    style: Style = number

    @property
    def mean(self) -> float:
        return self.estimate.mean

    @property
    def half_width(self) -> float | None:
        return self.estimate.half_width

    @property
    def is_lower_bound(self) -> bool:
        return bool(self.estimate.bound)


class Crossing(NamedTuple):
    """Where a curve first passes its chart's objective."""

    before: str | None  # None if no earlier point is known to be within the objective
    after: str
    x: float | None = None  # interpolated; None on an axis of words, and next to a lower bound
    is_time: bool = False
    within_from: str | None = None  # the x from which the curve stays within the objective


Key = tuple[tuple[str, str], ...]  # the other paths, each with its value
Curves = dict[Key, list[Point]]


def _varied(runs: list[Obj]) -> list[str]:
    paths = dict.fromkeys(path for run in runs for path in run["set"])
    return [path for path in paths if len({str(run["set"].get(path)) for run in runs}) > 1]


def drawn_figures(charts: Iterable[Chart]) -> list[str]:
    return list(dict.fromkeys(path for chart in charts for path in (chart.y, chart.mark) if path))


def _ranked(runs: list[Obj], group: str, figure: str) -> list[str]:
    """Return the names of the workloads or schedulers. If not all get a chart, the highest figure comes first."""
    highest: dict[str, float] = {}
    for run in runs:
        for name, own in run["result"][group].items():
            highest[name] = max(highest.get(name, 0.0), reading_at(own, figure).value or 0.0)
    return sorted(highest, key=lambda name: -highest[name]) if len(highest) > _MAX_DEFAULT_WORKLOADS else list(highest)


def left_undrawn(runs: list[Obj]) -> Iterator[str]:
    """Yield a sentence on each kind of thing of which the default charts draw only some."""
    labels = list(outside_headlines(run["result"] for run in runs).values())
    for names, most, which in (
        (_ranked(runs, "workloads", "toStart.mean"), _MAX_DEFAULT_WORKLOADS, "slowest workloads"),
        (_ranked(runs, "schedulers", "busyness"), _MAX_DEFAULT_WORKLOADS, "busiest schedulers"),
        (labels, _MAX_OUTSIDE_CHARTS, "first figures of your own meters"),
    ):
        if rest := names[most:]:
            yield f"The {most} {which} are drawn, and summary.csv has {counted(len(rest), 'other')}: {listed(rest)}."


def default_charts(runs: list[Obj]) -> Iterator[Chart]:
    if not runs:
        return
    paths = _varied(runs) or list(runs[0]["set"]) or [""]
    x = next((path for path in paths if as_numbers([run["set"].get(path) for run in runs], path)), paths[0])
    values = as_numbers([run["set"].get(x) for run in runs], x)
    log_x = bool(values and min(values) > 0 and max(values) / min(values) >= 50)
    for name in _ranked(runs, "workloads", "toStart.mean")[:_MAX_DEFAULT_WORKLOADS]:
        mean, left = (f"{path_to('workloads', name)}.{figure}" for figure in ("toStart.mean", "neverStarted"))
        yield Chart(f"Time to start of {name}", x, mean, "mean (s)", log_x=log_x, mark=left, mark_share=_UNDER_WAY)
    yield Chart("Conflict rate", x, "conflicts.rate", "share of placements", log_x=log_x)
    if any(key in path for path in paths for key in remedies.KEYS):
        yield Chart("Score given up", x, "placement.scoreLoss", "points below the best node in view", log_x=log_x)
        yield Chart("Packing", x, "placement.packing", "fill of the node under a requested CPU", log_x=log_x)
    yield Chart("Throughput", x, "throughput", "pods started per second", log_x=log_x)
    for name in _ranked(runs, "schedulers", "busyness")[:_MAX_DEFAULT_WORKLOADS]:
        busyness = f"{path_to('schedulers', name)}.busyness"
        yield Chart(f"Busyness of {name}", x, busyness, "share of the time", log_x=log_x)
    for path, label in list(outside_headlines(run["result"] for run in runs).items())[:_MAX_OUTSIDE_CHARTS]:
        yield Chart(label, x, path, path, log_x=log_x)


def reading_at(result: Any, path: str) -> Reading:
    *steps, name = split_path(path)
    for step in steps:
        result = result.get(step) if isinstance(result, dict) else None
    return Reading.of(result, name) if isinstance(result, dict) else Reading(None)


def as_numbers(values: list[Any], path: str = "") -> list[float] | None:
    if all(str(value).endswith("%") for value in values):
        values = [str(value).removesuffix("%") for value in values]
    for parse in (parse_duration,) if are_times(values, path) else (parse_quantity, parse_duration):
        with suppress(ValueError):
            return [float(parse(value)) for value in values]
    return None


def are_times(values: list[Any], path: str = "") -> bool:
    """Return whether an axis's values are times. `5m` is five minutes, but five thousandths for a resource."""
    minutes = ("m",) if path and not _OF_A_RESOURCE.search(path) else ()
    return any(str(value).endswith(("s", "h", "d", *minutes)) for value in values)


def curves_of(chart: Chart, runs: list[Obj], meters: Meters = ()) -> Curves:
    """Return a chart's curves. Runs are averaged only over seeds: every other path that varies splits the curves."""
    runs = [run for run in runs if chart.x in run["set"]] or runs  # a sweep may have several grids
    twins = {_twin_key(chart, run): run for run in runs if chart.baseline and _has(run, chart.baseline)}
    runs = [run for run in runs if _has(run, chart.only) and not (chart.baseline and _has(run, chart.baseline))]
    others = [path for path in dict.fromkeys([*chart.by, *_varied(runs)]) if path != chart.x]
    cells: dict[Key, dict[str, list[Obj]]] = {}
    for run in runs:
        key = tuple((path, str(run["set"][path])) for path in others if path in run["set"])
        cells.setdefault(key, {}).setdefault(str(run["set"].get(chart.x, "all")), []).append(run)
    curves: Curves = {}
    style = style_of(chart.y, (run["result"] for run in runs), meters)
    for key, by_x in cells.items():
        for x, own in by_x.items():
            results = [run["result"] for run in own]
            readings = {run["seed"]: _reading_of(chart, run, twins) for run in own}
            if found := estimate(readings.values()):
                twin = twins.get(_twin_key(chart, own[0]), {})
                lead = Lead(own[0].get("point", ""), chart.y, twin.get("point", ""))
                point = Point(x, found, readings, _is_marked(chart, results), lead, results[0]["model"], style)
                curves.setdefault(key, []).append(point)
    return {key: _in_order(chart, points) for key, points in curves.items()}


def _has(run: Obj, values: dict[str, str]) -> bool:
    return all(str(run["set"].get(path)) == value for path, value in values.items())


def _twin_key(chart: Chart, run: Obj) -> str:
    """Return a key that is equal for runs that differ only on the axes of the chart's baseline."""
    return str([run["seed"], *(each for each in run["set"].items() if each[0] not in chart.baseline)])


def _reading_of(chart: Chart, run: Obj, twins: dict[str, Obj]) -> Reading:
    own = reading_at(run["result"], chart.y)
    if not chart.baseline:
        return own
    base = reading_at(twins.get(_twin_key(chart, run), {}).get("result"), chart.y)
    if own.value is None or base.value is None or base.is_lower_bound:
        return Reading(None)
    return Reading(own.value - base.value, own.is_lower_bound)


def _is_marked(chart: Chart, results: list[Obj]) -> bool:
    def total(path: str) -> float:
        return sum(reading_at(result, path).value or 0 for result in results)

    if chart.mark is None:
        return False
    return total(chart.mark) > (chart.mark_share and chart.mark_share * total(f"{chart.mark.rpartition('.')[0]}.jobs"))


def _in_order(chart: Chart, points: list[Point]) -> list[Point]:
    numbers = as_numbers([point.x for point in points], chart.x)
    return [points[index] for index in sorted(range(len(points)), key=numbers.__getitem__)] if numbers else points


def crossing(chart: Chart, points: list[Point]) -> Crossing | None:
    level = math.inf if chart.objective is None else chart.objective
    past = [index for index, point in enumerate(points) if point.mean > level]
    if not past:
        return None
    above, labels = past[0], [point.x for point in points]
    numbers = as_numbers(labels, chart.x)
    # A point that left jobs waiting is not known to be within the level.
    doubtful = [index for index, each in enumerate(points) if each.mean > level or each.is_lower_bound or each.marked]
    back = labels[doubtful[-1] + 1] if numbers and doubtful[-1] + 1 < len(points) else None
    within = max((index for index in range(above) if not points[index].is_lower_bound), default=None)
    if within is None or not numbers or within < above - 1 or points[above].is_lower_bound:
        return Crossing(None if within is None else labels[within], labels[above], within_from=back)
    before, after = points[above - 1], points[above]
    low, high = numbers[above - 1 : above + 1]
    # Over an axis of ratios, a figure is taken to follow a power law between two points.
    scale = math.log if (chart.log_x or chart.log_y) and before.mean > 0 else float
    share = (scale(level) - scale(before.mean)) / (scale(after.mean) - scale(before.mean))
    x = low * (high / low) ** share if chart.log_x and low > 0 else low + (high - low) * share
    return Crossing(before.x, after.x, x, are_times(labels, chart.x), back)


def panels_of(chart: Chart, curves: Curves) -> dict[Key, dict[str, list[Point]]]:
    """Return a heat map's rows, for each value of the sweep's axes other than the map's x and y."""
    panels: dict[Key, dict[str, list[Point]]] = {}
    for key, points in curves.items():
        rest = tuple(pair for pair in key if pair[0] != chart.surface)
        panels.setdefault(rest, {})[dict(key).get(str(chart.surface), "")] = points
    return panels


def name_of(key: Key) -> str:
    return ", ".join(value if _is_name(value) else f"{shortened(path)} {value}" for path, value in key) or "mean"


def _is_name(value: str) -> bool:
    """Return whether a value explains itself without its path, as `two-level` and `3 fallbacks` do."""
    return (value[:1].isalpha() and value not in ("True", "False")) or (value[:1].isdigit() and " " in value)


def shortened(path: str) -> str:
    return path.removeprefix("concurrency.").removeprefix("schedulers.").removeprefix("workloads.")
