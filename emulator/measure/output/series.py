"""The state of a run over time, on a grid whose step doubles whenever the rows would pass a limit."""

from collections.abc import Callable
from typing import Generic, TypeVar

from apiserver.model.objects import Obj
from emulator.measure.output.spool import packed
from emulator.saving.csv_text import csv_rows
from emulator.spec.plan import Plan

T = TypeVar("T")

MAX_STEPS = 2000


class Grid(Generic[T]):
    """Samples a state at equal steps of time."""

    def __init__(self, read_state: Callable[[], T], max_steps: int, first_step: float, lasts: float | None) -> None:
        """A run that `lasts` a known time begins with its final step. Finer rows would only be thrown away."""
        while lasts and lasts / first_step >= max_steps - 1:
            first_step *= 2
        self._read_state, self._max_steps, self._step = read_state, max_steps, first_step
        self._states: list[T] = []
        self.next_due = 0.0

    def advance(self, now: float) -> None:
        """Fill the grid up to `now`. Call this before the first change after `next_due`."""
        state = self._read_state()
        while now / self._step >= self._max_steps - 1:
            self._states, self._step = self._states[::2], self._step * 2
        while len(self._states) * self._step < now:
            self._states.append(state)
        self.next_due = len(self._states) * self._step

    def rows(self, end: float) -> list[tuple[float, T]]:
        self.advance(end)
        on_grid = [(round(index * self._step, 6), state) for index, state in enumerate(self._states)]
        return [*(row for row in on_grid if row[0] < end), (round(end, 6), self._read_state())]


def virtual_length(plan: Plan) -> float | None:
    """Return how long a virtual run lasts at least, if that is known. A live run is watched from its start."""
    return plan.cooldown_from or plan.until if plan.clock == "virtual" else None


def as_csv(rows: list[tuple[float, Obj]]) -> bytes:
    columns = list({name: None for _, state in reversed(rows) for name in state})
    return packed(csv_rows([("time", *columns), *((time, *map(state.get, columns)) for time, state in rows)]))
