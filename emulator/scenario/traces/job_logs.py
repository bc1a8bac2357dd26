"""Reads logs of batch jobs: the Standard Workload Format, `sacct --parsable2` output, and a plain CSV."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from apiserver.model.core.gpus.values import WHOLE
from apiserver.model.core.pod import TIME_LIMIT, USER
from apiserver.model.input.fields import Field, InputError
from apiserver.model.objects import Obj
from apiserver.model.values.duration import MAX_SECONDS, format_duration, parse_duration
from apiserver.model.values.quantity import GPU, Resources
from emulator.scenario.traces.notation import UNIX_TIMES, Notation, is_date
from emulator.scenario.traces.tables import Row, has_columns, read_rows
from emulator.spec.trace import TraceJob
from schedulers.engines.batch.jobs import ACCOUNT, QOS, QUEUE
from schedulers.engines.batch.keys import parse_slurm_time

SWF_COLUMNS = 18
CSV_COLUMNS = ("submit", "duration")
MAX_TASKS = 1_000_000

_ONE_CPU: Resources = {"cpu": 1000}
_CSV_TAGS = ("user", "queue", "account", "qos")
_CSV_OPTIONS = ("name", "tasks", "cpu", "memory", "gpu", "limit", *_CSV_TAGS)
_CSV_FIGURES = (*CSV_COLUMNS, "tasks", "cpu", "memory", "gpu", "limit")
_SACCT_FIGURES = (
    *("submit", "start", "end", "elapsedraw", "timelimit", "timelimitraw"),
    *("alloccpus", "ncpus", "reqcpus", "nnodes", "allocnodes", "reqmem"),
)
_SACCT_OPTIONS = (*_SACCT_FIGURES, "elapsed", "alloctres", "reqtres", "user", "partition", "account", "qos")
_SACCT_SIZES = ("alloccpus", "ncpus", "reqcpus", "nnodes", "allocnodes", "reqmem", "alloctres", "reqtres")
_SWF_ROW = re.compile(r'(?:"?[-+]?[0-9.]+(?:,[0-9]+)?"?\s+){5}')
_SPREADSHEET_DAYS = range(36_526, 55_000)  # the years 2000 to 2050
_SACCT_MEMORY = re.compile(r"([0-9]{1,15}(?:\.[0-9]+)?)([KMGTP]?)([nc]?)")
_LINES_NAMED = 3


class Remarks:
    """Collects a trace's warnings: the rows that cannot run, by cause, and any other findings."""

    def __init__(self) -> None:
        self.left_out: dict[str, list[int]] = defaultdict(list)
        self.others: list[str] = []

    def summary(self, kept: int) -> list[str]:
        causes = [f"{len(lines):,} {cause} {_lines(lines)}" for cause, lines in self.left_out.items()]
        count = sum(map(len, self.left_out.values()))
        head = [f"{count:,} of {count + kept:,} rows cannot run and are left out: {'; '.join(causes)}"]
        return head * bool(count) + self.others


def _lines(lines: list[int]) -> str:
    return f"(line {', '.join(map(str, lines[:_LINES_NAMED]))}{', ...' if len(lines) > _LINES_NAMED else ''})"


def is_swf(text: str) -> bool:
    rows = (line.strip() for line in text[:1_000_000].split("\n"))
    return bool(_SWF_ROW.match(next((row for row in rows if row and row[0] not in ";#"), "")))


def is_sacct(text: str) -> bool:
    return any(has_columns(text, (name,)) for name in ("jobid", "jobidraw"))


def read_swf(text: str, path: Path, workload: str, remarks: Remarks) -> Iterator[TraceJob]:
    names = _Names(workload)
    has_commas = bool(re.search(r"^[^;#\n,]*,", text, re.MULTILINE))
    notation = Notation(lambda: ((number, cell) for number, cells in _swf_rows(text) for cell in cells))
    for number, cells in _swf_rows(text):
        if len(cells) != SWF_COLUMNS:
            raise InputError(f"{path}:{number}: has {len(cells)} columns, but an SWF row has {SWF_COLUMNS}")
        try:
            values = list(map(float, map(notation.figure, cells) if has_commas else cells))
        except ValueError as error:
            cause = str(error) if "ambiguous" in str(error) else f"{str(error).rpartition(': ')[2]} is not a number"
            raise InputError(f"{path}:{number}: {cause}") from None
        submit, run, limit, processors = values[1], values[3], values[8], values[7] if values[7] > 0 else values[4]
        if not all(map(math.isfinite, values)) or max(submit, run, limit) > MAX_SECONDS or processors > MAX_TASKS:
            raise InputError(f"{path}:{number}: the job is past the limit of 100 years or {MAX_TASKS:,} processors")
        if submit < 0 or run <= 0 or processors <= 0:
            lacking = "submit time" if submit < 0 else "run time" if run <= 0 else "processors"
            remarks.left_out[f"with no {lacking}"].append(number)
            continue
        user, queue = (f"{values[column]:.0f}" if values[column] >= 0 else "" for column in (11, 14))
        template = _template(limit, user, queue)
        yield TraceJob(names.of(f"{values[0]:.0f}"), submit, run, _ONE_CPU, math.ceil(processors), template)


