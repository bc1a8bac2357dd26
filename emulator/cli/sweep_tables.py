"""Means over seeds as tables for a terminal."""

import re
from collections.abc import Iterator

from rich.table import Table

from emulator.cli.tables import plain_table
from emulator.experiments.figures import Estimate, estimate, figures_of, path_to
from emulator.experiments.grid import label
from emulator.experiments.study import Study
from emulator.experiments.sweep import Run, by_point
from emulator.measure.headlines import LAGGED, UNKNOWN, Style, has_lagged, headline_values
from emulator.measure.result import Result
from emulator.report.units import style_of, with_interval
from schedulers.concurrency import remedies

_TO_START = re.compile(r"(.*)\.(?:toStart|toFinish)\.\w+")


def of_sweep(study: Study, runs: list[Run]) -> Table:
    """A row for each point."""
    points = by_point(runs)
    paths = _with_never_started(study.figures or list(_usual_figures(study, runs)))

    def cells(results: list[Result]) -> list[str]:
        figures = [figures_of(result) for result in results]
        return [_written(estimate(each.get(path) for each in figures), style_of(path)) for path in paths]

    header = [*(axis.name for axis in study.axes), "runs", *paths]
    rows = ([*map(label, point.set.values()), _count(study, results), *cells(results)] for point, results in points)
    table = plain_table([name.replace(".", ".\n") for name in header], rows, max(1, len(study.axes)))
    table.title, table.caption = study.title, _caption(study)
    return table


def side_by_side(study: Study, runs: list[Run]) -> Table:
    """A column for each point."""
    points = by_point(runs)
    columns = [[headline_values(result) for result in results] for _, results in points]
    styles = {name: headline.style for column in columns for each in column for name, headline in each.items()}
    rows = [
        [name, *(_written(estimate(e[name].value if name in e else None for e in column), style) for column in columns)]
        for name, style in styles.items()
    ]
    rows.append(["runs", *(_count(study, results) for _, results in points)])
    if any(run.result and run.result["clock"] == "real" for run in runs):
        lagged = (sum(map(has_lagged, results)) for _, results in points)
        rows.append(["kept up with the clock", *(f"no: {count} {LAGGED}" if count else "yes" for count in lagged)])
    table = plain_table(["", *(point.folder for point, _ in points)], rows)
    table.caption = _caption(study)
    return table


def _usual_figures(study: Study, runs: list[Run]) -> Iterator[str]:
    for name in dict.fromkeys(name for run in runs if run.result for name in run.result["workloads"]):
        yield from (f"{path_to('workloads', name)}.toStart.{statistic}" for statistic in ("p50", "p99"))
    yield from ("throughput", "conflicts.rate")
    if any(key in axis.name for axis in study.axes for key in remedies.KEYS):
        yield from ("placement.score", "placement.scoreLoss", "placement.packing")


def _with_never_started(paths: list[str]) -> list[str]:
    """A setting that starts few jobs must not look fast."""
    workloads = [found[1] for path in paths if (found := _TO_START.fullmatch(path))]
    return list(dict.fromkeys([*paths, *(f"{workload}.neverStarted" for workload in workloads)]))


def _written(found: Estimate | None, style: Style) -> str:
    if found is None:
        return UNKNOWN
    return with_interval(found.mean, found.half_width, style, found.known if found.known < found.runs else None)


def _count(study: Study, results: list[Result]) -> str:
    return str(len(results)) if len(results) == len(study.seeds) else f"{len(results)} of {len(study.seeds)}"


def _caption(study: Study) -> str:
    if len(study.seeds) == 1:
        return f"seed {study.seeds[0]}; --seeds gives intervals"
    return f"mean ± 95% interval, seeds {study.seeds[0]} to {study.seeds[-1]}"
