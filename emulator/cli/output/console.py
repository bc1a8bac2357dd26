"""Prints results on standard output, and everything else on standard error."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence

import typer
from rich.console import Console
from rich.table import Table

from emulator.addons.built_in import BUILT_IN
from emulator.cli.options import Format
from emulator.cli.output.fitting import fitted
from emulator.display import tables
from emulator.display.blocks import Block
from emulator.report.findings.ranking import opening_line
from emulator.report.sweep.notes import gathered
from emulator.spec.result import Result

EXIT_FAILED, EXIT_BROKEN = 1, 3

_WIDTH_IN_A_PIPE = 200


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say(f"warning: {text}")


def show_result(result: Result, output: Format) -> None:
    if output == Format.JSON:
        print(result.to_json())
    else:
        _lead_with_findings({"": result})
        print_tables(*tables.of_one(result))
    conclude({"": result})


def show_comparison(results: Mapping[str, Result], output: Format) -> None:
    if output == Format.JSON:
        print(json.dumps(results, indent=2))
    else:
        _lead_with_findings({f"{name}: ": result for name, result in results.items()})
        print_tables(tables.side_by_side(results))
    conclude({f"{name}: ": result for name, result in results.items()})


def _lead_with_findings(results: Mapping[str, Result]) -> None:
    for prefix, result in results.items():
        if said := opening_line(result, BUILT_IN.meters):
            print(f"{prefix}{said}")


def print_blocks(blocks: Iterable[Block]) -> None:
    for block in blocks:
        if isinstance(block, str):
            print(block)
        else:
            print_tables(block)


def print_tables(*shown: Table) -> None:
    """Print the tables, fitted to the terminal. Markup in users' text is not interpreted."""
    console = Console(
        markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else _WIDTH_IN_A_PIPE
    )
    for table in shown:
        for part in fitted(table, console.width):
            if not part.show_edge:
                console.line()
            console.print(part)


def conclude(results: Mapping[str, Result], failures: Sequence[str] = (), gather: bool = False) -> None:
    """Print the runs' notes, broken expectations and failures, and exit with the matching code if there are any.

    With `gather`, each kind of note is printed once. A failed run's exit code wins over a broken expectation's.
    """
    notes = [(prefix, note) for prefix, result in results.items() for note in tables.notes_of(result)]
    for prefix, note in gathered(notes) if gather else notes:
        say(f"note: {prefix}{note}")
    broken = [f"broken: {prefix}{text}" for prefix, result in results.items() for text in result.broken]
    if broken or failures:
        say("\n".join([*broken, *failures]))
        raise typer.Exit(EXIT_FAILED if failures else EXIT_BROKEN)
