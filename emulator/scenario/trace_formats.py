"""Reads a workload's trace, in whichever format it is."""

from collections.abc import Iterable

from apiserver.model.fields import Field
from apiserver.model.text_files import read_text
from emulator.scenario import alibaba
from emulator.scenario.source import Source
from emulator.scenario.tables import has_columns
from emulator.scenario.trace import TraceJob


def read_trace(named: Field, workload: str, source: Source) -> list[TraceJob]:
    """In order of submission."""
    from emulator.scenario import job_logs  # it imports a part of the batch engines

    path = source.path(named)
    text, remarks = read_text(path, named), job_logs.Remarks()
    found: Iterable[TraceJob]
    if ".swf" in map(str.lower, path.suffixes) or job_logs.is_swf(text):
        found = job_logs.read_swf(text, path, workload, remarks)
    elif any(has_columns(text, (column,)) for column in alibaba.POD_COLUMNS[1:]):
        found = alibaba.read_pods(text, path)
    elif job_logs.is_sacct(text) and not has_columns(text, job_logs.CSV_COLUMNS):
        found = job_logs.read_sacct(text, path, workload, remarks)
    else:
        found = job_logs.read_csv(text, path, workload, remarks)
    jobs = sorted(found, key=lambda job: job.submitted)
    summary = remarks.summary(len(jobs))
    for remark in summary:
        source.warn(named, remark)
    return jobs or named.fail(". ".join([f"{path} has no rows{' that can run' if summary else ''}", *summary]))
