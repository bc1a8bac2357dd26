"""Reads a workload's trace, in whichever format it is."""

from apiserver.model.fields import Field
from apiserver.model.text_files import read_text
from emulator.scenario import alibaba
from emulator.scenario.source import Source
from emulator.scenario.trace import TraceJob


def read_trace(named: Field, source: Source) -> list[TraceJob]:
    """In order of submission."""
    path = source.path(named)
    jobs = sorted(alibaba.read_pods(read_text(path, named), path), key=lambda job: job.submitted)
    return jobs or named.fail(f"{path} has no rows")
