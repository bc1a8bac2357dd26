"""The whole report of a sweep: its findings and curves, all that the command prints, and the way to its runs."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from apiserver.model.objects import Obj
from emulator.measure.meter import Meters
from emulator.report.page import Section, Table
from emulator.report.sweep.crossings import crossings
from emulator.report.sweep.curves import default_charts
from emulator.report.sweep.findings import run_name
from emulator.report.sweep.grid import PlayedSweep
from emulator.report.sweep.leads import SweepFinding
from emulator.report.sweep.means import mean_tables
from emulator.report.sweep.saved_runs import SavedRuns
from emulator.report.sweep.sections import sweep_sections

_MOST_ROWS = 1000  # of a table; a sweep may have 100,000 points


def sweep_report(sweep: PlayedSweep, folder: Path, meters: Meters) -> list[Section]:
    """Lay out the report. `folder` has the sweep's saved runs."""
    runs = [run for point in sweep.points for run in point.runs]
    done = [run for run in runs if run.get("result")]
    findings, curves, values = sweep_sections(runs, sweep.charts, meters, sweep.description)
    figures = list(dict.fromkeys(chart.y for chart in sweep.charts or default_charts(done)))
    leads = [lead for each in findings.findings if isinstance(each, SweepFinding) for lead in each.leads.values()]
    passes = [line for chart in sweep.charts for line in crossings(chart, done)]
    return [
        findings,
        curves,
        Section(
            "Figures", tables=[_cut(each, "summary.csv and differences.csv") for each in mean_tables(sweep, meters)]
        ),
        Section("Expectations", tables=[_cut(each, "sweep.json") for each in _expectations(done) if each.rows]),
        replace(values, points=passes, tables=[_cut(each, "summary.csv") for each in values.tables]),
        Section("Runs", swept=SavedRuns(sweep, folder, figures, leads, meters).contents),
    ]


def _expectations(runs: list[Obj]) -> Iterator[Table]:
    """Yield a table of the `expect` lines with the broken ones first, and one of all that each run broke."""
    judged: dict[str, list[bool]] = {}
    broken = []
    for run in runs:
        for line in run["result"].get("expect", ()):
            judged.setdefault(line["line"], []).append(line["held"])
            if not line["held"]:
                broken.append([line["line"], run_name(run), line["found"]])
        broken += (["invariant", run_name(run), text] for text in run["result"]["invariants"]["violations"])

    def outcome(held: list[bool]) -> str:
        verdict = f"held in {len(held):,}" if all(held) else f"BROKEN in {held.count(False):,}"
        return f"{verdict} of {len(held):,}"

    in_order = sorted(judged.items(), key=lambda each: all(each[1]))
    yield Table(["expect", "runs"], [[line, outcome(held)] for line, held in in_order], numeric=False)
    yield Table(["broken", "run", "found"], broken, numeric=False)


def _cut(table: Table, files: str) -> Table:
    if len(table.rows) <= _MOST_ROWS:
        return table
    said = f"These are the first {_MOST_ROWS:,} of {len(table.rows):,} rows. The rest are in {files}."
    return replace(table, rows=table.rows[:_MOST_ROWS], caption=f"{table.caption}\n{said}".strip())
