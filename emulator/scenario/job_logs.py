"""Logs of batch jobs: the Standard Workload Format, `sacct --parsable2` output, and a plain CSV."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from apiserver.model.duration import MAX_SECONDS, format_duration, parse_duration
from apiserver.model.fields import Field, InputError
from apiserver.model.objects import Obj
from apiserver.model.quantity import Resources
from emulator.scenario.tables import Row, has_columns, read_rows
from emulator.scenario.trace import TraceJob
from schedulers.engines.batch.jobs import ACCOUNT, QOS, QUEUE, TIME_LIMIT, USER
from schedulers.engines.batch.keys import parse_slurm_time

GPU = "nvidia.com/gpu"
SWF_COLUMNS = 18
CSV_COLUMNS = ("submit", "duration")
MAX_TASKS = 1_000_000

_ONE_CPU: Resources = {"cpu": 1000}
_CSV_OPTIONS = ("name", "tasks", "cpu", "memory", "gpu", "limit", "user", "queue", "account", "qos")
_SWF_ROW = re.compile(r"(?:[-+]?[0-9.]+\s+){5}")
_SACCT_MEMORY = re.compile(r"([0-9]{1,15}(?:\.[0-9]+)?)([KMGTP]?)([nc]?)")
_LINES_NAMED = 3


class Remarks:
    """Rows that cannot run, by cause, and whatever else the user should know."""

    def __init__(self) -> None:
        self.left_out: dict[str, list[int]] = defaultdict(list)
        self.others: list[str] = []

    def summary(self, kept: int) -> list[str]:
        causes = [
            f"{len(lines):,} {cause} (line {', '.join(map(str, lines[:_LINES_NAMED]))}"
            + (", ...)" if len(lines) > _LINES_NAMED else ")")
            for cause, lines in self.left_out.items()
        ]
        count = sum(map(len, self.left_out.values()))
        head = [f"{count:,} of {count + kept:,} rows cannot run and are left out: {'; '.join(causes)}"]
        return head * bool(count) + self.others


def is_swf(text: str) -> bool:
    rows = (line.strip() for line in text[:1_000_000].split("\n"))
    return bool(_SWF_ROW.match(next((row for row in rows if row and row[0] not in ";#"), "")))


def is_sacct(text: str) -> bool:
    return any(has_columns(text, (name,)) for name in ("jobid", "jobidraw"))


def read_swf(text: str, path: Path, workload: str, remarks: Remarks) -> Iterator[TraceJob]:
    names = _Names(workload)
    for number, line in enumerate(text.split("\n"), 1):
        if not (cells := line.partition(";")[0].split()) or cells[0].startswith("#"):
            continue
        if len(cells) != SWF_COLUMNS:
            raise InputError(f"{path}:{number}: has {len(cells)} columns, and the format has {SWF_COLUMNS}")
        try:
            values = [float(cell) for cell in cells]
        except ValueError as error:
            raise InputError(f"{path}:{number}: {str(error).rpartition(': ')[2]} is not a number") from None
        submit, run, limit, processors = values[1], values[3], values[8], values[7] if values[7] > 0 else values[4]
        if not all(map(math.isfinite, values)) or max(submit, run, limit) > MAX_SECONDS or processors > MAX_TASKS:
            raise InputError(f"{path}:{number}: is past the limit of 100 years or {MAX_TASKS:,} processors")
        if submit < 0 or run <= 0 or processors <= 0:
            lacking = "submit time" if submit < 0 else "run time" if run <= 0 else "processors"
            remarks.left_out[f"with no {lacking}"].append(number)
            continue
        user, queue = (f"{values[column]:.0f}" if values[column] >= 0 else "" for column in (11, 14))
        template = _template(limit, user, queue)
        yield TraceJob(names.of(f"{values[0]:.0f}"), submit, run, _ONE_CPU, math.ceil(processors), template)


def read_sacct(text: str, path: Path, workload: str, remarks: Remarks) -> list[TraceJob]:
    """Times count from the first submission."""
    names, jobs, steps = _Names(workload), [], 0
    key = "jobid" if has_columns(text, ("jobid",)) else "jobidraw"
    quoted = f"{key}|" not in text[:65536].lower()  # sacct itself quotes nothing, and a job's name may hold a quote
    for row in read_rows(text, path, (key, "submit"), quoted):
        if "." in row[key].text():
            steps += 1
        elif not (run := _sacct_run_time(row)):
            remarks.left_out["with no run time"].append(row[key].line)
        elif not (cpus := _sacct_cpus(row)):
            remarks.left_out["with no CPUs"].append(row[key].line)
        else:
            tasks, requests = _sacct_pods(row, cpus)
            tags = (row[column].text("") for column in ("user", "partition", "account", "qos"))
            template = _template(_sacct_limit(row), *tags)
            jobs.append(
                TraceJob(names.of(row[key].text()), row["submit"].read(_instant), run, requests, tasks, template)
            )
    if steps:
        remarks.others.append(f"{steps:,} rows are job steps, which run within their jobs")
    return _from_the_first(jobs)


def read_csv(text: str, path: Path, workload: str, remarks: Remarks) -> list[TraceJob]:
    names, jobs, dated = _Names(workload), [], None
    for index, row in enumerate(read_rows(text, path, CSV_COLUMNS)):
        if not index and (unknown := [name for name in row.columns if name not in ("", *CSV_COLUMNS, *_CSV_OPTIONS)]):
            remarks.others.append(
                f"these columns have no effect: {', '.join(unknown)}. Known: {', '.join(_CSV_OPTIONS)}"
            )
        tasks = _count(row["tasks"], 1)
        if not (row["submit"].given and (duration := _seconds(row, "duration")) and tasks):
            lacking = "submit time" if not row["submit"].given else "run time" if tasks else "tasks"
            remarks.left_out[f"with no {lacking}"].append(row["submit"].line)
            continue
        dated = "-" in row["submit"].text()[1:5] if dated is None else dated
        submit = row["submit"].read(_instant) if dated else _seconds(row, "submit")
        given = (("cpu", "cpu"), ("memory", "memory"), (GPU, "gpu"))
        requests = _ONE_CPU | {name: _amount(row, column, name) for name, column in given if row[column].given}
        tags = (row[column].text("") for column in ("user", "queue", "account", "qos"))
        template = _template(_seconds(row, "limit"), *tags)
        name = names.own(row["name"].text()) if row["name"].given else names.of(str(index))
        jobs.append(TraceJob(name, submit, duration, {k: v for k, v in requests.items() if v}, tasks, template))
    return _from_the_first(jobs) if dated else jobs


class _Names:
    """Valid and distinct, whatever the log calls its jobs."""

    def __init__(self, workload: str) -> None:
        self._workload = workload
        self._uses: Counter[str] = Counter()

    def of(self, number: str) -> str:
        return self.own(f"{self._workload[:32]}-{number}")

    def own(self, given: str) -> str:
        name = stem = re.sub(r"[^a-z0-9]+", "-", given.lower())[:54].strip("-") or "job"
        while name in self._uses:
            self._uses[stem] += 1
            name = f"{stem}-{self._uses[stem]}"
        self._uses[name] = 1
        return name


@lru_cache(maxsize=8192)
def _template(limit: float, user: str, queue: str, account: str = "", qos: str = "") -> Obj:
    tags = {TIME_LIMIT: format_duration(limit) if 0 < limit < math.inf else "", USER: user, QUEUE: queue}
    return {"metadata": {"annotations": {k: v for k, v in (tags | {ACCOUNT: account, QOS: qos}).items() if v}}}


def _from_the_first(jobs: list[TraceJob]) -> list[TraceJob]:
    first = min((job.submitted for job in jobs), default=0.0)
    return [job._replace(submitted=job.submitted - first) for job in jobs]


def _instant(value: object) -> float:
    """A time with no zone is read as UTC, so that a run does not depend on the machine's."""
    if str(value).isdecimal() and len(str(value)) <= 10:
        return float(str(value))
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        raise ValueError(f"{value!r} is not a time, such as 2024-03-01T09:30:00") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _count(field: Field, default: int = 0) -> int:
    """A spreadsheet may have written 2 as 2.0."""
    return replace(field, value=field.number(default)).integer(most=MAX_TASKS)


