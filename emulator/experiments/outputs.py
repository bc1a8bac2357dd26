"""The files that a sweep leaves beside its runs."""

import json
from dataclasses import asdict
from pathlib import Path

from emulator.experiments.figures import estimate, figures_of
from emulator.experiments.grid import Point, label
from emulator.experiments.study import Study
from emulator.experiments.sweep import Run, by_point
from emulator.measure.meter import rounded
from emulator.measure.spool import csv_rows
from emulator.report.sweep import FORMAT_VERSION, write_sweep_report


def save_sweep(folder: Path, study: Study, runs: list[Run], report: str) -> None:
    entries = [run.to_json() for run in runs]
    whole = {"format": FORMAT_VERSION, "title": study.title, "charts": list(map(asdict, study.charts)), "runs": entries}
    axes = [axis.name for axis in study.axes]
    (folder / "sweep.json").write_text(json.dumps(whole, indent=1) + "\n", encoding="utf-8")
    (folder / "sweep.csv").write_bytes(_runs_table(axes, runs))
    (folder / "summary.csv").write_bytes(_means_table(axes, runs))
    write_sweep_report(folder / report, study.title, entries, study.charts)


def _runs_table(axes: list[str], runs: list[Run]) -> bytes:
    """A row for each run, and a column for each figure."""
    figures = [figures_of(run.result or {}) for run in runs]
    paths = dict.fromkeys(path for each in figures for path in each)
    rows = (
        [*_cells(run.point), run.seed, run.error, *map(each.get, paths)]
        for run, each in zip(runs, figures, strict=True)
    )
    return csv_rows([[*axes, "seed", "error", *paths], *rows])


def _means_table(axes: list[str], runs: list[Run]) -> bytes:
    """A row for each figure at each point."""
    rows: list[list[object]] = [[*axes, "figure", "runs", "mean", "low95", "high95"]]
    for point, results in by_point(runs):
        figures = [figures_of(result) for result in results]
        for path in dict.fromkeys(path for each in figures for path in each):
            if found := estimate(each.get(path) for each in figures):
                mean, half = found.mean, found.half_width
                bounds = (None, None) if half is None else (mean - half, mean + half)
                rows.append([*_cells(point), path, found.known, *map(rounded, (mean, *bounds))])
    return csv_rows(rows)


def _cells(point: Point) -> list[object]:
    return [value if type(value) in (int, float) else label(value) for value in point.set.values()]
