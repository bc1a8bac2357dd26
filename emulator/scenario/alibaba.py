"""The node and pod lists of Alibaba's cluster-trace-gpu-v2023."""

from collections.abc import Iterator
from pathlib import Path

from apiserver.model.fields import Field
from apiserver.model.objects import Labels, Obj
from apiserver.model.quantity import Resources
from emulator.scenario.names import read_name
from emulator.scenario.tables import Row, read_rows
from emulator.scenario.trace import TraceJob

GPU = "nvidia.com/gpu"
GPU_MODEL_LABEL = "alibabacloud.com/gpu-card-model"
NODE_COLUMNS = ("sn", "cpu_milli", "memory_mib", "gpu")
POD_COLUMNS = ("name", "cpu_milli", "memory_mib", "num_gpu")

_LARGEST = 10**9


def read_nodes(text: str, path: Path) -> Iterator[tuple[Field, Resources, Labels]]:
    for row in read_rows(text, path, NODE_COLUMNS):
        model = row["model"].text("")
        yield row["sn"], _resources(row, "gpu"), {GPU_MODEL_LABEL: model} if model else {}


def read_pods(text: str, path: Path) -> Iterator[TraceJob]:
    lines: dict[str, int] = {}
    for row in read_rows(text, path, POD_COLUMNS):
        name, created, duration = read_name(row["name"]), row.number("creation_time", 0.0), None
        if lines.setdefault(name, row["name"].line) != row["name"].line:
            row["name"].fail(f"{name!r} is on line {lines[name]} too")
        if row["deletion_time"].given:
            duration = row.number("deletion_time") - row.number("scheduled_time", created)
            if duration < 0:
                row["deletion_time"].fail("is before the pod's start")
        models = [model.strip() for model in row["gpu_spec"].text("").split("|") if model.strip()]
        yield TraceJob(name, created, duration, _resources(row, "num_gpu"), template=_on_models(models))


def _resources(row: Row, gpus: str) -> Resources:
    resources = {}
    for resource, column, unit in (("cpu", "cpu_milli", 1), ("memory", "memory_mib", 2**20), (GPU, gpus, 1)):
        if (amount := row.number(column)) > _LARGEST:
            row[column].fail(f"is past the limit of {_LARGEST:,}")
        if amount or resource != GPU:
            resources[resource] = round(amount * unit)
    return resources


def _on_models(models: list[str]) -> Obj | None:
    if not models:
        return None
    term = {"matchExpressions": [{"key": GPU_MODEL_LABEL, "operator": "In", "values": sorted(set(models))}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"spec": {"affinity": {"nodeAffinity": required}}}
