"""Reads the `workloads:` section."""

import re
from collections.abc import Callable
from functools import partial

from apiserver.model.core.gpus.values import GPU_RESOURCES, WHOLE
from apiserver.model.emulation.distributions import Distribution, read_distribution
from apiserver.model.input.fields import Field
from apiserver.model.objects import Obj
from apiserver.model.values.quantity import GPU, is_extended, parse_quantity
from emulator.scenario.names import read_name, refuse_repeats
from emulator.scenario.objects.field_types import POD_TEMPLATE
from emulator.scenario.objects.manifest_fields import check_fields
from emulator.scenario.objects.typed_objects import typed_template
from emulator.scenario.sections.arrivals import read_arrival_rate
from emulator.scenario.sections.devices import read_device_requests
from emulator.scenario.sections.nodes import resource_fields
from emulator.scenario.source import Source
from emulator.scenario.traces.gpu_demand import MAX_DRAWN
from emulator.spec.arrival_rate import RateCurve
from emulator.spec.figures import TraceRows
from emulator.spec.trace import TraceJob
from emulator.spec.workload import Workload

MAX_JOBS = 10_000_000
MAX_TASKS = 1_000_000
NO_BACKOFF_LIMIT = 2**31 - 1

_FILE_KEYS = ("columns", "platform", "speed", "from", "to")  # these say how to read and play a trace's file
_KEYS = (
    *("name", "scheduler", "as", "start", "arrivals", "jobs", "tasks", "parallelism", "duration"),
    *("requests", "limits", "gang", "template", "backoffLimit", "prefill", "trace", "wholeGpus", "devices"),
    *("gpuDemand", "unschedulable", *_FILE_KEYS),
)
_FOREVER = "forever"
_MOST_GPU_DEMAND = 100  # times the cluster's GPUs


def read_workloads(section: Field, schedulers: list[str], has_duration: bool, source: Source) -> list[Workload]:
    entries = section.entries()
    workloads = [_read_workload(entry.only(*_KEYS), schedulers, source) for entry in entries]
    refuse_repeats(entries, [workload.name for workload in workloads])
    for workload in workloads:
        if workload.jobs is None and not has_duration and not (workload.rate and workload.rate.ends):
            workload.field["arrivals"].fail("would never end. Give the workload `jobs`, or the scenario a `duration`")
    return workloads


def _read_workload(entry: Field, schedulers: list[str], source: Source) -> Workload:
    prefill, kind = entry["prefill"].flag(), entry["as"].choice(("Job", "Deployment", "Pod"), "Job")
    for key in (
        ("scheduler", "as", "start", "arrivals", "gang", "backoffLimit", "parallelism", "unschedulable")
        if prefill
        else ()
    ):
        if entry[key].given:
            source.warn(entry[key], "has no effect on a prefill")
    for key in ("backoffLimit", "parallelism") if kind != "Job" else ():
        if entry[key].given:
            source.warn(entry[key], "has no effect unless the workload has `as: Job`")
    (trace, trace_rows), never_ends = _read_trace(entry, source), entry["duration"].value == _FOREVER
    if trace and never_ends:
        trace = [job._replace(duration=None) for job in trace]
    if entry["wholeGpus"].flag():
        if trace:
            trace = list(map(_with_whole_gpus, trace))
        else:
            source.warn(entry["wholeGpus"], "has no effect without a `trace`")
    arrivals, rate = (None, None) if prefill else _read_arrivals(entry["arrivals"], source)
    jobs = len(trace) if trace else None if arrivals and not arrivals.always_zero else 1
    return Workload(
        field=entry,
        name=read_name(entry["name"]),
        scheduler="" if prefill else entry["scheduler"].choice(schedulers, next(iter(schedulers), None)),
        kind="Pod" if prefill else kind,
        start=entry["start"].duration(0.0),
        arrivals=arrivals,
        jobs=entry["jobs"].integer(most=MAX_JOBS) if entry["jobs"].given else jobs,
        tasks=_optional(entry["tasks"], _read_tasks),
        parallelism=_optional(entry["parallelism"], _read_tasks),
        duration=None if never_ends else _optional(entry["duration"], Field.duration),
        requests=_read_amounts(entry["requests"], source),
        limits=_read_amounts(entry["limits"], source),
        gang=entry["gang"].flag() and not prefill,
        template=_read_template(entry["template"], source),
        backoff_limit=entry["backoffLimit"].integer(NO_BACKOFF_LIMIT, most=NO_BACKOFF_LIMIT),
        prefill=prefill,
        trace=trace,
        devices=read_device_requests(entry),
        gpu_demand=_read_gpu_demand(entry) if entry["gpuDemand"].given else None,
        drops_unschedulable=entry["unschedulable"].choice(("wait", "drop"), "wait") == "drop",
        trace_rows=trace_rows,
        rate=rate,
    )


