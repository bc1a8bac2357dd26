"""Declares the figures about GPUs, and starts to follow the run once it has a GPU."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from apiserver.model.change import Change
from apiserver.model.core.node import parse_node
from apiserver.model.kinds import DEVICE_CLASSES, NODES, RESOURCE_CLAIM_TEMPLATES, RESOURCE_CLAIMS, RESOURCE_SLICES
from apiserver.model.values.quantity import GPU
from emulator.measure.figure import Figure, FigureTable
from emulator.measure.meter import Meter, Shared
from emulator.measure.meters.gpus.names import CAUSES, is_gpu_name
from emulator.measure.styles import number, percent, seconds
from emulator.spec.figures import Gpus
from emulator.spec.plan import Plan

if TYPE_CHECKING:
    from emulator.measure.meters.gpus.tracker import GpuTracker


def _cause_rows(result: Mapping[str, Any]) -> Iterator[list[str]]:
    gpus = result.get("gpus")
    for cause, idle in sorted(gpus["idleBecause"].items(), key=lambda each: -each[1]) if gpus else ():
        if gpus and idle:
            yield [CAUSES.get(cause, cause), number(idle), percent(idle / gpus["idle"])]


class GpuFigures(TypedDict):
    """The result's fields that come from GpuMeter."""

    gpus: NotRequired[Gpus]


class GpuMeter(Meter):
    """Gives `gpus`, devices.csv and gpus.csv, if the cluster has ever had a GPU."""

    position = 65
    shows = (
        Figure("gpus"),
        Figure("gpus.allocated", "GPUs allocated at the end", percent, position=51),
        Figure("gpus.unallocated", style=percent),
        Figure("gpus.waitedSeconds", "time in which GPU pods waited", seconds, 52, is_mean_over_time=True),
        Figure("gpus.idle", "GPUs idle in that time", position=53, is_mean_over_time=True),
        Figure("gpus.idleSeconds", is_mean_over_time=True),
        Figure("gpus.idleBecause", is_mean_over_time=True),
    )
    tables = (
        FigureTable(
            "Idle GPUs",
            ("idle because of", "GPUs", "share"),
            _cause_rows,
            "The mean number of GPUs that were idle while GPU pods waited, by what kept the closest pod from them.",
        ),
    )
    watches = (NODES, RESOURCE_SLICES, RESOURCE_CLAIMS, RESOURCE_CLAIM_TEMPLATES, DEVICE_CLASSES)
    has_charted_files = True

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._tracker: GpuTracker | None = None
        self._before: dict[tuple[str, str], Change] = {}  # each object's last change, until there is a GPU

    def changed(self, change: Change) -> None:
        if self._tracker:
            self._tracker.supply_changed(change, change.time)
        elif change.type == "DELETED":
            self._before.pop((change.resource, change.key), None)
        else:
            self._before[change.resource, change.key] = change
            if _has_gpus(change):
                self._start(change.time)

    def figures(self, end: float) -> GpuFigures:
        return {"gpus": self._tracker.summary(end)} if self._tracker else {}

    def files(self, end: float) -> dict[str, bytes]:
        return self._tracker.files(end) if self._tracker else {}

    def _start(self, now: float) -> None:
        from emulator.measure.meters.gpus.tracker import GpuTracker

        self._tracker = GpuTracker(self.plan, self._shared)
        self._tracker.catch_up(self._before.values(), now)
        self._before.clear()
        self._shared.follow(self._tracker)


def _has_gpus(change: Change) -> bool:
    if change.resource == NODES:
        return bool(change.parsed(parse_node).allocatable.get(GPU))
    return change.resource == RESOURCE_SLICES and is_gpu_name(change.object["spec"]["driver"])
