"""Results go to standard output, and all else to standard error."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from emulator.cli import tables
from emulator.cli.options import Format
from emulator.measure.headlines import seconds
from emulator.measure.result import Result

if TYPE_CHECKING:
    from emulator.measure import recorder

EXIT_BROKEN = 3

_WIDTH_IN_A_PIPE = 200


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say(f"warning: {text}")


@contextmanager
def progress_bar(name: str, duration: float | None) -> Iterator[Callable[["recorder.Progress"], None]]:
    columns = TextColumn("{task.description:17}", markup=False), BarColumn(20), TimeElapsedColumn()
    with Progress(*columns, TextColumn("{task.fields[state]}"), console=Console(stderr=True)) as bar:
        task = bar.add_task(name, total=duration, state="starting")

        def show(progress: "recorder.Progress") -> None:
            now = min(progress.now, duration or progress.now)
            state = f"{seconds(now)}: {progress.started:,} started, {progress.conflicts:,} conflicts"
            bar.update(task, completed=now, state=state)

        yield show
        bar.update(task, total=1, completed=1)


def show_result(result: Result, output: Format) -> None:
    if output == Format.JSON:
        print(result.to_json())
    else:
        print_tables(*tables.of_one(result))
    _conclude({"": result})


def show_comparison(results: Mapping[str, Result], output: Format) -> None:
    if output == Format.JSON:
        print(json.dumps(results, indent=2))
    else:
        print_tables(tables.side_by_side(results))
    _conclude({f"{name}: ": result for name, result in results.items()})


def print_tables(*shown: Table) -> None:
    """Users' text stays text: no markup is read."""
    console = Console(
        markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else _WIDTH_IN_A_PIPE
    )
    for table in shown:
        console.print(table)


def _conclude(results: Mapping[str, Result]) -> None:
    for prefix, result in results.items():
        for note in result["notes"]:
            say(f"note: {prefix}{note}")
        if result["incomplete"]:
            say(f"note: {prefix}The result is incomplete: part of the run was not recorded.")
    broken = [f"broken: {prefix}{text}" for prefix, result in results.items() for text in result.broken]
    if broken:
        say("\n".join(broken))
        raise typer.Exit(EXIT_BROKEN)
