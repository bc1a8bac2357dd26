"""Reads the output of `sacct --parsable2`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from apiserver.model.core.gpus.values import WHOLE
from apiserver.model.input.fields import Field, InputError
from apiserver.model.values.quantity import GPU, Resources
from emulator.scenario.traces.logs.cells import NUMBER, UNSET, Moments, count_in, seconds_in
from emulator.scenario.traces.logs.columns import INSTANTS, SPREADSHEET, Column, Columns
from emulator.scenario.traces.logs.log import UNEVEN_GPUS, Log, Needs, Remark, part_of, template
from emulator.scenario.traces.slurm_words import (
    FEATURE_LABELS,
    GPU_TYPE_LABELS,
    LICENSE,
    Gres,
    key_for,
    parse_constraint,
    parse_gres,
    parse_hosts,
)
from emulator.scenario.traces.tables import LeaveOut, Row, Warn, has_columns, read_rows
from emulator.spec.trace import TraceJob
from schedulers.engines.batch.keys import parse_slurm_time

_CPUS = ("alloccpus", "ncpus", "reqcpus", "cpus")
_NODES = ("nnodes", "allocnodes", "reqnodes", "nodes")
_MEMORY, _GPUS = ("reqmem", "mem", "memory"), ("gpus", "gpu", "ngpus")
_TRES, _GRES = ("alloctres", "reqtres"), ("allocgres", "reqgres")
_LIMITS = ("timelimit", "timelimitraw")
_COUNTS = (*_CPUS, *_NODES, *_GPUS, "elapsedraw", "timelimitraw", "nice")
_FIGURES = (*INSTANTS, *_COUNTS, *_MEMORY, "elapsed", "timelimit")
_SIZES = (*_CPUS, *_NODES, *_MEMORY, *_GPUS, *_TRES, *_GRES, "constraints")
_READ = (
    *(*_FIGURES, *_SIZES, "jobid", "jobidraw", "user", "uid", "partition", "account", "qos"),
    *("state", "eligible", "exclusive", "nodelist"),
)
# These columns describe a job or say how it went, and none of them is a thing that it asked the scheduler for.
_OUTCOMES = re.compile(
    r"(?:ave|max|mincpu|tresusage|consumedenergy|cputime|reqcpufreq|resvcpu|planned|wckey|std).*|.*(?:comment|exitcode)"
    r"|(?:total|user|system)cpu|jobname|gid|group|associd|dbindex|blockid|container|flags|layout|reason|reserved"
    r"|submitline|workdir|qosraw|ntasks|cluster|"
)
_AMOUNT = re.compile(r"([0-9]{1,15}(?:\.[0-9]+)?) ?(?:([KMGTP])(?:i?B|i)?)?([nc]?)")
# Slurm works these out from the other TRES, or from what the job used.
_DERIVED_TRES = re.compile(r"cpu|mem|node|billing|energy|vmem|pages|(?:fs|ic)/.*|gres/gpu(?:mem|util)")

_UNEVEN_CPUS = "have CPUs that do not divide evenly among their nodes", "Each pod asks for an equal fraction"
_UNFINISHED = "are of jobs that had not ended", "Each runs for the time that it had run so far"
_HELD = "are of jobs that were held or waited for another", "Eligible has no effect, so each may start once submitted"
_HETEROGENEOUS = "are parts of heterogeneous jobs", "Each part is scheduled as a job of its own"
_SPANS_NODES = "have Constraints with brackets or counts", "These have no effect"


class _Size(NamedTuple):
    """What a row's job asks of the nodes."""

    nodes: int  # 0 if the log does not count them
    tasks: int
    requests: Resources
    licenses: str
    needs: Needs
    remarks: list[Remark]


