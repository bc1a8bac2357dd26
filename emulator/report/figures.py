"""The report's tables of figures: all that the command prints, and each `expect` line."""

from collections.abc import Iterator

from emulator.measure.declarations import tables_of
from emulator.measure.headlines import count_rows, headline_rows, key_to_bounds, model_rows
from emulator.measure.meter import Meters
from emulator.measure.styles import UNKNOWN
from emulator.report.page import Section, Table
from emulator.report.run import Run


def figures_section(runs: list[Run], meters: Meters) -> Section:
    """Return the main table, and the meters' tables that have no section of their own."""
    results = [run.result for run in runs]
    rows = [
        *model_rows({run.name: run.result for run in runs}),
        ["clock", *(result["clock"] for result in results)],
        ["seed", *(UNKNOWN if result["seed"] is None else str(result["seed"]) for result in results)],
        *headline_rows(results, meters),
        *count_rows(results),
    ]
    main = Table(["", *(run.name for run in runs)], rows, [run.pen.colour for run in runs])
    tables = [main, *_declared(runs, meters).get(("", ""), ())]
    return Section("Figures", key_to_bounds(row for table in tables for row in table.rows), tables=tables)


def expect_section(runs: list[Run]) -> Section:
    """Return a row for each line, with the lines that were broken first."""
    found = {run.name: {line["line"]: line for line in run.result.get("expect", ())} for run in runs}
    lines = dict.fromkeys(line for own in found.values() for line in own)
    broken = {text for own in found.values() for text, line in own.items() if not line["held"]}

    def cell(run: str, text: str) -> str:
        line = found[run].get(text)
        return f"{'held' if line['held'] else 'BROKEN'}: found {line['found']}" if line else UNKNOWN

    rows = [[text, *(cell(run, text) for run in found)] for text in sorted(lines, key=lambda each: each not in broken)]
    return Section("Expectations", tables=[Table(["expect", *found], rows, numeric=False)] if rows else [])


def titled_sections(runs: list[Run], meters: Meters) -> Iterator[Section]:
    """Yield a section for each title of the meters' tables."""
    return (Section(*heading, tables=tables) for heading, tables in _declared(runs, meters).items() if heading[0])


def _declared(runs: list[Run], meters: Meters) -> dict[tuple[str, str], list[Table]]:
    """Return the meters' tables by title and caption. The rows of all the runs share a table."""
    found: dict[tuple[str, str], dict[tuple[str, ...], list[list[str]]]] = {}
    for run in runs:
        for table in tables_of(run.result, meters):
            heading = (table.title, table.caption) if table.title else ("", "")
            rows = found.setdefault(heading, {}).setdefault(("run", *table.header), [])
            rows += [[run.name, *row] for row in table.rows(run.result)]
    return {
        heading: [Table(header, rows, labels=2) for header, rows in tables.items() if rows]
        for heading, tables in found.items()
    }
