"""Reads the cells of a job table: counts, lengths of time, and moments."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime

from apiserver.model.input.fields import Field, parse_number
from apiserver.model.values.duration import MAX_SECONDS, parse_duration
from emulator.scenario.traces.logs.columns import SECONDS, SPREADSHEET, Column
from emulator.scenario.traces.logs.log import MAX_TASKS, Log
from emulator.scenario.traces.notation import UNIX_TIMES, is_date
from emulator.scenario.traces.tables import Row
from schedulers.engines.batch.keys import parse_slurm_time

NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")
UNSET = frozenset(("", "-", "-1", "-1.0", "None", "Unknown", "(null)"))

_THOUSANDS = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?)K")
_NOT_ZERO = re.compile(r"[^eE]*[1-9]")
_DAYS_AND_CLOCK = re.compile(r"([0-9]+) days?,? ")  # as pandas and Python write a length of time
_SPREADSHEET_DAYS = range(36_526, 55_000)  # the years 2000 to 2050
_SPREADSHEET_DAY_OF_1970 = 25_569


def count_in(field: Field, default: int = 0, most: int = MAX_TASKS) -> int:
    """Read a whole number. sacct writes 2048 as 2K, and 1536 as 1.50K."""
    if (text := field.text("")) in UNSET:
        return default
    if short := _THOUSANDS.fullmatch(text):
        field.value = round(float(short[1]) * 1024)
    return field.integer(default, most=most)


def seconds_in(field: Field, unit: str = "") -> float:
    """Read a length of time: a number in `unit`, `1h30m`, `01:30:00` or `1-12:00:00`. An empty cell is 0."""
    if (text := field.text("")) in UNSET or text == "Partition_Limit":
        return 0.0
    if unit and NUMBER.fullmatch(text):
        return field.read(lambda _: parse_duration(float(text) * SECONDS[unit]))
    if text.count(":") == 2 or text.upper() in ("UNLIMITED", "INFINITE"):
        return field.read(lambda _: parse_slurm_time(_DAYS_AND_CLOCK.sub(r"\1-", text)))
    return field.read(parse_duration)


class Moments:
    """Reads one column of moments. Its first value decides what its bare numbers count, unless `columns` says."""

    def __init__(self, column: Column, rows: Callable[[], Iterable[Row]], has_dates: bool = False) -> None:
        """`rows` reads the table anew. A format that `has_dates` never counts from the start of the run."""
        self._column, self._rows, self._has_dates = column, rows, has_dates
        self.unit = column.unit
        self._is_dated: bool | None = None

    def of(self, row: Row) -> float | None:
        """Return the moment in seconds, as Unix time if it is a date. None means that the cell is empty."""
        name, form = self._column.name, self._column.format
        if (cell := row.word(name)) in UNSET:
            return None
        if form or (not cell.isdecimal() and is_date(cell)):
            seconds = row.text(name).read(self._formatted) if form else row.instant(name)
            return self._checked(row, seconds, is_dated=True)
        if not (cell.isdecimal() and len(cell) < 20) and not NUMBER.fullmatch(cell := row[name].text()):
            return self._checked(row, seconds_in(row[name]), is_dated=False)
        number = float(cell)
        if not number:
            return None if self._has_dates_at_all() else 0.0  # logs write 0 for a date that never came
        self.unit = self.unit or self._unit_of(number)
        if self.unit == SPREADSHEET:
            return self._checked(row, round((number - _SPREADSHEET_DAY_OF_1970) * 86400, 0), is_dated=True)
        seconds = number * SECONDS[self.unit]
        return self._checked(row, seconds, is_dated=seconds >= UNIX_TIMES)

    def finish(self, log: Log) -> None:
        """Count the jobs' submit times from the first, if this column holds dates."""
        if self.unit == SPREADSHEET and not (self._column.unit or self._has_dates):
            way_out = "If it holds seconds, give the workload `columns: {submit: {unit: s}}`"
            log.warn(f"{self._column.name} is read as a spreadsheet's count of days. {way_out}")
        if self._is_dated or self._has_dates:
            first = min((job.submitted for job in log.jobs), default=0.0)
            log.jobs = [job._replace(submitted=round(job.submitted - first, 6)) for job in log.jobs]
            log.origin = first if self._is_dated else None

    def _has_dates_at_all(self) -> bool:
        if self._is_dated is None:
            cells = ((row, row.word(self._column.name)) for row in self._rows())
            first = next((row for row, cell in cells if cell not in UNSET and _NOT_ZERO.match(cell)), None)
            self._is_dated = first is not None and (self.of(first) or 0) >= UNIX_TIMES
        return self._is_dated

    def _checked(self, row: Row, seconds: float, is_dated: bool) -> float:
        if self._is_dated is None and (seconds or is_dated):
            self._is_dated = is_dated
        if not 0 <= seconds <= MAX_SECONDS or (seconds and is_dated != self._is_dated):
            cause = "is not a moment like the column's first" if 0 <= seconds <= MAX_SECONDS else "is out of range"
            cell = row.text(self._column.name)
            cell.fail(f"{cell.value!r} {cause}. Correct it, or give the column's unit under `columns`")
        return seconds

    def _unit_of(self, first: float) -> str:
        """Return the unit in which the number is a Unix time, or a spreadsheet's days if all the column's may be."""
        if int(first) in _SPREADSHEET_DAYS:
            numbers = []
            for row in self._rows():
                with suppress(ValueError):
                    numbers.append(parse_number(row[self._column.name].value))
            in_range = all(int(each) in _SPREADSHEET_DAYS for each in numbers if each)
            if in_range and (self._has_dates or any(each % 1 for each in numbers)):
                return SPREADSHEET
        unix = (unit for unit in ("ms", "us", "ns") if UNIX_TIMES <= first * SECONDS[unit] <= MAX_SECONDS)
        return next(unix, "s")

    def _formatted(self, text: str) -> float:
        try:
            moment = datetime.strptime(text, self._column.format)
        except (ValueError, re.error):
            raise ValueError(f"{text!r} does not have the format {self._column.format!r}") from None
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
