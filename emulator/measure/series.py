"""series.csv: the state of the run on a grid, whose step doubles whenever the rows would pass the limit."""

from collections.abc import Callable

from apiserver.model.objects import Obj
from emulator.measure.spool import csv_rows, packed

MAX_STEPS = 2000

_FIRST_STEP_SECONDS = 0.001


class Series:
    def __init__(self, read_state: Callable[[], Obj]) -> None:
        self._read_state = read_state
        self._step = _FIRST_STEP_SECONDS
        self._rows: list[Obj] = []
        self.next_due = 0.0

    def advance(self, now: float) -> None:
        """Call before the first change after `next_due`."""
        state = self._read_state()
        while now / self._step >= MAX_STEPS - 1:
            self._rows, self._step = self._rows[::2], self._step * 2
        while len(self._rows) * self._step < now:
            self._rows.append(state)
        self.next_due = len(self._rows) * self._step

    def contents(self, end: float) -> bytes:
        self.advance(end)
        timed = [(index * self._step, row) for index, row in enumerate(self._rows)] + [(end, self._read_state())]
        columns = list({name: None for _, row in reversed(timed) for name in row})
        rows = [(round(time, 6), *map(row.get, columns)) for time, row in timed]
        return packed(csv_rows([("time", *columns), *rows]))
