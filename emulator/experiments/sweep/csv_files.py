"""A sweep's runs, means and differences as the rows of its CSV files."""

from collections.abc import Callable
from itertools import combinations

from emulator.experiments.sweep.figures import readings_of
from emulator.experiments.sweep.grid import Point
from emulator.experiments.sweep.pairs import by_seed
from emulator.experiments.sweep.run import Run, by_point
from emulator.measure.meter import rounded
from emulator.measure.statistics.estimates import AT_LEAST, AT_MOST, Estimate, estimate, paired_difference
from emulator.report.sweep.grid import label

_ESTIMATE = ("figure", "runs", "mean", "low95", "high95", "bound")
_BOUNDS = {AT_LEAST: "lower", AT_MOST: "upper"}
_MOST_PAIRED_WITH_ALL = 12  # in a grid with more points, each point is compared only with the first


Cells = Callable[[Point, list[str]], list[object]]  # gives a point's cell for each axis


def _cells(point: Point, axes: list[str]) -> list[object]:
    return [value if type(value) in (int, float) else label(value) for value in point.on(axes)]


def runs_table(axes: list[str], runs: list[Run], cells: Cells = _cells) -> list[list[object]]:
    """Return a header, and a row of figures for each run. The last column names the lower bounds."""
    readings = [readings_of(run.result or {}) for run in runs]
    paths = dict.fromkeys(path for each in readings for path in each)
    rows = (
        [
            *(*cells(run.point, axes), run.seed, run.error),
            *(each[path].value if path in each else None for path in paths),
            " ".join(path for path, reading in each.items() if reading.is_lower_bound),
        ]
        for run, each in zip(runs, readings, strict=True)
    )
    return [[*axes, "seed", "error", *paths, "lowerBounds"], *rows]


def means_table(axes: list[str], runs: list[Run], cells: Cells = _cells) -> list[list[object]]:
    """Return a header, and a row for each figure at each point."""
    rows = (
        [*cells(point, axes), path, *_estimated(found)]
        for (point, _), figures in zip(by_point(runs), by_seed(runs), strict=True)
        for path, readings in figures.items()
        if (found := estimate(readings.values()))
    )
    return [[*axes, *_ESTIMATE], *rows]


def differences_table(axes: list[str], runs: list[Run], cells: Cells = _cells) -> list[list[object]]:
    """Return a header, and a row for each figure and pair of points: the later less the baseline, by seed."""
    points = list(zip((point for point, _ in by_point(runs)), by_seed(runs), strict=True))
    pairs = combinations(points, 2) if len(points) <= _MOST_PAIRED_WITH_ALL else ((points[0], p) for p in points[1:])
    rows = (
        [*cells(point, axes), *cells(baseline, axes), path, *_estimated(found)]
        for (baseline, of_baseline), (point, figures) in pairs
        for path, readings in figures.items()
        if (found := paired_difference(readings, of_baseline.get(path, {})))
    )
    return [[*axes, *(f"baseline.{axis}" for axis in axes), *_ESTIMATE], *rows]


def _estimated(found: Estimate) -> list[object]:
    mean, half = found.mean, found.half_width
    ends = (None, None) if half is None else (mean - half, mean + half)
    return [found.known, *map(rounded, (mean, *ends)), _BOUNDS.get(found.bound)]
