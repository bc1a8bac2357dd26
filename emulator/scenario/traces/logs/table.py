"""Reads a table of jobs, whose columns have their usual names or those that the workload's `columns` gives."""

import math
import re
from collections.abc import Iterator

from apiserver.model.core.gpus.values import WHOLE
from apiserver.model.input.fields import Field, InputError, suggestion
from apiserver.model.objects import Obj
from apiserver.model.values.quantity import GPU, Resources
from emulator.scenario.traces.logs.cells import NUMBER, UNSET, Moments, count_in, seconds_in
from emulator.scenario.traces.logs.columns import (
    AMOUNTS,
    INSTANTS,
    SPREADSHEET,
    UNITS,
    VALUES,
    Column,
    Columns,
    find_columns,
    has_times,
)
from emulator.scenario.traces.logs.log import ONE_CPU, UNEVEN_GPUS, Log, part_of, template
from emulator.scenario.traces.tables import LeaveOut, Row, Warn, read_rows
from emulator.spec.trace import TraceJob

_RESOURCES = {"cpu": "cpu", "memory": "memory", "gpu": GPU}
_TAGS = ("user", "queue", "account", "qos")
_SIZES = ("tasks", "nodes", *AMOUNTS)
_FIGURES = (*INSTANTS, "duration", "limit", *_SIZES, "nice")
_BYTES = re.compile(r"([0-9.]+) ?([KMGTP]i?)?B?", re.IGNORECASE)
_ABSENT = Column("\0")  # no header has this name, so all its cells are empty


def read_table(text: str, log: Log, given: Columns) -> None:
    columns, header = find_columns(text, given)
    _check_header(columns, [name for name in header if name], given, log)
    _JobTable(text, log, columns).read()


def _check_header(columns: dict[str, Column], header: list[str], given: Columns, log: Log) -> None:
    for value, column in given:
        if value not in columns:
            advice = suggestion(column.name or value, header)
            raise InputError(f"{log.path}:1: has no column {column.name or value!r}, for columns.{value}. {advice}")
    if not has_times(columns):
        missing = ", ".join(value for value in ("submit", "duration") if value not in columns)
        way_out = "Add them, or name the columns that hold them under the workload's `columns`"
        raise InputError(f"{log.path}:1: the header lacks the column(s) {missing}. {way_out}")
    read = {column.name for column in columns.values()}
    log.warn_of_unread((name for name in header if name not in read), f". `columns` can map one to {', '.join(VALUES)}")


