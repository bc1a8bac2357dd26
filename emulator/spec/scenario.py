"""A whole scenario, after it has been read and checked."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from apiserver.model.core.node import Node
from apiserver.model.emulation.control_plane import ControlPlane
from apiserver.model.emulation.named_metrics import Metric
from apiserver.model.emulation.timings import Latency
from apiserver.model.kinds import Kinds
from apiserver.model.objects import Obj
from apiserver.model.requests import Request
from emulator.spec.expectation import Expectation
from emulator.spec.node_group import NodeGroup
from emulator.spec.replay import Replay
from emulator.spec.timeline import Step
from emulator.spec.workload import Workload
from schedulers.settings import Concurrency, SchedulerSpec


class Outsider(NamedTuple):
    """A scheduler with `engine: external`, which the user starts and the run does not."""

    name: str
    place: str  # of its `engine:` in the scenario


@dataclass(frozen=True)
class Scenario:
    """Everything that a run needs from a scenario's file."""

    seed: int
    duration: float | None
    warmup: float
    cooldown: float  # how long the run may go on after `duration`, until the measured jobs have started
    latency: Latency
    control_plane: ControlPlane
    concurrency: Concurrency
    schedulers: list[SchedulerSpec]  # the schedulers that the run starts
    outsiders: list[Outsider]
    workloads: list[Workload]
    nodes: list[Node]  # at time 0
    node_groups: list[NodeGroup]
    setup: list[Request]  # creates all that exists at time 0
    timeline: list[Step]
    expectations: list[Expectation]
    metrics: list[Metric]
    add_ons: tuple[str, ...]  # the user's add-ons, as references that any process can load
    settings: dict[str, Any]  # what the add-ons have read from their keys, by key
    kinds: Kinds  # all that the API server will serve
    warnings: list[str]
    document: Obj  # as it is saved: overrides applied, defaults filled in and paths absolute
    calendar: float | None = None  # the date of time 0 as Unix time, if a dump sets it
    replay: Replay | None = None

    @property
    def latest_end(self) -> float | None:
        return None if self.duration is None else self.duration + self.cooldown
