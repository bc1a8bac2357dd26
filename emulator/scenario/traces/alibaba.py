"""Reads the node and pod lists of Alibaba's cluster-trace-gpu-v2023."""

import math
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from apiserver.model.core.gpus.values import WHOLE
from apiserver.model.input.fields import Field
from apiserver.model.objects import Labels, Obj
from apiserver.model.values.duration import MAX_SECONDS
from apiserver.model.values.names import label_value_fault
from apiserver.model.values.quantity import GPU, Resources
from emulator.scenario.names import is_name, read_name
from emulator.scenario.traces.tables import LeaveOut, Row, Warn, read_rows, warn_of_misspelt
from emulator.spec.trace import TraceJob

GPU_MODEL_LABEL = "alibabacloud.com/gpu-card-model"
NODE_COLUMNS = ("sn", "cpu_milli", "memory_mib", "gpu")
POD_COLUMNS = ("name", "cpu_milli", "memory_mib", "num_gpu")

_TIMES = ("creation_time", "scheduled_time", "deletion_time")
_OUTCOMES = ("pod_phase",)  # this says how a pod ended, and not what it asked for
_LARGEST = 10**9


def read_nodes(text: str, path: Path, warn: Warn = lambda _: None) -> Iterator[tuple[Field, Resources, Labels]]:
    """Yield each node's name, capacity and labels."""
    for row in _rows(text, path, NODE_COLUMNS, ("model",), warn):
        if fault := label_value_fault(model := row.word("model")):
            row["model"].fail(f"{model!r}: {fault}")
        yield row["sn"], _resources(row, "gpu"), {GPU_MODEL_LABEL: model} if model else {}


def read_pods(
    text: str, path: Path, warn: Warn = lambda _: None, leave_out: LeaveOut | None = None
) -> Iterator[TraceJob]:
    lines: dict[str, int] = {}
    for row in _rows(text, path, POD_COLUMNS, (*_TIMES, "gpu_spec", "gpu_milli"), warn, leave_out):
        name = cell if is_name(cell := row.cell("name")) else read_name(row["name"])
        if lines.setdefault(name, row.line) != row.line:
            row["name"].fail(f"{name!r} is on line {lines[name]} too. Give each pod its own name")
        created, duration = _bounded(row, "creation_time", MAX_SECONDS, 0.0), None
        if row.word("deletion_time"):
            duration = row.number("deletion_time") - row.number("scheduled_time", created)
            if duration < 0:
                row["deletion_time"].fail("is before the pod's start. Correct it, or leave it empty")
        yield TraceJob(name, created, duration, _pod_resources(row), 1, _on_models(row.word("gpu_spec")))


def _rows(
    text: str,
    path: Path,
    required: tuple[str, ...],
    optional: tuple[str, ...],
    warn: Warn,
    leave_out: LeaveOut | None = None,
) -> Iterator[Row]:
    counts = (*required[1:], "gpu_milli")
    rows = read_rows(
        text,
        path,
        required,
        optional=optional,
        figures=(*counts, *_TIMES),
        counts=counts,
        warn=warn,
        leave_out=leave_out,
    )
    if first := next(rows, None):
        if unknown := warn_of_misspelt(first, (*required, *optional, *_OUTCOMES), warn):
            warn(f"these columns have no effect: {', '.join(unknown)}")
        yield first
        yield from rows


def _resources(row: Row, gpu_column: str) -> Resources:
    cpu, memory, gpus = _bounded(row, "cpu_milli"), _bounded(row, "memory_mib"), _bounded(row, gpu_column)
    if not cpu.is_integer():
        row["cpu_milli"].fail(f"{cpu:g} is not a whole number. The column counts thousandths of a CPU")
    if not gpus.is_integer():
        row[gpu_column].fail(f"{gpus:g} is not a whole number. A part of one GPU belongs in a pod's gpu_milli")
    resources = {"cpu": round(cpu), "memory": round(memory * 2**20)}
    return resources | {GPU: int(gpus) * WHOLE} if gpus else resources


def _pod_resources(row: Row) -> Resources:
    """Return a pod's requests. Only a pod with one GPU may ask for a part of it."""
    resources = _resources(row, "num_gpu")
    if resources.get(GPU) == WHOLE:
        resources[GPU] = math.ceil(_bounded(row, "gpu_milli", WHOLE, WHOLE)) or WHOLE
    return resources


def _bounded(row: Row, column: str, most: int = _LARGEST, default: float | None = None) -> float:
    number = row.number(column, default)
    return number if number <= most else row[column].fail(f"is past the limit of {most:,}")


@lru_cache(maxsize=256)
def _on_models(spec: str) -> Obj | None:
    """Return a pod template that requires one of the GPU models in `spec`, such as `V100|T4`."""
    if not (models := {model.strip() for model in spec.split("|")} - {""}):
        return None
    term = {"matchExpressions": [{"key": GPU_MODEL_LABEL, "operator": "In", "values": sorted(models)}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"spec": {"affinity": {"nodeAffinity": required}}}
