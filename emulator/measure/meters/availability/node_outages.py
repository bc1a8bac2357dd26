"""When each node was down, for the dashboard of a live cluster."""

from collections import deque
from contextlib import suppress
from math import inf
from typing import NamedTuple

from apiserver.model.change import Change
from apiserver.model.emulation.node_fault import fault_of
from apiserver.model.kinds import NODES
from apiserver.model.objects import Obj, condition_of
from emulator.measure.meter import Meter, Shared
from emulator.spec.plan import Plan

NOT_READY = "not-ready"

_MOST_KEPT = 10_000  # outages that are over


class Outage(NamedTuple):
    """A span of time in which a node was down."""

    node: str
    place: int  # among all the nodes that there have been, in the order of their creation
    start: float
    end: float = inf


def outage_of(node: Obj) -> str:
    """Return why the node is down, or an empty string. A fault counts at once, though the node stays Ready a while."""
    with suppress(ValueError):  # the kubelet ignores a fault that it cannot read
        if outage := fault_of(node).outage:
            return outage
    ready = condition_of(node, "Ready")
    return NOT_READY if ready and ready.get("status") != "True" else ""


class NodeOutages(Meter):
    """Keeps the nodes' outages. It adds nothing to the result."""

    watches = (NODES,)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self.places: dict[str, int] = {}
        self._lasting: dict[str, Outage] = {}
        self._over: deque[Outage] = deque(maxlen=_MOST_KEPT)

    def outages(self) -> list[Outage]:
        return [*self._over, *self._lasting.values()]

    def changed(self, change: Change) -> None:
        place = self.places.setdefault(change.key, len(self.places))
        if change.type != "DELETED" and outage_of(change.object):
            self._lasting.setdefault(change.key, Outage(change.key, place, change.time))
        elif outage := self._lasting.pop(change.key, None):
            self._over.append(outage._replace(end=change.time))
