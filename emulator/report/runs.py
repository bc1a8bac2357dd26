"""The report of one run, or of several side by side."""

from collections.abc import Iterator, Mapping, Sequence

from emulator.measure.declarations import tables_of
from emulator.measure.headlines import headline_rows, key_to_bounds, model_rows
from emulator.measure.meter import Meters
from emulator.measure.styles import UNKNOWN
from emulator.report import charts, conflicts, over_time
from emulator.report.findings.ranking import findings
from emulator.report.gpus import gpu_charts
from emulator.report.page import Section, Table
from emulator.report.run import DrawSection, Run
from emulator.spec.result import Result


def sections_of(results: Mapping[str, Result], meters: Meters, more: Sequence[DrawSection]) -> list[Section]:
    """Lay out the report. `meters` and the sections in `more` come from the add-ons."""
    pens = charts.pens([result["model"] for result in results.values()])
    runs = [Run(name, result, pen) for (name, result), pen in zip(results.items(), pens, strict=True)]
    first_conflicts, figures = list(conflicts.first_conflicts(runs)), _figures(runs, meters)
    return [
        Section("Findings", findings=findings(results)),
        Section("Figures", key_to_bounds(figures.rows), tables=[figures]),
        Section(
            "Time to start",
            "From a job's submission until all its pods run. A curve ends below 100% by the jobs that never started.",
            charts=over_time.start_times(runs),
        ),
        *(draw(runs) for draw in more),
        *_declared_tables(runs, meters),
        Section("Over time", charts=list(over_time.series(runs))),
        Section(
            "Nodes",
            "How full each node was, by the resource of which its running pods requested the largest share.",
            charts=list(over_time.heat_maps(runs)),
        ),
        Section(
            "GPUs",
            "A row is a device. In a large cluster it is a node, or several of one kind, and labels name the kinds.",
            charts=list(gpu_charts(runs)),
        ),
        Section("Who lost to whom", charts=list(conflicts.who_lost(runs))),
        Section(
            "One conflict",
            points=[story for story, _ in first_conflicts],
            charts=[chart for _, chart in first_conflicts],
        ),
    ]


def _declared_tables(runs: list[Run], meters: Meters) -> Iterator[Section]:
    """Yield a section for each title of the meters' tables. The rows of all the runs share a table."""
    sections: dict[tuple[str, str], dict[tuple[str, ...], list[list[str]]]] = {}
    for run in runs:
        for table in (each for each in tables_of(run.result, meters) if each.title):
            rows = sections.setdefault((table.title, table.caption), {}).setdefault(("run", *table.header), [])
            rows += [[run.name, *row] for row in table.rows(run.result)]
    for (title, caption), tables in sections.items():
        yield Section(title, caption, tables=[Table(header, rows) for header, rows in tables.items() if rows])


def _figures(runs: list[Run], meters: Meters) -> Table:
    results = [run.result for run in runs]
    rows = [
        *model_rows({run.name: run.result for run in runs}),
        ["clock", *(result["clock"] for result in results)],
        ["seed", *(UNKNOWN if result["seed"] is None else str(result["seed"]) for result in results)],
        *headline_rows(results, meters),
    ]
    return Table(["", *(run.name for run in runs)], rows, [run.pen.colour for run in runs])
