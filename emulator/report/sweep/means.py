"""A sweep's means over seeds, and their differences, as the command prints them and the report shows them."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from apiserver.model.objects import Obj
from emulator.measure.headlines import (
    LAGGED,
    REPLICAS_RUN,
    has_lagged,
    headline_values,
    key_to_bounds,
    replicas_run,
    runs_fewer_replicas,
)
from emulator.measure.meter import Meters
from emulator.measure.statistics.estimates import Reading, estimate, paired_difference
from emulator.measure.styles import UNKNOWN, Style
from emulator.report.page import Table
from emulator.report.sweep.curves import reading_at
from emulator.report.sweep.grid import GridPoint, PlayedSweep, label
from emulator.report.sweep.units import outside_headlines, style_of, with_interval
from emulator.spec.paths import path_to
from schedulers.concurrency import remedies

_TO_START = re.compile(r"(.*)\.(?:toStart|toFinish)\.\w+")
_HOW_PAIRED = (
    f"Runs are paired by seed. A difference within its interval may be chance. {UNKNOWN} cannot be known, "
    "as between two lower bounds."
)

_Figures = dict[str, tuple[Style, list[dict[int, Reading]]]]  # by name: its style, and each point's readings by seed


def mean_tables(sweep: PlayedSweep, meters: Meters) -> list[Table]:
    """Return the means. With several points and several seeds, the differences from the first point follow."""
    means, differences = (_side_by_side if sweep.compares else _point_by_point)(sweep, meters)
    tables = [replace(means, caption=f"{_basis(sweep.seeds)}\n{key_to_bounds(means.rows)}".strip())]
    if len(sweep.seeds) > 1 and len(sweep.points) > 1:
        tables.append(replace(differences, title=f"Differences from {differences.title}", caption=_HOW_PAIRED))
    return tables


def _point_by_point(sweep: PlayedSweep, meters: Meters) -> tuple[Table, Table]:
    """Return tables with a row for each point."""
    figures: _Figures = {
        path: (
            style_of(path, sweep.results, meters),
            [{seed: reading_at(result, path) for seed, result in point.results.items()} for point in sweep.points],
        )
        for path in _with_never_started([*sweep.figures] or [*_usual_figures(sweep)])
    }
    axes = {axis: [label(point.set.get(axis, "")) for point in sweep.points] for axis in sweep.axes}
    means = [*axes.items(), ("runs", _counts(sweep)), *_replicas(sweep.points), *_means(figures)]
    differences = [*((axis, cells[1:]) for axis, cells in axes.items()), *_differences(figures)]

    def table(title: str, columns: list[tuple[str, list[str]]]) -> Table:
        rows = list(zip(*(cells for _, cells in columns), strict=True))
        return Table([name for name, _ in columns], rows, labels=max(1, len(axes)), title=title)

    baseline = ", ".join(cells[0] for cells in axes.values() if cells[0])
    return table(sweep.title, means), table(baseline, differences)


def _side_by_side(sweep: PlayedSweep, meters: Meters) -> tuple[Table, Table]:
    """Return tables with a column for each point, and the rows of a single run's main table."""
    points = [{seed: headline_values(each, meters) for seed, each in point.results.items()} for point in sweep.points]
    styles = {name: each.style for point in points for values in point.values() for name, each in values.items()}

    def readings(name: str) -> Iterator[dict[int, Reading]]:
        for point in points:
            found = {seed: values.get(name) for seed, values in point.items()}
            yield {s: Reading(each.value, each.is_lower_bound) if each else Reading(None) for s, each in found.items()}

    figures: _Figures = {name: (style, list(readings(name))) for name, style in styles.items()}
    means = [*_replicas(sweep.points), *_means(figures), ("runs", _counts(sweep))]
    if any(result["clock"] == "real" for result in sweep.results):
        lagged = (sum(map(has_lagged, point.results.values())) for point in sweep.points)
        means.append(("kept up with the clock", [f"no: {count} {LAGGED}" if count else "yes" for count in lagged]))
    baseline, *others = (point.folder for point in sweep.points)
    return (
        Table(["", baseline, *others], [[name, *cells] for name, cells in means]),
        Table(["", *others], [[name, *cells] for name, cells in _differences(figures)], title=baseline),
    )


def _means(figures: _Figures) -> Iterator[tuple[str, list[str]]]:
    for name, (style, points) in figures.items():
        yield name, [with_interval(estimate(each.values()), style) for each in points]


def _differences(figures: _Figures) -> Iterator[tuple[str, list[str]]]:
    for name, (style, (baseline, *others)) in figures.items():
        yield name, [with_interval(paired_difference(each, baseline), style, signed=True) for each in others]


def _replicas(points: list[GridPoint]) -> Iterator[tuple[str, list[str]]]:
    """Yield a cell for each point with its count of replicas, if a model runs fewer than were asked for."""
    firsts: list[Obj | None] = [next(iter(point.results.values()), None) for point in points]
    if any(runs_fewer_replicas(result) for result in firsts if result):
        yield REPLICAS_RUN, [replicas_run(result) if result else UNKNOWN for result in firsts]


def _usual_figures(sweep: PlayedSweep) -> Iterator[str]:
    for name in dict.fromkeys(name for result in sweep.results for name in result["workloads"]):
        yield from (f"{path_to('workloads', name)}.toStart.{statistic}" for statistic in ("p50", "p99"))
    yield from ("throughput", "conflicts.rate")
    if any(key in axis for axis in sweep.axes for key in remedies.KEYS):
        yield from ("placement.score", "placement.scoreLoss", "placement.packing")
    yield from outside_headlines(sweep.results)


def _with_never_started(paths: list[str]) -> list[str]:
    """Add `neverStarted` beside each workload's times, so that a setting that starts few jobs cannot look fast."""
    workloads = [found[1] for path in paths if (found := _TO_START.fullmatch(path))]
    return list(dict.fromkeys([*paths, *(f"{workload}.neverStarted" for workload in workloads)]))


def _counts(sweep: PlayedSweep) -> list[str]:
    counts, seeds = (len(point.results) for point in sweep.points), len(sweep.seeds)
    return [str(count) if count == seeds else f"{count} of {seeds}" for count in counts]


def _basis(seeds: list[int]) -> str:
    if len(seeds) == 1:
        return f"seed {seeds[0]}; --seeds gives intervals"
    are_consecutive = seeds == list(range(seeds[0], seeds[0] + len(seeds)))
    listed = f"{seeds[0]} to {seeds[-1]}" if are_consecutive else ", ".join(map(str, seeds))
    return f"mean ± 95% interval, seeds {listed}"
