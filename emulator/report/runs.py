"""The report of one run, or of several side by side."""

from collections.abc import Mapping

from emulator.addons.autoscaling import charts as autoscaling
from emulator.addons.kueue import queue_rows
from emulator.measure.headlines import UNKNOWN, headline_rows, key_to_bounds
from emulator.report import charts, conflicts, over_time
from emulator.report.findings import findings
from emulator.report.over_time import Run
from emulator.report.page import Section, Table
from emulator.spec.result import Result


def sections_of(results: Mapping[str, Result]) -> list[Section]:
    pens = charts.pens([result["model"] for result in results.values()])
    runs = [Run(name, result, pen) for (name, result), pen in zip(results.items(), pens, strict=True)]
    specimens, figures = list(conflicts.specimens(runs)), _figures(runs)
    return [
        Section("Findings", points=findings(results)),
        Section("Figures", key_to_bounds(figures.rows), tables=[figures]),
        Section(
            "Time to start",
            "From a job's submission until all its pods run. A curve ends below 100% by the jobs that never started.",
            charts=over_time.start_times(runs),
        ),
        Section("Autoscaling", charts=list(autoscaling.over_time(runs))),
        Section(
            "Queues", "The wait lasts from a Workload's creation until Kueue first admits it.", tables=_queues(runs)
        ),
        Section("Over time", charts=list(over_time.series(runs))),
        Section(
            "Nodes",
            "How full each node was, by the resource of which its running pods requested the largest share.",
            charts=list(over_time.heat_maps(runs)),
        ),
        Section("Who lost to whom", charts=list(conflicts.who_lost(runs))),
        Section("One conflict", points=[story for story, _ in specimens], charts=[chart for _, chart in specimens]),
    ]


def _queues(runs: list[Run]) -> list[Table]:
    parts = (queue_rows.WAIT_HEADER, queue_rows.wait_rows), (queue_rows.USE_HEADER, queue_rows.use_rows)
    tables = [
        Table(["run", *header], [[run.name, *row] for run in runs for row in rows(run.result)])
        for header, rows in parts
    ]
    return [table for table in tables if table.rows]


def _figures(runs: list[Run]) -> Table:
    results = [run.result for run in runs]
    rows = [
        ["clock", *(result["clock"] for result in results)],
        ["seed", *(UNKNOWN if result["seed"] is None else str(result["seed"]) for result in results)],
        *headline_rows(results),
    ]
    return Table(["", *(run.name for run in runs)], rows, [run.pen.colour for run in runs])
