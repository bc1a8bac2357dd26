"""Detects the format of a workload's trace, and reads it."""

import re
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path

from cachetools import LRUCache, cached

from apiserver.model.input.fields import Field, InputError
from apiserver.model.input.text_files import read_text
from emulator.scenario.source import Source
from emulator.scenario.traces import alibaba
from emulator.scenario.traces.tables import has_columns
from emulator.spec.trace import TraceJob

MAX_ROWS = 10_000_000

_TRACES_KEPT = 4
_SACCT_FIXED_WIDTH = re.compile(r"^ *JobID\w* .*\n-+ -", re.IGNORECASE | re.MULTILINE)


def read_trace(named: Field, workload: str, source: Source) -> list[TraceJob]:
    """Return the jobs of the file that `named` gives, in order of submission."""
    path = source.path(named)
    jobs, remarks = _parse(read_text(path, named), path, workload)
    for remark in remarks:
        source.warn(named, remark)
    return list(jobs) or named.fail(". ".join([f"{path} has no rows{' that can run' if remarks else ''}", *remarks]))


# A comparison or a sweep loads the same trace for each of its runs. The key holds a digest, so that no text is kept.
@cached(LRUCache(_TRACES_KEPT), key=lambda text, path, workload: (blake2b(text.encode()).digest(), path, workload))
def _parse(text: str, path: Path, workload: str) -> tuple[list[TraceJob], list[str]]:
    from emulator.scenario.traces import job_logs  # imported late, as it loads a part of the batch engines

    if text.count("\n") > MAX_ROWS + 1:
        raise InputError(f"{path}: has more rows than the limit of {MAX_ROWS:,}. Use a part of the trace")
    remarks = job_logs.Remarks()
    found: Iterable[TraceJob]
    if ".swf" in map(str.lower, path.suffixes) or job_logs.is_swf(text):
        found = job_logs.read_swf(text, path, workload, remarks)
    elif _is_alibabas(text, has_columns(text, job_logs.CSV_COLUMNS)):
        found = alibaba.read_pods(text, path, remarks.others.append)
    elif job_logs.is_sacct(text) and not has_columns(text, job_logs.CSV_COLUMNS):
        found = job_logs.read_sacct(text, path, workload, remarks)
    elif _SACCT_FIXED_WIDTH.search(text[:4096]):
        raise InputError(f"{path}:1: sacct cuts its cells short in this layout. Run sacct with --parsable2")
    else:
        found = job_logs.read_csv(text, path, workload, remarks)
    jobs = sorted(found, key=lambda job: job.submitted)
    return jobs, remarks.summary(len(jobs))


def _is_alibabas(text: str, could_be_plain: bool) -> bool:
    if could_be_plain:
        return has_columns(text, alibaba.POD_COLUMNS)
    return any(has_columns(text, (column,)) for column in alibaba.POD_COLUMNS[1:])
