"""Progress bars, on standard error."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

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

from emulator.measure.styles import seconds
from emulator.runtime.log import is_verbose

if TYPE_CHECKING:
    from emulator.measure import recorder

_REFRESHES = 2  # how often a bar is drawn each second; drawing takes time from the run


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