def is_sacct(text: str, given: Columns) -> bool:
    """Return whether the table has sacct's own names. `columns` may only say how its dates are written."""

    def has_any(*names: str) -> bool:
        return any(has_columns(text, (name,)) for name in names)

    if not has_any("jobid", "jobidraw") or any(value not in INSTANTS or column.name for value, column in given):
        return False
    if has_any("duration", "runtime", "submittime", "tasks"):
        return False
    return has_any(*_CPUS[:-1], *_TRES, *_GRES) or ("|" in text[:65536] and not has_any("cpu", "cpus", "cores"))


def read_sacct(text: str, log: Log, given: Columns, offered: frozenset[str]) -> None:
    """Read the jobs. `offered` holds the nodes' features, GPU types and generic resources, and the licenses."""
    _Sacct(text, log, given, offered).read()


class _Sacct:
    """One file of sacct's output."""

    def __init__(self, text: str, log: Log, given: Columns, offered: frozenset[str]) -> None:
        self._text, self._log, self._offered = text, log, offered
        self._key = "jobid" if has_columns(text, ("jobid",)) else "jobidraw"
        columns = (dict(given).get(name, Column())._replace(name=name) for name in INSTANTS)
        self._submit, self._start, self._end = (Moments(column, self._rows, has_dates=True) for column in columns)
        self._sizes: list[str] = []  # the columns that decide a job's size
        self._idle: list[str] = []  # the columns that are not read, and that no job has had a value in yet
        self._unread: list[str] = []

    def read(self) -> None:
        log, clusters, padding = self._log, set[str](), ""
        for row in self._rows(log.warn, log.leave_out):
            if not self._sizes:
                self._read_header(row.columns)
                # The first row is never a step, so 7.0 there is a job's number that was saved as a float.
                padding = ".0" * (row.cell(self._key).endswith(".0") and not log.left_out)
            if "." in (key := row[self._key].text().removesuffix(padding)):
                log.steps += 1
            elif (submit := self._submit.of(row)) is None:
                log.leave_out("noSubmitTime", row.line)
            elif not (run := self._run_time(row)):
                log.leave_out("noRunTime", row.line)
            elif not (size := row.cached(self._size, *self._sizes)).tasks:
                log.leave_out("noProcessors", row.line)
            else:
                self._add(row, key, submit, run, size)
                clusters.add(row.cell("cluster"))
        self._submit.finish(log)
        log.warn_of_unread(self._unread)
        if len(clusters) > 1:
            log.warn(f"the jobs of {len(clusters):,} clusters all run on this one. Run sacct with --clusters")

    def _rows(self, warn: Warn = lambda _: None, leave_out: LeaveOut = lambda *_: None) -> Iterator[Row]:
        return read_rows(
            self._text,
            self._log.path,
            (self._key, "submit"),
            f'"{self._key}"' in self._text[:65536].lower(),  # sacct quotes nothing, and a job's name may hold a quote
            optional=_READ,
            figures=_FIGURES,
            counts=_COUNTS,
            unescaped=("constraints", "submitline", "jobname"),
            warn=warn,
            leave_out=leave_out,
        )

    def _read_header(self, columns: list[str]) -> None:
        header, place = set(columns), f"{self._log.path}:1"
        if not (header & {"elapsed", "elapsedraw"} or {"start", "end"} <= header):
            raise InputError(f"{place}: the header needs Elapsed, ElapsedRaw, or both Start and End")
        if not header & {*_CPUS, *_TRES}:
            raise InputError(f"{place}: the header needs AllocCPUS, NCPUS, ReqCPUS, AllocTRES or ReqTRES")
        self._sizes = [name for name in _SIZES if name in header] + ["nodelist"] * header.isdisjoint(_NODES)
        self._idle = [name for name in columns if name not in _READ and not _OUTCOMES.fullmatch(name)]

    def _add(self, row: Row, key: str, submit: float, run: float, size: _Size) -> None:
        eligible = row.cell("eligible")
        pod = template(
            row.cached(self._limit, *_LIMITS),
            row.cell("user") or row.cell("uid"),
            *map(row.cell, ("partition", "account", "qos")),
            nodes=size.nodes * (size.nodes > 1),
            nice=row.cached(_nice, "nice"),
            exclusive=row.cell("exclusive").lower() in ("yes", "node", "true", "1"),
            licenses=size.licenses,
            needs=size.needs,
        )
        self._log.jobs.append(TraceJob(self._log.numbered(key), submit, run, size.requests, size.tasks, pod))
        for remark in (
            *size.remarks,
            *[_UNFINISHED] * (row.cell("state") in ("RUNNING", "SUSPENDED")),
            *[_HELD] * (eligible not in UNSET and eligible != row.cell("submit")),
            *[_HETEROGENEOUS] * ("+" in key),
        ):
            self._log.remark(remark, row.line)
        if filled := [name for name in self._idle if row.word(name).strip("0:")]:
            self._unread += filled
            self._idle = [name for name in self._idle if name not in filled]

    def _run_time(self, row: Row) -> float:
        if row.cell("elapsedraw"):
            return seconds_in(row["elapsedraw"])
        if row.cell("elapsed"):
            return self._length(row["elapsed"])
        start, end = self._start.of(row), self._end.of(row)
        return 0.0 if start is None or end is None else max(0.0, end - start)

    def _limit(self, row: Row) -> float:
        return self._length(row["timelimit"]) if row["timelimit"].given else seconds_in(row["timelimitraw"], "m")

    def _length(self, field: Field) -> float:
        """Read a time as Slurm writes it. A spreadsheet that has turned the dates into days has turned these too."""
        if (text := field.text("")) in UNSET or text == "Partition_Limit":
            return 0.0
        if self._submit.unit == SPREADSHEET and NUMBER.fullmatch(text):
            return round(seconds_in(field, "d"), 0)
        return field.read(parse_slurm_time)

    def _size(self, row: Row) -> _Size:
        """A job has a pod for each node. If the log does not count nodes, it has one for each CPU, or one with GPUs."""
        tres = _tres(row["reqtres"]) | _tres(row["alloctres"])
        cpus = _first_count([*map(row.__getitem__, _CPUS), tres.get("cpu")])
        nodes = _first_count([*(_least(row[name]) for name in _NODES), tres.get("node")]) or _listed_nodes(row)
        totals: dict[str, float] = {"cpu": cpus * 1000, "memory": _memory(row, tres, cpus, nodes)}
        others = [name for name in tres if not (_DERIVED_TRES.fullmatch(name) or name.startswith("gres/"))]
        lacking = [name for name in others if name not in self._offered]
        licenses = [f"{name.removeprefix(LICENSE)}:{count_in(tres[name])}" for name in others if name not in lacking]
        for gres in _allocated_gres(row, tres, nodes):
            if gres.resource == GPU or gres.resource in self._offered:
                totals[gres.resource] = totals.get(gres.resource, 0) + gres.amount
            else:
                lacking.append(gres.resource)
        tasks = cpus and (nodes or (1 if totals.get(GPU) else cpus))
        requests = {name: part_of(total, name, tasks) for name, total in totals.items() if total and tasks}
        remarks = [(f"ask for {name}, which the cluster lacks", "They run without it") for name in lacking]
        remarks += [UNEVEN_GPUS] * bool(tasks and totals.get(GPU, 0) // WHOLE % tasks)
        remarks += [_UNEVEN_CPUS] * bool(tasks and cpus % tasks)
        return _Size(nodes, tasks, requests, ",".join(licenses), self._needs(row, remarks), remarks)

    def _needs(self, row: Row, remarks: list[Remark]) -> Needs:
        """Return the labels for a job's Constraints and type of GPU. What no node has is added to `remarks`."""
        needs: list[tuple[str, ...]] = [()]
        if (text := row.word("constraints")) not in UNSET:
            found = parse_constraint(text)
            labels = [tuple(key_for(FEATURE_LABELS, word) for word in words) for words in found or ()]
            if not (needs := [each for each in labels if self._offered.issuperset(each)]):
                remarks.append(
                    ("have Constraints whose features no node has", "They run on any node") if found else _SPANS_NODES
                )
                needs = [()]
        # AllocTRES has the type that a job got, whether or not it asked for one.
        asked = [*_gres_in(_tres(row["reqtres"])), *_gres_list(row["reqgres"])]
        for kind in sorted({gres.type for gres in asked if gres.name == "gpu" and gres.type}):
            if (label := key_for(GPU_TYPE_LABELS, kind.lower())) in self._offered:
                needs = [(*each, label) for each in needs]
            else:
                remarks.append((f"ask for GPUs of the type {kind}, which no node has", "They run on any GPU"))
        return tuple(filter(None, needs))


def _nice(row: Row) -> str:
    return str(row["nice"].integer(0, least=-(2**31), most=2**31) or "")


def _first_count(fields: list[Field | None]) -> int:
    return next(filter(None, map(count_in, filter(None, fields))), 0)


def _least(field: Field) -> Field:
    """Return a range of nodes, such as 2-4, as its lower end."""
    field.value = field.value and (field.value.partition("-")[0] or field.value)
    return field


def _listed_nodes(row: Row) -> int:
    return 0 if row.word("nodelist") in ("None assigned", *UNSET) else len(row["nodelist"].read(parse_hosts))


def _tres(field: Field) -> dict[str, Field]:
    pairs = (word.strip().partition("=") for word in field.text("").split(","))
    return {name: Field(value, field.source, field.line, field.path) for name, _, value in pairs if value}


def _memory(row: Row, tres: dict[str, Field], cpus: int, nodes: int) -> float:
    """Return a job's bytes on all its nodes. A bare number is MiB, and `c` and `n` mean for each CPU and node."""
    field = tres.get("mem") or next((row[name] for name in _MEMORY if row[name].given), None)
    if not field or field.text() in ("0?", *UNSET):
        return 0.0
    match = _AMOUNT.fullmatch(field.text()) or field.fail(f"{field.value!r} is not an amount, such as 4G")
    times = {"c": cpus, "n": nodes or 1, "": 1}[match[3]]
    return float(match[1]) * (1 << 10 * ("KMGTP".index(match[2] or "M") + 1)) * times


def _gres_in(tres: dict[str, Field]) -> list[Gres]:
    """Return the generic resources among a job's TRES."""
    return [
        Gres(*name.removeprefix("gres/").partition(":")[::2], count_in(field, most=10**9))
        for name, field in tres.items()
        if name.startswith("gres/") and not _DERIVED_TRES.fullmatch(name)
    ]


def _gres_list(field: Field) -> list[Gres]:
    return [] if field.text("") in ("N/A", *UNSET) else field.read(lambda text: list(parse_gres(text)))


def _allocated_gres(row: Row, tres: dict[str, Field], nodes: int) -> list[Gres]:
    """Return a job's generic resources on all its nodes, each from the first column that has it."""
    times = 1 if "PER_JOB" in row.cell("reqgres") else nodes or 1  # ReqGRES is for each node, as sbatch's --gres is
    in_tres = _gres_in(tres)
    untyped = {gres.name for gres in in_tres if not gres.type}  # in TRES, a plain count includes the counts by type
    found: list[Gres] = []
    for column in (
        [gres for gres in in_tres if not (gres.type and gres.name in untyped)],
        _gres_list(row["allocgres"]),
        [gres._replace(units=gres.units * times) for gres in _gres_list(row["reqgres"])],
        [Gres("gpu", "", _first_count([row[name] for name in _GPUS]))],
    ):
        known = {gres.name for gres in found}
        found += [gres for gres in column if gres.units and gres.name not in known]
    return found
