"""Reads the Standard Workload Format of the Parallel Workloads Archive."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache

from apiserver.model.input.fields import InputError
from apiserver.model.values.duration import MAX_SECONDS
from apiserver.model.values.quantity import Resources
from emulator.scenario.traces.logs.log import MAX_TASKS, ONE_CPU, Log, template
from emulator.scenario.traces.notation import Notation
from emulator.spec.trace import TraceJob

_COLUMNS = 18
_ROW = re.compile(r'(?:"?[-+]?[0-9.]+(?:,[0-9]+)?"?\s+){5}')
_ORIGIN = re.compile(r"^\s*;\s*UnixStartTime:\s*([0-9]{1,10})\s*$", re.MULTILINE)
_PARTS = (2, 3, 4)  # the statuses of the rows that give each run of a job that was checkpointed or swapped out
_MOST_KILOBYTES = 2**40
_WAITS = "wait for an earlier job", "Columns 17 and 18 have no effect, so each is submitted at its own time"


def is_swf(text: str) -> bool:
    rows = (line.strip() for line in text[:1_000_000].split("\n"))
    return bool(_ROW.match(next((row for row in rows if row and row[0] not in ";#"), "")))


def read_swf(text: str, log: Log) -> None:
    numbers, partitions, groups = set[float](), set[float](), set[float]()
    for line, values in _values(text, log):
        number, submit, run, limit = values[0], values[1], values[3], values[8]
        processors, kilobytes = (
            values[asked] if values[asked] > 0 else values[used] for asked, used in ((7, 4), (9, 6))
        )
        if max(submit, run, limit) > MAX_SECONDS or processors > MAX_TASKS or kilobytes > _MOST_KILOBYTES:
            limits = f"100 years, {MAX_TASKS:,} processors or 1 PiB"
            raise InputError(f"{log.path}:{line}: the job is past the limit of {limits}")
        if values[10] in _PARTS and number in numbers:
            log.steps += 1
        elif submit < 0 or run <= 0 or processors <= 0:
            log.leave_out("noSubmitTime" if submit < 0 else "noRunTime" if run <= 0 else "noProcessors", line)
        else:
            if values[10] not in _PARTS:
                numbers.add(number)
            if values[16] > 0:
                log.remark(_WAITS, line)
            partitions.add(values[15])
            groups.add(values[12])
            pod = template(limit, *(f"{values[column]:.0f}" if values[column] >= 0 else "" for column in (11, 14)))
            name = log.numbered(f"{number:.0f}")
            log.jobs.append(TraceJob(name, submit, run, _requests(kilobytes), math.ceil(processors), pod))
    if (count := len(partitions - {-1})) > 1:
        log.warn(f"column 16 has no effect, so the jobs of its {count:,} partitions share all the nodes")
    if (count := len(groups - {-1})) > 1:
        log.warn(f"column 13 has no effect, so fair share knows the users and not their {count:,} groups")
    if origin := _ORIGIN.search(text[:65536]):
        log.origin = float(origin[1])


@lru_cache(maxsize=4096)
def _requests(kilobytes: float) -> Resources:
    return ONE_CPU | {"memory": math.ceil(kilobytes * 1024)} if kilobytes > 0 else ONE_CPU


def _values(text: str, log: Log) -> Iterator[tuple[int, list[float]]]:
    has_commas = bool(re.search(r"^[^;#\n,]*,", text, re.MULTILINE))
    notation = Notation(lambda: ((line, cell) for line, cells in _rows(text) for cell in cells))
    for line, cells in _rows(text):
        if cells[0].lower().rstrip(":") == "total" or "INVALID" in cells:
            log.leave_out("invalid" if "INVALID" in cells else "total", line)
            continue
        if len(cells) != _COLUMNS:
            raise InputError(f"{log.path}:{line}: has {len(cells)} columns, but an SWF row has {_COLUMNS}")
        try:
            values = list(map(float, map(notation.figure, cells) if has_commas else cells))
        except ValueError as error:
            cause = str(error) if "ambiguous" in str(error) else f"{str(error).rpartition(': ')[2]} is not a number"
            raise InputError(f"{log.path}:{line}: {cause}") from None
        if not all(map(math.isfinite, values)):
            raise InputError(f"{log.path}:{line}: has a value that is not a finite number")
        yield line, values


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(text.replace('"', "").split("\n"), 1):
        if (cells := line.partition(";")[0].split()) and not cells[0].startswith("#"):
            yield number, cells