def _swf_rows(text: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(text.replace('"', "").split("\n"), 1):
        if (cells := line.partition(";")[0].split()) and not cells[0].startswith("#"):
            yield number, cells


def read_sacct(text: str, path: Path, workload: str, remarks: Remarks) -> list[TraceJob]:
    """Return the jobs in sacct's output. Times count from the first submission."""
    names, jobs, steps, rounded = _Names(workload), [], 0, []
    key = "jobid" if has_columns(text, ("jobid",)) else "jobidraw"
    quoted = f'"{key}"' in text[:65536].lower()  # sacct itself quotes nothing, and a job's name may hold a quote
    for row in read_rows(
        text, path, (key, "submit"), quoted, optional=_SACCT_OPTIONS, figures=_SACCT_FIGURES, warn=remarks.others.append
    ):
        if "." in row[key].text():
            steps += 1
        elif not (run := _sacct_run_time(row)):
            remarks.left_out["with no run time"].append(row[key].line)
        elif not row.cached(_sacct_cpus, *_SACCT_SIZES):
            remarks.left_out["with no CPUs"].append(row[key].line)
        else:
            tasks, requests, is_uneven = row.cached(_sacct_pods, *_SACCT_SIZES)
            if is_uneven:
                rounded.append(row[key].line)
            template = _template(
                row.cached(_sacct_limit, "timelimit", "timelimitraw"),
                *map(row.cell, ("user", "partition", "account", "qos")),
            )
            jobs.append(TraceJob(names.of(row[key].text()), _instant(row, "submit"), run, requests, tasks, template))
    if steps:
        remarks.others.append(f"{steps:,} rows are job steps, which run within their jobs and are left out")
    if rounded:
        remarks.others.append(
            f"{len(rounded):,} rows have GPUs that do not divide evenly among their nodes {_lines(rounded)}. "
            "A job's pods are all alike, so each pod's part is rounded up"
        )
    return _from_the_first(jobs)


def read_csv(text: str, path: Path, workload: str, remarks: Remarks) -> list[TraceJob]:
    """Return the jobs of a plain CSV. Dates and Unix times count from the first submission."""
    names, jobs, dated = _Names(workload), [], None
    rows = read_rows(text, path, CSV_COLUMNS, optional=_CSV_OPTIONS, figures=_CSV_FIGURES, warn=remarks.others.append)
    for index, row in enumerate(rows):
        if not index and (unknown := [name for name in row.columns if name not in ("", *CSV_COLUMNS, *_CSV_OPTIONS)]):
            remarks.others.append(
                f"these columns have no effect: {', '.join(unknown)}. Known: {', '.join(_CSV_OPTIONS)}"
            )
        tasks = row.cached(_csv_tasks, "tasks")
        if not (row.word("submit") and (duration := _seconds(row, "duration")) and tasks):
            lacking = "submit time" if not row.word("submit") else "run time" if tasks else "tasks"
            remarks.left_out[f"with no {lacking}"].append(row.line)
            continue
        dated = is_date(row.cell("submit")) if dated is None else dated
        submit = _instant(row, "submit") if dated else _seconds(row, "submit")
        requests = row.cached(_csv_requests, "cpu", "memory", "gpu")
        template = row.cached(_csv_template, "limit", *_CSV_TAGS)
        name = names.own(given) if (given := row.cell("name")) else names.of(str(index))
        jobs.append(TraceJob(name, submit, duration, requests, tasks, template))
    remarks.others += _likely_mistakes(jobs, bool(dated))
    in_unix_time = all(job.submitted >= UNIX_TIMES for job in jobs)
    return _from_the_first(jobs) if dated or in_unix_time else jobs


def _csv_tasks(row: Row) -> int:
    return _count(row["tasks"], 1)


def _csv_requests(row: Row) -> Resources:
    columns = (("cpu", "cpu"), ("memory", "memory"), (GPU, "gpu"))
    requests = _ONE_CPU | {name: row[column].amount(name) for name, column in columns if row.word(column)}
    return {name: amount for name, amount in requests.items() if amount}


def _csv_template(row: Row) -> Obj:
    return _template(_seconds(row, "limit"), *map(row.cell, _CSV_TAGS))


def _likely_mistakes(jobs: list[TraceJob], dated: bool) -> Iterator[str]:
    """Yield warnings about values that can be read, but are unlikely to mean what they say."""
    if small := next((job for job in jobs if 0 < job.requests.get("memory", 0) < 2**20), None):
        amount = small.requests["memory"]
        yield f"{small.name} asks for {amount} bytes of memory. Did you mean {amount}Mi or {amount}Gi?"
    if jobs and jobs[-1].name in ("total", "totals", "sum", "grand-total"):
        yield f"the last row is run as a job named {jobs[-1].name}. Delete it if it sums up the others"
    in_days = not dated and all(int(job.submitted) in _SPREADSHEET_DAYS for job in jobs)
    if in_days and any(job.submitted % 1 for job in jobs):
        yield "submit is read as seconds. If it holds a spreadsheet's count of days, format it as a date"


class _Names:
    """Gives jobs valid and distinct names, whatever the log calls them."""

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
    tags |= {ACCOUNT: account, QOS: qos}
    # An accent may be saved as a separate character. NFC keeps the two spellings from counting as two users.
    return {"metadata": {"annotations": {k: unicodedata.normalize("NFC", v) for k, v in tags.items() if v}}}


def _from_the_first(jobs: list[TraceJob]) -> list[TraceJob]:
    first = min((job.submitted for job in jobs), default=0.0)
    return [job._replace(submitted=job.submitted - first) for job in jobs]


def _instant(row: Row, column: str) -> float:
    cell = row.cell(column)
    return float(cell) if cell.isdecimal() and len(cell) <= 10 else row.instant(column)


def _count(field: Field, default: int = 0) -> int:
    """Read a whole number. sacct writes 2048 as 2K."""
    if (text := field.text("")).endswith("K") and text[:-1].isdecimal():
        field.value = int(text[:-1][:20]) * 1024
    return field.integer(default, most=MAX_TASKS)


def _seconds(row: Row, column: str) -> float:
    return row[column].read(parse_slurm_time if row.cell(column).count(":") == 2 else parse_duration, 0.0)


def _sacct_run_time(row: Row) -> float:
    if "elapsedraw" in row.columns:
        return row["elapsedraw"].duration(0.0)
    if "elapsed" in row.columns:
        return row["elapsed"].read(parse_slurm_time, 0.0)
    if not {"start", "end"} <= set(row.columns):
        raise InputError(f"{row['submit'].source}:1: the header needs Elapsed, ElapsedRaw, or both Start and End")
    if {row["start"].text("None"), row["end"].text("None")} & {"None", "Unknown"}:
        return 0.0
    return max(0.0, _instant(row, "end") - _instant(row, "start"))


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


def _sacct_gpus(tres: dict[str, Field]) -> int:
    """Return a job's GPUs. Where there is a plain count, the counts by type are included in it."""
    typed = [field for name, field in tres.items() if name.startswith("gres/gpu:")]
    return sum(field.integer(most=10**9) for field in ([tres["gres/gpu"]] if "gres/gpu" in tres else typed))


def _sacct_pods(row: Row) -> tuple[int, Resources, bool]:
    """Return a job's pod count, each pod's requests, and whether its GPUs were rounded up.

    A job has a pod for each node, or for each CPU if the log does not count nodes.
    """
    cpus, tres = _sacct_cpus(row), _tres(row)
    counts = [row["nnodes"], row["allocnodes"], *filter(None, [tres.get("node")])]
    nodes = next(filter(None, map(_count, counts)), 0)
    totals = {"cpu": cpus * 1000.0, GPU: float(_sacct_gpus(tres))}
    memory = tres.get("mem", row["reqmem"])
    if memory.text("0?") != "0?":
        match = _SACCT_MEMORY.fullmatch(memory.text()) or memory.fail(f"{memory.value!r} is not an amount, such as 4G")
        times = {"c": cpus, "n": nodes or 1, "": 1}[match[3]]
        totals["memory"] = float(match[1]) * 1024 ** ("KMGTP".index(match[2] or "M") + 1) * times
    tasks = nodes or (1 if totals[GPU] else cpus)
    requests = {name: math.ceil(total / tasks) for name, total in totals.items() if total}
    if GPU in requests:
        requests[GPU] *= WHOLE
    return tasks, requests, bool(totals[GPU] % tasks)