def _read_arrivals(field: Field, source: Source) -> tuple[Distribution | None, RateCurve | None]:
    if isinstance(field.value, dict) and "rate" in field.value:
        return read_arrival_rate(field, source)
    return _optional(field, Field.duration), None


def _read_trace(entry: Field, source: Source) -> tuple[list[TraceJob] | None, TraceRows | None]:
    field, name = entry["trace"], read_name(entry["name"])
    if field.given and not isinstance(field.value, list):
        from emulator.scenario.traces import formats, playback  # imported late, as most runs read no log

        return playback.play(formats.read_log(entry, name, source), entry)
    for key in _FILE_KEYS:
        if entry[key].given:
            source.warn(entry[key], "has no effect unless `trace` names a file")
    return _read_inline_trace(field, name, source) if field.given else None, None


def _read_inline_trace(field: Field, name: str, source: Source) -> list[TraceJob]:
    """Read a list in which each entry stands for `count` equal jobs."""
    jobs: list[TraceJob] = []
    for each in field.entries():
        count = each.only("count", "requests", "template")["count"].integer(1, most=MAX_DRAWN - len(jobs))
        requests = {key: _read_amount(key, source, given) for key, given in resource_fields(each["requests"])}
        template = _read_template(each["template"], source) or None
        jobs += [TraceJob(f"{name}-{len(jobs) + index}", 0.0, None, requests, 1, template) for index in range(count)]
    return jobs or field.fail("has no jobs")


def _read_gpu_demand(entry: Field) -> float:
    field = entry["gpuDemand"]
    if not entry["trace"].given:
        field.fail("needs a `trace` to draw from: a file, or a list of {count, requests}")
    for other in (entry["tasks"], *(given for key, given in entry["requests"].items() if key in GPU_RESOURCES)):
        if other.given:
            other.fail("would change what the trace asks for, by which `gpuDemand` is counted. Remove one of the two")
    percent = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?%", str(field.plain()))
    if not (percent and 0 < float(percent[1]) <= 100 * _MOST_GPU_DEMAND):
        field.fail(f"expected a percentage above 0 and up to {_MOST_GPU_DEMAND:.0%}, such as 130%")
    return float(percent[1]) / 100


def _with_whole_gpus(job: TraceJob) -> TraceJob:
    milli = job.requests.get(GPU, 0)
    return job._replace(requests=job.requests | {GPU: milli + -milli % WHOLE}) if milli % WHOLE else job


def _optional(field: Field, read: Callable[[Field], float]) -> Distribution | None:
    return read_distribution(field, read) if field.given else None


def _read_tasks(field: Field) -> float:
    tasks = field.number()
    return tasks if 0 < tasks <= MAX_TASKS else field.fail(f"must be above 0, and at most {MAX_TASKS:,}")


def _read_amounts(field: Field, source: Source) -> dict[str, Distribution]:
    return {
        name: read_distribution(given, partial(_read_amount, name, source)) for name, given in resource_fields(field)
    }


def _read_amount(resource: str, source: Source, field: Field) -> int:
    amount = field.amount(resource)
    if resource == GPU:
        if amount > WHOLE and amount % WHOLE:
            amount += -amount % WHOLE
            source.warn(field, f"is rounded up to {amount // WHOLE}, as a pod takes a part of one GPU or whole GPUs")
    elif is_extended(resource) and field.read(parse_quantity) != amount:
        source.warn(field, f"is rounded up to {amount}, as Kubernetes gives out {resource} only in whole units")
    return amount


def _read_template(field: Field, source: Source) -> Obj:
    template = typed_template(field.only("metadata", "spec"), source)
    for place in ("labels", "annotations"):  # a key with no value is kept, where a merge would drop it
        if field["metadata"][place].given:
            template["metadata"][place] = field["metadata"][place].labels()
    for container in field["spec"]["containers"].entries():
        container.items()
    check_fields(field, template, POD_TEMPLATE, source)
    return template
