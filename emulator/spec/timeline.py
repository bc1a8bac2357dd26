"""The steps of a scenario's timeline, and the objects that they name."""

from typing import NamedTuple

from apiserver.model.emulation.fault import Fault
from apiserver.model.input.fields import Field
from apiserver.model.kinds import Kind
from apiserver.model.requests import Request
from schedulers.swaps import Swaps


class Manifest(NamedTuple):
    field: Field
    request: Request  # creates it


class Step(NamedTuple):
    at: float
    place: str
    requests: list[Request]
    manifests: list[Manifest]
    fault: Fault | None = None
    name: str = ""  # as in timeline.2
    swaps: Swaps | None = None  # the configurations that it chooses among


class Target(NamedTuple):
    kind: Kind
    namespace: str
    name: str


def swaps_of(timeline: list[Step]) -> Swaps:
    return next((step.swaps for step in timeline if step.swaps), {})
