"""Means over seeds as tables."""

import re
from collections.abc import Iterator

from rich.table import Table

from emulator.addons.built_in import BUILT_IN
from emulator.display.tables import plain_table
from emulator.experiments.sweep.figures import path_to, readings_of
from emulator.experiments.sweep.grid import Point, label
from emulator.experiments.sweep.pairs import Readings, by_seed
from emulator.experiments.sweep.run import Run, by_point
from emulator.experiments.sweep.study import Study
from emulator.measure.headlines import (
    LAGGED,
    REPLICAS_RUN,
    has_lagged,
    headline_values,
    key_to_bounds,
    replicas_run,
    runs_fewer_replicas,
)
from emulator.measure.statistics.estimates import Reading, estimate, paired_difference
from emulator.measure.styles import UNKNOWN, Style
from emulator.report.sweep.units import outside_headlines, style_of, with_interval
from emulator.spec.result import Result
from schedulers.concurrency import remedies

_TO_START = re.compile(r"(.*)\.(?:toStart|toFinish)\.\w+")


def of_sweep(study: Study, runs: list[Run]) -> list[Table]:
    """Return the means, and the differences from the first point, with a row for each point."""
    points, readings = by_point(runs), by_seed(runs, readings_of)
    paths = _with_never_started(study.figures or list(_usual_figures(study, runs)))
    styles = {path: style_of(path, _results(runs), BUILT_IN.meters) for path in paths}
    axes = [axis.name for axis in study.axes]
    names = [list(map(label, point.on(axes))) for point, _ in points]
    counts = {"runs": [_count(study, results) for _, results in points], **_replicas(points)}

    def table(columns: list[str], rows: list[list[str]]) -> Table:
        return plain_table([name.replace(".", ".\n") for name in (*axes, *columns)], rows, max(1, len(axes)))

    rows = [
        [*name, *said, *(_mean(each, path, styles[path]) for path in paths)]
        for name, each, *said in zip(names, readings, *counts.values(), strict=True)
    ]
    means = table([*counts, *paths], rows)
    means.title, means.caption = study.title, _caption(study, rows)
    if len(study.seeds) == 1 or len(points) == 1:
        return [means]
    rows = [
        [*name, *(_difference(each, readings[0], path, styles[path]) for path in paths)]
        for name, each in zip(names[1:], readings[1:], strict=True)
    ]
    return [means, _titled_as_differences(table(paths, rows), ", ".join(filter(None, names[0])))]


def side_by_side(study: Study, runs: list[Run]) -> list[Table]:
    """Return the means, and the differences from the first point, with a column for each point."""
    points, readings = by_point(runs), by_seed(runs, _headline_readings)
    names = [point.folder for point, _ in points]
    styles = {
        name: each.style for result in _results(runs) for name, each in headline_values(result, BUILT_IN.meters).items()
    }
    rows = [[name, *cells] for name, cells in _replicas(points).items()]
    rows += [[name, *(_mean(each, name, style) for each in readings)] for name, style in styles.items()]
    rows.append(["runs", *(_count(study, results) for _, results in points)])
    if any(run.result and run.result["clock"] == "real" for run in runs):
        lagged = (sum(map(has_lagged, results)) for _, results in points)
        rows.append(["kept up with the clock", *(f"no: {count} {LAGGED}" if count else "yes" for count in lagged)])
    means = plain_table(["", *names], rows)
    means.caption = _caption(study, rows)
    if len(study.seeds) == 1 or len(points) == 1:
        return [means]
    rows = [
        [name, *(_difference(each, readings[0], name, style) for each in readings[1:])]
        for name, style in styles.items()
    ]
    return [means, _titled_as_differences(plain_table(["", *names[1:]], rows), names[0])]


def _results(runs: list[Run]) -> list[Result]:
    return [run.result for run in runs if run.result]


def _headline_readings(result: Result) -> dict[str, Reading]:
    return {
        name: Reading(each.value, each.is_lower_bound)
        for name, each in headline_values(result, BUILT_IN.meters).items()
    }


def _replicas(points: list[tuple[Point, list[Result]]]) -> dict[str, list[str]]:
    """Return a cell for each point with its count of replicas, if a model runs fewer than were asked for."""
    if not any(runs_fewer_replicas(results[0]) for _, results in points if results):
        return {}
    return {REPLICAS_RUN: [replicas_run(results[0]) if results else UNKNOWN for _, results in points]}


def _mean(point: Readings, name: str, style: Style) -> str:
    return with_interval(estimate(point[name].values()), style)


def _difference(point: Readings, baseline: Readings, name: str, style: Style) -> str:
    return with_interval(paired_difference(point[name], baseline[name]), style, signed=True)


def _titled_as_differences(table: Table, baseline: str) -> Table:
    table.title = f"Differences from {baseline}"
    table.caption = (
        f"Runs are paired by seed. A difference within its interval may be chance. {UNKNOWN} cannot be known, "
        "as between two lower bounds."
    )
    return table


def _usual_figures(study: Study, runs: list[Run]) -> Iterator[str]:
    for name in dict.fromkeys(name for run in runs if run.result for name in run.result["workloads"]):
        yield from (f"{path_to('workloads', name)}.toStart.{statistic}" for statistic in ("p50", "p99"))
    yield from ("throughput", "conflicts.rate")
    if any(key in axis.name for axis in study.axes for key in remedies.KEYS):
        yield from ("placement.score", "placement.scoreLoss", "placement.packing")
    yield from outside_headlines(_results(runs))


def _with_never_started(paths: list[str]) -> list[str]:
    """Add `neverStarted` beside each workload's times, so that a setting that starts few jobs cannot look fast."""
    workloads = [found[1] for path in paths if (found := _TO_START.fullmatch(path))]
    return list(dict.fromkeys([*paths, *(f"{workload}.neverStarted" for workload in workloads)]))


def _count(study: Study, results: list[Result]) -> str:
    return str(len(results)) if len(results) == len(study.seeds) else f"{len(results)} of {len(study.seeds)}"


def _caption(study: Study, rows: list[list[str]]) -> str:
    if len(study.seeds) == 1:
        basis = f"seed {study.seeds[0]}; --seeds gives intervals"
    else:
        seeds = study.seeds
        listed = f"{seeds[0]} to {seeds[-1]}" if isinstance(seeds, range) else ", ".join(map(str, seeds))
        basis = f"mean ± 95% interval, seeds {listed}"
    return f"{basis}\n{key_to_bounds(rows)}".strip()
