"""The steps of a scenario's timeline, and the objects that they name."""

import re
from collections.abc import Mapping
from fnmatch import filter as matching
from typing import NamedTuple

from apiserver.model.emulation.fault import Fault
from apiserver.model.input.fields import Field
from apiserver.model.kinds import Kind
from apiserver.model.objects import EMPTY, Labels, Obj
from apiserver.model.requests import Request
from apiserver.model.values.listing import first_few
from apiserver.model.values.quantity import Resources
from apiserver.model.values.selectors import Selector, format_selector, matches
from emulator.spec.node_group import PROVISION_SECONDS, pool_of
from schedulers.process.swaps import Swaps


class Manifest(NamedTuple):
    """An object from the scenario, with the place where it was written."""

    field: Field
    request: Request  # creates the object


class Replacement(NamedTuple):
    """How a `replace` step swaps a pool's nodes for new ones. A count may be a percentage of the pool, as `25%`."""

    surge: int | str = 1  # nodes that are added before their old ones are drained
    unavailable: int | str = 0  # nodes that are deleted before their new ones are added
    provision_time: float = PROVISION_SECONDS
    capacity: Resources = {}  # what differs from the old nodes
    labels: Labels = {}


class Drain(NamedTuple):
    """The nodes that a step drains, given by exactly one of `names`, `selector` and `pool`."""

    names: tuple[str, ...] = ()  # `*` stands for any text
    selector: Selector = ()
    pool: str = ""
    at_once: int | str = 1  # a number of nodes, or a percentage
    timeout: float | None = None  # for each node
    replacement: Replacement | None = None

    @property
    def verb(self) -> str:
        return "replace" if self.replacement else "drain"

    @property
    def target(self) -> str:
        return f"pool/{self.pool}" if self.pool else format_selector(self.selector) or first_few(self.names)

    def choose(self, nodes: Mapping[str, Obj]) -> list[str]:
        """Return the names of the step's nodes, in the order in which it takes them."""
        if self.names:
            found = (_in_order(matching(nodes, name)) if "*" in name else [name] for name in self.names)
            return list(dict.fromkeys(name for names in found for name in names if name in nodes))
        return _in_order([name for name, node in nodes.items() if self._takes(node["metadata"].get("labels") or EMPTY)])

    def _takes(self, labels: Labels) -> bool:
        return pool_of(labels) == self.pool if self.pool else matches(self.selector, labels)


def _in_order(names: list[str]) -> list[str]:
    """Sort names so that node-2 comes before node-10."""
    return sorted(names, key=lambda name: (re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), name), name))


class Step(NamedTuple):
    """One step of the timeline: the requests to send, the fault to inject or the nodes to drain, at a time."""

    at: float
    place: str
    requests: list[Request]
    manifests: list[Manifest]
    fault: Fault | None = None
    name: str = ""  # as in timeline.2
    swaps: Swaps | None = None  # for a `configure` step, each scheduler's configurations
    drain: Drain | None = None  # for a `drain` or `replace` step
    earlier: Mapping[int, Obj] = {}  # by the index of a request: the last manifest of the object that it applies


class Target(NamedTuple):
    """An object that a step or an `expect` line names."""

    kind: Kind
    namespace: str
    name: str


def swaps_of(timeline: list[Step]) -> Swaps:
    return next((step.swaps for step in timeline if step.swaps), {})
