"""Cuts a window out of a trace, and plays it at another speed."""

import math
from collections.abc import Callable
from typing import NamedTuple

from apiserver.model.core.pod import TIME_LIMIT
from apiserver.model.input.fields import Field, parse_number
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.duration import MAX_SECONDS, format_duration, parse_duration
from emulator.scenario.traces.logs.log import Log
from emulator.scenario.traces.notation import UNIX_TIMES, Notation, is_date
from emulator.spec.figures import TraceRows
from emulator.spec.trace import TraceJob
from schedulers.engines.batch.jobs import NODES

_SLOWEST, _FASTEST = 1e-6, 1e6
_SHORTEST = 1e-6  # seconds; a duration is written to the microsecond


class _Speed(NamedTuple):
    """The factors by which the times between submissions, and the run times and limits, are shortened."""

    arrivals: float
    durations: float


def play(log: Log, entry: Field) -> tuple[list[TraceJob], TraceRows]:
    """Return the jobs as the workload's `from`, `to` and `speed` have them, and what became of the log's rows."""
    jobs, speed = log.jobs, _read_speed(entry["speed"])
    if entry["from"].given or entry["to"].given:
        jobs = _window(log, entry)
    if speed != (1, 1):
        jobs = _at_speed(jobs, speed, entry["speed"])
    if entry["tasks"].given:  # the log's count of nodes was for the log's number of pods
        jobs = _with_annotation(jobs, NODES, lambda _: None)
    causes = {cause: len(lines) for cause, lines in log.left_out.items()}
    return jobs, TraceRows(
        rows=len(log.jobs) + sum(causes.values()) + log.steps,
        jobs=len(jobs),
        outsideWindow=len(log.jobs) - len(jobs),
        steps=log.steps,
        leftOut=sum(causes.values()),
        causes=causes,
    )


def _window(log: Log, entry: Field) -> list[TraceJob]:
    first = _read_moment(entry["from"], log) if entry["from"].given else 0.0
    last = _read_moment(entry["to"], log) if entry["to"].given else math.inf
    if last <= first and entry["from"].given:
        entry["to"].fail("must be later than `from`")
    jobs = [job._replace(submitted=job.submitted - first) for job in log.jobs if first <= job.submitted < last]
    span = " to ".join(format_duration(log.jobs[index].submitted) for index in (0, -1))
    return jobs or entry["from" if entry["from"].given else "to"].fail(f"leaves no job: the trace's come from {span}")


def _read_moment(field: Field, log: Log) -> float:
    """Read a time on the trace's own clock, or a date."""
    if is_date(field.text()):
        date = field.read(lambda text: Notation(tuple).instant(str(text)))
    elif (date := field.duration()) < UNIX_TIMES or log.origin is None:
        return date
    return (
        field.fail("is a date, but the trace has none. Give a time, such as 2d")
        if log.origin is None
        else date - log.origin
    )


def _read_speed(field: Field) -> _Speed:
    if not isinstance(field.value, dict):
        return _Speed(_read_factor(field), _read_factor(field))
    return _Speed(*(_read_factor(field.only(*_Speed._fields)[key]) for key in _Speed._fields))


def _read_factor(field: Field) -> float:
    factor = field.read(lambda value: parse_number(str(value).removesuffix("x")), 1.0)
    return factor if _SLOWEST <= factor <= _FASTEST else field.fail(f"must be from {_SLOWEST:f} to {_FASTEST:,.0f}")


def _at_speed(jobs: list[TraceJob], speed: _Speed, field: Field) -> list[TraceJob]:
    def shortened(seconds: float) -> float:
        return min(max(seconds / speed.durations, _SHORTEST), MAX_SECONDS)

    if jobs[-1].submitted / speed.arrivals > MAX_SECONDS:
        field.fail("makes the trace longer than the limit of 100 years")
    return [
        job._replace(submitted=job.submitted / speed.arrivals, duration=job.duration and shortened(job.duration))
        for job in _with_annotation(jobs, TIME_LIMIT, lambda limit: format_duration(shortened(parse_duration(limit))))
    ]


def _with_annotation(jobs: list[TraceJob], key: str, change: Callable[[str], str | None]) -> list[TraceJob]:
    """Return the jobs with one annotation changed, or removed by None. Jobs that shared a template still do."""
    changed: dict[int, Obj] = {}
    for identity, pod in {id(job.template): job.template or EMPTY for job in jobs}.items():
        if key in (tags := pod.get("metadata", EMPTY).get("annotations", EMPTY)):
            tags = {name: text for name, text in (tags | {key: change(tags[key])}).items() if text}
            changed[identity] = pod | {"metadata": {"annotations": tags}}
    return [job._replace(template=changed.get(id(job.template), job.template)) for job in jobs]