def _seconds(row: Row, column: str) -> float:
    text = row[column].text("0")
    if "," in text:
        return replace(row[column], value=row.number(column)).duration()
    return row[column].read(parse_slurm_time if text.count(":") == 2 else parse_duration, 0.0)


def _amount(row: Row, column: str, resource: str) -> int:
    field = row[column]
    return (replace(field, value=row.number(column)) if "," in field.text() else field).amount(resource)


def _sacct_run_time(row: Row) -> float:
    if "elapsedraw" in row.columns:
        return row["elapsedraw"].duration(0.0)
    if "elapsed" in row.columns:
        return row["elapsed"].read(parse_slurm_time, 0.0)
    if not {"start", "end"} <= set(row.columns):
        raise InputError(f"{row['submit'].source}:1: the header needs Elapsed, ElapsedRaw, or both Start and End")
    if {row["start"].text("None"), row["end"].text("None")} & {"None", "Unknown"}:
        return 0.0
    return max(0.0, row["end"].read(_instant) - row["start"].read(_instant))


def _sacct_limit(row: Row) -> float:
    field = row["timelimit"] if row["timelimit"].given else row["timelimitraw"]
    return 0.0 if field.text("") in ("Partition_Limit", "INVALID") else field.read(parse_slurm_time, 0.0)


def _tres(row: Row) -> dict[str, Field]:
    field = row["alloctres"] if row["alloctres"].given else row["reqtres"]
    pairs = (word.partition("=") for word in field.text("").split(","))
    return {name: Field(value, field.source, field.line, field.path) for name, _, value in pairs if value}


def _sacct_cpus(row: Row) -> int:
    columns = ("alloccpus", "ncpus", "reqcpus")
    if not {*columns, "alloctres", "reqtres"} & set(row.columns):
        raise InputError(f"{row['submit'].source}:1: the header needs AllocCPUS, NCPUS, ReqCPUS, AllocTRES or ReqTRES")
    fields = [*(row[column] for column in columns), *filter(None, [_tres(row).get("cpu")])]
    return next(filter(None, map(_count, fields)), 0)


def _sacct_pods(row: Row, cpus: int) -> tuple[int, Resources]:
    """A pod for each node, or for each CPU if the log does not count nodes."""
    tres = _tres(row)
    counts = [row["nnodes"], row["allocnodes"], *filter(None, [tres.get("node")])]
    nodes = next(filter(None, map(_count, counts)), 0)
    totals = {"cpu": cpus * 1000.0, GPU: float(tres["gres/gpu"].integer(most=10**9) if "gres/gpu" in tres else 0)}
    memory = tres.get("mem", row["reqmem"])
    if memory.text("0?") != "0?":
        match = _SACCT_MEMORY.fullmatch(memory.text()) or memory.fail(f"{memory.value!r} is not an amount, such as 4G")
        times = {"c": cpus, "n": nodes or 1, "": 1}[match[3]]
        totals["memory"] = float(match[1]) * 1024 ** ("KMGTP".index(match[2] or "M") + 1) * times
    tasks = nodes or (1 if totals[GPU] else cpus)
    return tasks, {name: math.ceil(total / tasks) for name, total in totals.items() if total}
