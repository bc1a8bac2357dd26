"""Detects the format of a workload's trace, and reads it."""

import re
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache, cached

from apiserver.model.input.fields import Field, InputError
from emulator.scenario.source import Source
from emulator.scenario.traces import alibaba
from emulator.scenario.traces.logs import batsim, sacct, swf
from emulator.scenario.traces.logs.columns import Columns, find_columns, has_times, read_columns
from emulator.scenario.traces.logs.log import Log
from emulator.scenario.traces.logs.table import read_table
from emulator.scenario.traces.parquet import read_table_text
from emulator.scenario.traces.slurm_words import SLURM_PREFIXES
from emulator.scenario.traces.tables import has_columns

MAX_ROWS = 10_000_000

_TRACES_KEPT = 4
_SACCT_FIXED_WIDTH = re.compile(r"^ *JobID\w* .*\n-+ -", re.IGNORECASE | re.MULTILINE)


class _Reading(NamedTuple):
    """All that decides a trace's jobs, besides its text."""

    path: Path
    workload: str
    columns: Columns
    platform: batsim.Platform
    offered: frozenset[str]


def read_log(entry: Field, workload: str, source: Source) -> Log:
    """Return the log that a workload's `trace` names, with its jobs in order of submission. Do not change it."""
    named, path = entry["trace"], source.path(entry["trace"])
    offered = frozenset(key for key in source.offered if key.startswith(SLURM_PREFIXES))
    reading = _Reading(path, workload, read_columns(entry["columns"]), batsim.read_platform(entry["platform"]), offered)
    log = _parse(read_table_text(path, named), reading)
    warnings = log.warnings()
    if not log.jobs:
        named.fail(". ".join([f"{path} has no rows{' that can run' if warnings else ''}", *warnings]))
    for warning in warnings:
        source.warn(named, warning)
    return log


# A comparison or a sweep loads the same trace for each of its runs. The key holds a digest, so that no text is kept.
@cached(LRUCache(_TRACES_KEPT), key=lambda text, reading: (blake2b(text.encode()).digest(), reading))
def _parse(text: str, reading: _Reading) -> Log:
    path, columns, log = reading.path, reading.columns, Log(reading.path, reading.workload)
    if text.count("\n") > MAX_ROWS + 1:
        raise InputError(f"{path}: has more rows than the limit of {MAX_ROWS:,}. Use a part of the trace")
    suffixes = [suffix.lower() for suffix in path.suffixes]
    is_batsim, is_swf = ".json" in suffixes[-1:] or batsim.is_batsim(text), ".swf" in suffixes or swf.is_swf(text)
    if columns and (is_batsim or is_swf):
        log.warn("`columns` has no effect, as the file is not a table with a header")
    if any(reading.platform) and not is_batsim:
        log.warn("`platform` has no effect, as the file is not a Batsim workload")
    if is_batsim:
        batsim.read_batsim(text, log, reading.platform)
    elif is_swf:
        swf.read_swf(text, log)
    elif not columns and _is_alibabas(text):
        log.jobs += alibaba.read_pods(text, path, log.warn, log.leave_out)
    elif _SACCT_FIXED_WIDTH.search(text[:4096]):
        raise InputError(f"{path}:1: sacct cuts its cells short in this layout. Run sacct with --parsable2")
    elif sacct.is_sacct(text, columns):
        sacct.read_sacct(text, log, columns, reading.offered)
    else:
        read_table(text, log, columns)
    log.jobs.sort(key=lambda job: job.submitted)
    return log


def _is_alibabas(text: str) -> bool:
    if has_times(find_columns(text, ())[0]):
        return False
    return any(has_columns(text, (column,)) for column in alibaba.POD_COLUMNS[1:])