class _JobTable:
    """One table, with the column of each value."""

    def __init__(self, text: str, log: Log, columns: dict[str, Column]) -> None:
        self._text, self._log, self._found = text, log, columns
        self._columns = dict.fromkeys(VALUES, _ABSENT) | columns
        self._submit, self._start, self._end = (Moments(self._columns[value], self._rows) for value in INSTANTS)
        # A log that counts nodes and not tasks gives each job's totals, as sacct does.
        self._per = "job" if "nodes" in columns and "tasks" not in columns else "pod"

    def read(self) -> None:
        log, sizes, tags = self._log, self._names(*_SIZES), self._names("limit", "nodes", "nice", "exclusive", *_TAGS)
        size_of, template_of = self._size, self._template
        for index, row in enumerate(self._rows(log.warn, log.leave_out)):
            tasks, requests, is_uneven = row.cached(size_of, *sizes)
            if (submit := self._submit.of(row)) is None:
                log.leave_out("noSubmitTime", row.line)
            elif not (duration := self._duration(row)) or not tasks:
                log.leave_out("noRunTime" if tasks else "noProcessors", row.line)
            else:
                if is_uneven:
                    log.remark(UNEVEN_GPUS, row.line)
                pod = row.cached(template_of, *tags)
                log.jobs.append(TraceJob(self._name(row, index), submit, duration, requests, tasks, pod))
        self._submit.finish(log)
        for text in self._doubts():
            log.warn(text)

    def _rows(self, warn: Warn = lambda _: None, leave_out: LeaveOut = lambda *_: None) -> Iterator[Row]:
        required = self._names("submit", *(["duration"] if "duration" in self._found else ["start", "end"]))
        small_units = [
            value for value in AMOUNTS if self._columns[value].unit in ("milli", "B", "KB", "KiB", "MB", "MiB")
        ]
        return read_rows(
            self._text,
            self._log.path,
            required,
            optional=self._names(*VALUES),
            figures=self._names(*_FIGURES),
            counts=self._names("tasks", "nodes", "nice", *small_units),
            warn=warn,
            leave_out=leave_out,
        )

    def _names(self, *values: str) -> list[str]:
        return [self._found[value].name for value in values if value in self._found]

    def _cell(self, row: Row, value: str) -> Field:
        return row[self._columns[value].name]

    def _name(self, row: Row, index: int) -> str:
        given = row.cell(column := self._columns["name"].name)
        if not given or (given[0].isdecimal() and column != "name"):
            return self._log.numbered(given.removesuffix(".0") or str(index))
        return self._log.named(given)

    def _duration(self, row: Row) -> float:
        if column := self._found.get("duration"):
            seconds = self._seconds(row, "duration")
            if seconds == math.inf:
                row[column.name].fail("is no run time. For jobs that never end, give the workload `duration: forever`")
            return seconds
        start, end = self._start.of(row), self._end.of(row)
        return 0.0 if start is None or end is None else round(max(0.0, end - start), 6)

    def _seconds(self, row: Row, value: str) -> float:
        return seconds_in(self._cell(row, value), self._columns[value].unit)

    def _size(self, row: Row) -> tuple[int, Resources, bool]:
        """Return a job's pod count, each pod's requests, and whether its GPUs were rounded up."""
        nodes = count_in(self._cell(row, "nodes"), 1)
        if not (tasks := count_in(self._cell(row, "tasks"), nodes)):
            return 0, {}, False
        requests, is_uneven = dict(ONE_CPU), False
        for value, resource in _RESOURCES.items():
            if (amount := self._amount(row, value)) is None:
                continue
            if (per := self._columns[value].per or self._per) == "cpu":
                amount = math.ceil(amount * requests["cpu"] / 1000)
            elif per != "pod":
                total = amount * (max(nodes, 1) if per == "node" else 1)
                amount = part_of(total, resource, tasks)
                is_uneven = resource == GPU and amount * tasks != total
            requests[resource] = amount
        return tasks, {name: amount for name, amount in requests.items() if amount}, is_uneven

    def _amount(self, row: Row, value: str) -> int | None:
        field, unit = self._cell(row, value), self._columns[value].unit
        if (text := field.text("")) in UNSET:
            return None
        if NUMBER.fullmatch(text):
            field.value = f"{float(text) * UNITS[value][unit]:.6f}" if unit else text
        elif value != "memory" and text.endswith("K"):
            return count_in(field) * WHOLE
        elif value == "memory" and (parts := _BYTES.fullmatch(text)) and not text.endswith("m"):
            prefix = (parts[2] or "").capitalize()
            field.value = parts[1] + ("k" if prefix == "K" else prefix)
        return field.amount(_RESOURCES[value])

    def _template(self, row: Row) -> Obj:
        nodes, nice = count_in(self._cell(row, "nodes")), self._cell(row, "nice").integer(0, least=-(2**31), most=2**31)
        exclusive = row.word(self._columns["exclusive"].name).lower() not in ("", "0", "0.0", "no", "n", "false")
        return template(
            self._seconds(row, "limit"),
            *(row.cell(self._columns[tag].name) for tag in _TAGS),
            nodes=nodes if nodes > 1 or "tasks" in self._found else 0,
            nice=str(nice or ""),
            exclusive=exclusive,
        )

    def _doubts(self) -> Iterator[str]:
        """Yield warnings about values that can be read, but may not mean what they say."""
        jobs, found = self._log.jobs, self._found
        if small := next((job for job in jobs if 0 < job.requests.get("memory", 0) < 2**20), None):
            way_out = "If the column has another unit, say so, as in `columns: {memory: {unit: MiB}}`"
            yield f"{small.name} asks for {small.requests['memory']} bytes of memory. {way_out}"
        if "duration" in found and not found["duration"].unit and self._submit.unit in ("ms", "us", "ns", SPREADSHEET):
            cells = (row[found["duration"].name].text("") for row in self._rows())
            if any(map(NUMBER.fullmatch, cells)):
                way_out = "If it has another unit, say so, as in `columns: {duration: {unit: ms}}`"
                yield f"{found['duration'].name} is read as seconds, though {found['submit'].name} is not. {way_out}"
        totals = [found[value].name for value in AMOUNTS if value in found and not found[value].per]
        if totals and self._per == "job" and any(job.tasks > 1 for job in jobs):
            way_out = "If one is for each node, say so, as in `columns: {cpu: {per: node}}`"
            yield f"these columns are read as a job's totals over its nodes: {', '.join(totals)}. {way_out}"
