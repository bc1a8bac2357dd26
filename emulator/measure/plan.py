"""What the recorder is told about a run."""

from msgspec import Struct

from apiserver.model.demand import Metric


class Plan(Struct):
    seed: int | None = None
    clock: str = "real"
    model: str | None = None
    warmup: float = 0.0
    until: float | None = None
    replicas: dict[str, list[str]] = {}  # by scheduler
    outsiders: list[str] = []  # schedulers that the user runs
    workloads: list[str] = []
    files: bool = True  # False: only the figures are wanted
    metrics: list[Metric] = []
