"""Results go to standard output, and all else to standard error."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.table import Table

from emulator.cli import tables
from emulator.cli.fitting import fitted
from emulator.cli.options import Format
from emulator.measure.headlines import seconds
from emulator.measure.result import Result
from emulator.report.notes import gathered

if TYPE_CHECKING:
    from emulator.measure import recorder

EXIT_FAILED, EXIT_BROKEN = 1, 3

_WIDTH_IN_A_PIPE = 200
_REFRESHES = 2  # of a bar, each second. Drawing takes time from the run


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say(f"warning: {text}")


@contextmanager
def progress_bar(name: str, duration: float | None) -> Iterator[Callable[["recorder.Progress"], None]]:
    columns = TextColumn("{task.description:17}", markup=False), BarColumn(20), TimeElapsedColumn()
    with Progress(
        *columns, TextColumn("{task.fields[state]}"), console=Console(stderr=True), refresh_per_second=_REFRESHES
    ) as bar:
        task = bar.add_task(name, total=duration, state="starting")

        def show(progress: "recorder.Progress") -> None:
            now = min(progress.now, duration or progress.now)
            state = f"{seconds(now)}: {progress.started:,} started, {progress.conflicts:,} conflicts"
            bar.update(task, completed=now, state=state)

        yield show
        bar.update(task, total=1, completed=1)


@contextmanager
def count_bar(what: str, total: int) -> Iterator[Callable[[], None]]:
    """Gives the function to call as each one ends."""
    columns = TextColumn(what), BarColumn(30), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=_REFRESHES) as bar:
        task = bar.add_task(what, total=total)
        yield lambda: bar.advance(task)


def show_result(result: Result, output: Format) -> None:
    if output == Format.JSON:
        print(result.to_json())
    else:
        print_tables(*tables.of_one(result))
    conclude({"": result})


def show_comparison(results: Mapping[str, Result], output: Format) -> None:
    if output == Format.JSON:
        print(json.dumps(results, indent=2))
    else:
        print_tables(tables.side_by_side(results))
    conclude({f"{name}: ": result for name, result in results.items()})


def print_tables(*shown: Table) -> None:
    """Users' text stays text: no markup is read."""
    console = Console(
        markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else _WIDTH_IN_A_PIPE
    )
    for table in shown:
        for part in fitted(table, console.width):
            if not part.show_edge:
                console.line()
            console.print(part)


def conclude(results: Mapping[str, Result], failures: Sequence[str] = (), gather: bool = False) -> None:
    """With `gather`, each kind of note is said once. A run that failed outweighs one that broke an expectation."""
    notes = [(prefix, note) for prefix, result in results.items() for note in _notes_of(result)]
    for prefix, note in gathered(notes) if gather else notes:
        say(f"note: {prefix}{note}")
    broken = [f"broken: {prefix}{text}" for prefix, result in results.items() for text in result.broken]
    if broken or failures:
        say("\n".join([*broken, *failures]))
        raise typer.Exit(EXIT_FAILED if failures else EXIT_BROKEN)


def _notes_of(result: Result) -> list[str]:
    gap = ["The result is incomplete: part of the run was not recorded."] if result["incomplete"] else []
    return [*result["notes"], *gap]
