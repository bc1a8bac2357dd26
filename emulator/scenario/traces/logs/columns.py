"""Finds which column of a table holds which value of a job, and in which unit."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from apiserver.model.input.fields import Field, suggestion
from emulator.scenario.traces.tables import letters_of, possible_headers

INSTANTS = ("submit", "start", "end")
AMOUNTS = ("cpu", "memory", "gpu")
SPREADSHEET = "spreadsheet"  # the unit of a date that counts days from the end of 1899

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0, "d": 86400.0}
BYTES = {"B": 1.0} | {f"{prefix}B": 1000.0**power for power, prefix in enumerate("KMGT", 1)}
BYTES |= {f"{prefix}iB": 1024.0**power for power, prefix in enumerate("KMGT", 1)}
_DEVICES = {"whole": 1.0, "percent": 0.01, "milli": 0.001}
UNITS: dict[str, Mapping[str, float]] = {
    **dict.fromkeys(INSTANTS, SECONDS | {SPREADSHEET: 86400.0}),
    "duration": SECONDS,
    "limit": SECONDS,
    "cpu": _DEVICES,
    "gpu": _DEVICES,
    "memory": BYTES,
}
_SPELLINGS = {
    "ns": "nanoseconds nanos",
    "us": "µs microseconds micros",
    "ms": "msec milliseconds millis",
    "s": "sec secs second seconds",
    "m": "min mins minute minutes",
    "h": "hr hrs hour hours",
    "d": "day days",
    "whole": "cores",
    "percent": "% pct",
    "milli": "m millis millicores",
    "B": "byte bytes",
    **{f"{prefix}iB": f"{prefix}i" for prefix in "KMGT"},
}
# The usual names of each value, in order of preference. Case and the marks between words do not count.
_NAMES = {
    "name": "name job_id id job job_name",
    "submit": "submit submit_time submitted submitted_at submitted_time submission submission_time submit_date subtime "
    "arrival arrival_time queued_at timestamp",
    "duration": "duration run_time elapsed elapsed_time execution_time exec_time",
    "start": "start start_time started started_at starting_time",
    "end": "end end_time ended ended_at finish finish_time finished finished_at",
    "tasks": "tasks ntasks num_tasks task_count pods num_pods replicas workers num_workers instances inst_num",
    "nodes": "nodes nnodes num_nodes node_num node_count req_nodes alloc_nodes",
    "cpu": "cpu cpus ncpus ncpu num_cpus num_cpu cpu_num cpu_count cpu_request req_cpus alloc_cpus cores ncores "
    "num_cores vcpu vcpus processors procs nprocs",
    "memory": "memory mem ram req_mem mem_req mem_request memory_request requested_memory",
    "gpu": "gpu gpus ngpus ngpu num_gpus num_gpu gpu_num gpu_count gpu_request req_gpus alloc_gpus",
    "limit": "limit time_limit requested_time req_time walltime wallclock",
    "user": "user user_name user_id uid owner",
    "queue": "queue partition queue_name",
    "account": "account project",
    "qos": "qos",
    "nice": "nice",
    "exclusive": "exclusive",
}
VALUES = tuple(_NAMES)
_BY_NAME = {
    letters_of(name): (value, rank) for value, names in _NAMES.items() for rank, name in enumerate(names.split())
}
_PER = {"pertask": "pod", "perpod": "pod", "pernode": "node", "percpu": "cpu", "perjob": "job"}


class Column(NamedTuple):
    """Where a table has one value of its jobs."""

    name: str = ""  # in lower case; empty if the usual names are to be tried
    unit: str = ""  # of a bare number
    per: str = ""  # what an amount is for: a pod, a node, a cpu or the job
    format: str = ""  # of a date, for strptime


Columns = tuple[tuple[str, Column], ...]  # by value


def read_columns(field: Field) -> Columns:
    """Read a workload's `columns`."""
    return tuple((value, _read_column(value, given)) for value, given in field.only(*VALUES).items())


def _read_column(value: str, field: Field) -> Column:
    if not isinstance(field.value, dict):
        return Column(field.text().lower())
    field.only("column", *["unit"] * (value in UNITS), *["per"] * (value in AMOUNTS), *["format"] * (value in INSTANTS))
    per = field["per"].choice(("pod", "node", "job", *["cpu"] * (value == "memory"))) if field["per"].given else ""
    return Column(field["column"].text("").lower(), read_unit(value, field["unit"]), per, field["format"].text(""))


def read_unit(value: str, field: Field) -> str:
    if not field.given:
        return ""
    unit = _spellings(value).get(field.text().lower())
    return unit or field.fail(f"{field.text()!r} is not a unit of {value}. {suggestion(field.text(), UNITS[value])}")


def find_columns(text: str, given: Columns) -> tuple[dict[str, Column], list[str]]:
    """Return the columns of the line that looks most like a header, and all the names in that line."""
    found = ((_matched(header, dict(given)), header) for header in possible_headers(text))
    return max(found, key=lambda each: len(each[0]))


def has_times(columns: Mapping[str, Column]) -> bool:
    return "submit" in columns and ("duration" in columns or {"start", "end"} <= columns.keys())


def _matched(header: list[str], given: dict[str, Column]) -> dict[str, Column]:
    # A table without submit times may have its `start` stand for them too.
    taken = {letters_of(column.name) for value, column in given.items() if value != "submit"}
    guesses = sorted(guess for name in header if letters_of(name) not in taken for guess in _guesses(name))
    columns = {value: column for _, value, column in reversed(guesses)}
    for value, column in given.items():
        usual = columns.pop(value, None)
        if column.name:  # the column's name may still give its unit
            usual = _with_suffixes(value, column.name, header)
        if usual:
            columns[value] = Column(usual.name, column.unit or usual.unit, column.per or usual.per, column.format)
    return columns


def _with_suffixes(value: str, wanted: str, header: list[str]) -> Column | None:
    if not (names := [name for name in header if letters_of(name) == letters_of(wanted)]):
        return None
    name = wanted if wanted in names else names[0]
    _, *words = re.findall(r"[^\W_]+|%", name) or [""]
    per = next((per for suffix, per in _PER.items() if suffix in "".join(words) and value in AMOUNTS), "")
    return Column(name, _spellings(value).get(words[-1], "") if words else "", per)


def _guesses(name: str) -> Iterator[tuple[int, str, Column]]:
    """Yield the value that a name such as `cpus`, `mem_per_node_gb` or `Run time (ms)` stands for, with its rank."""
    words = re.findall(r"[^\W_]+|%", name[:100])
    for stem, suffix in (("".join(words), ""), ("".join(words[:-1]), "".join(words[-1:]))):
        per = next((each for each in _PER if stem.endswith(each)), "")
        value, rank = _BY_NAME.get(stem.removesuffix(per), ("", 0))
        if value and (value in AMOUNTS or not per) and (not suffix or suffix in _spellings(value)):
            yield rank, value, Column(name, _spellings(value).get(suffix, ""), _PER.get(per, ""))
            return


@lru_cache
def _spellings(value: str) -> dict[str, str]:
    return {word.lower(): unit for unit in UNITS.get(value, ()) for word in (unit, *_SPELLINGS.get(unit, "").split())}
