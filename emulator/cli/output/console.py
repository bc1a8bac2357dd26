"""Prints results on standard output, and everything else on standard error."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

import typer
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Table

from emulator.cli.options import Format
from emulator.cli.output import tables
from emulator.cli.output.fitting import fitted
from emulator.measure.headlines import seconds
from emulator.report.bottleneck import bottleneck_of
from emulator.report.sweep.notes import gathered
from emulator.runtime.log import is_verbose
from emulator.spec.result import Result

if TYPE_CHECKING:
    from emulator.measure import recorder

EXIT_FAILED, EXIT_BROKEN = 1, 3

_WIDTH_IN_A_PIPE = 200
_REFRESHES = 2  # how often a bar is drawn each second; drawing takes time from the run


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say(f"warning: {text}")


class RunBars:
    """A progress bar for each run. No thread draws the bars, so that the process can fork safely."""

    def __init__(self, durations: Mapping[str, float | None]) -> None:
        name, state = TextColumn("{task.description:17}", markup=False), TextColumn("{task.fields[state]}")
        columns = name, BarColumn(20), TimeElapsedColumn(), state
        # Output is not redirected, because a forked run that prints would draw its own copy of the bars.
        self._bars = Progress(
            *columns, console=_bar_console(), auto_refresh=False, redirect_stdout=False, redirect_stderr=False
        )
        self._durations, self._tasks, self._drawn_at = durations, dict[str, TaskID](), 0.0

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bars.stop()

    def begin(self, name: str) -> None:
        self._tasks[name] = self._bars.add_task(name, total=self._durations[name], state="starting")

    def show(self, name: str, progress: "recorder.Progress") -> None:
        now = min(progress.now, self._durations[name] or progress.now)
        state = f"{seconds(now)}: {progress.started:,} started, {progress.conflicts:,} conflicts"
        self._bars.update(self._tasks[name], completed=now, state=state)
        if time.monotonic() - self._drawn_at >= 1 / _REFRESHES:
            self._drawn_at = time.monotonic()
            self._bars.refresh()

    def end(self, name: str) -> None:
        self._bars.update(self._tasks[name], total=1, completed=1, refresh=True)


@contextmanager
def count_bar(what: str, total: int) -> Iterator[Callable[[], None]]:
    """Show a bar that counts up to `total`, and yield the function that advances it by one."""
    columns = TextColumn(what), BarColumn(30), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn()
    with Progress(*columns, console=_bar_console(), refresh_per_second=_REFRESHES, disable=is_verbose()) as bar:
        task = bar.add_task(what, total=total)
        yield lambda: bar.advance(task)


def _bar_console() -> Console:
    """Return the console for progress bars. It is silent under `--verbose`, as a bar would garble the log."""
    return Console(stderr=True, quiet=is_verbose())


def show_result(result: Result, output: Format) -> None:
    if output == Format.JSON:
        print(result.to_json())
    else:
        _lead_with_bottlenecks({"": result})
        print_tables(*tables.of_one(result))
    conclude({"": result})


def show_comparison(results: Mapping[str, Result], output: Format) -> None:
    if output == Format.JSON:
        print(json.dumps(results, indent=2))
    else:
        _lead_with_bottlenecks({f"{name}: ": result for name, result in results.items()})
        print_tables(tables.side_by_side(results))
    conclude({f"{name}: ": result for name, result in results.items()})


def _lead_with_bottlenecks(results: Mapping[str, Result]) -> None:
    for prefix, result in results.items():
        if said := bottleneck_of(result):
            print(f"{prefix}{said}")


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
