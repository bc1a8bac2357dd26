"""The steps of a scenario's timeline, and the objects that they name."""

from typing import NamedTuple

from apiserver.model.emulation.fault import Fault
from apiserver.model.input.fields import Field
from apiserver.model.kinds import Kind
from apiserver.model.requests import Request
from schedulers.process.swaps import Swaps


class Manifest(NamedTuple):
    """An object from the scenario, with the place where it was written."""

    field: Field
    request: Request  # creates the object


class Step(NamedTuple):
    """One step of the timeline: the requests to send, or the fault to inject, at a time."""

    at: float
    place: str
    requests: list[Request]
    manifests: list[Manifest]
    fault: Fault | None = None
    name: str = ""  # as in timeline.2
    swaps: Swaps | None = None  # for a `configure` step, each scheduler's configurations


class Target(NamedTuple):
    """An object that a step or an `expect` line names."""

    kind: Kind
    namespace: str
    name: str


def swaps_of(timeline: list[Step]) -> Swaps:
    return next((step.swaps for step in timeline if step.swaps), {})
