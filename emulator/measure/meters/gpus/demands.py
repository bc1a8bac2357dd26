"""What the waiting pods ask of GPUs, and how far each could get if it had room."""

from collections import Counter
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from apiserver.model.core.gpus.values import GpuRequest
from apiserver.model.core.node import NodeAffinity, Toleration
from apiserver.model.core.shape import Shape
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.quantity import GPU

ALL = 0  # as a count of devices: all of a node's that the selectors accept


class Cause(IntEnum):
    """Why a GPU is idle, in the order of names.CAUSES. Of the waiting pods' causes, the highest holds."""

    MODEL, CLOSED_NODE, REMAINDER, CPU_OR_MEMORY, QUOTA, GANG, SCHEDULER = range(7)


class Devices(NamedTuple):
    """A request for GPUs, as an extended resource or through a claim."""

    request: GpuRequest
    selectors: tuple[str, ...] | None = None  # a claim's CEL expressions


class Demand(NamedTuple):
    """All that decides whether a waiting pod could use an idle GPU."""

    cause: Cause  # of a GPU that would fit the pod
    devices: Devices
    affinity: NodeAffinity
    tolerations: tuple[Toleration, ...]
    beside: frozenset[tuple[str, int]]  # the other requests

    @classmethod
    def of(cls, shape: Shape, devices: Devices, cause: Cause) -> "Demand":
        beside = frozenset(each for each in shape.requests.items() if each[0] != GPU)
        return cls(cause, devices, shape.node_affinity, shape.tolerations, beside)

    def covers(self, other: "Demand") -> bool:
        """Return whether this demand gets at least as far as the other on every GPU."""
        (own, selectors), (theirs, their_selectors) = self.devices, other.devices
        return (
            self.cause >= other.cause
            and own.milli <= theirs.milli
            and own.mebibytes <= theirs.mebibytes
            and (own.devices == theirs.devices or ALL < own.devices < theirs.devices)
            and own.others in ((), theirs.others)
            and (selectors, self.affinity, self.tolerations) == (their_selectors, other.affinity, other.tolerations)
            and all(amount <= amounts.get(name, 0) for amounts in [dict(other.beside)] for name, amount in self.beside)
        )


class Demands:
    """The demands of all who wait. Only the few that no other covers need to be tried on the GPUs."""

    def __init__(self) -> None:
        self._by_waiter: dict[str, tuple[Demand, ...]] = {}  # by the UID of a pod, or of an owner that lacks pods
        self._counts: Counter[Demand] = Counter()
        self._least: list[Demand] | None = []

    def __bool__(self) -> bool:
        return bool(self._by_waiter)

    def set(self, uid: str, demands: tuple[Demand, ...]) -> None:
        before = self._by_waiter.pop(uid, ())
        if demands:
            self._by_waiter[uid] = demands
        for demand in demands:
            self._counts[demand] += 1
            if self._counts[demand] == 1 and self._least is not None:
                self._least = _with(self._least, demand)
        for demand in before:
            self._counts[demand] -= 1
            if not self._counts[demand]:
                del self._counts[demand]
                if self._least and demand in self._least:
                    self._least = None

    def least(self) -> list[Demand]:
        """Return the demands that no other covers. The list is the same object until it changes."""
        if self._least is None:
            self._least = []
            for demand in self._counts:
                self._least = _with(self._least, demand)
        return self._least


def _with(least: list[Demand], demand: Demand) -> list[Demand]:
    if any(each.covers(demand) for each in least):
        return least
    return [*(each for each in least if not demand.covers(each)), demand]


def pod_specs(part: object) -> Iterator[Obj]:
    """Yield the spec of each pod template within an object's spec, with the requests that its limits imply."""
    if isinstance(part, dict) and isinstance(part.get("containers"), list):
        yield part | {key: list(_requesting_limits(part.get(key) or ())) for key in ("containers", "initContainers")}
    elif isinstance(part, dict | list):
        for each in part.values() if isinstance(part, dict) else part:
            yield from pod_specs(each)


def _requesting_limits(containers: Iterable[Obj]) -> Iterator[Obj]:
    for container in containers:
        limits, requests = ((container.get("resources") or EMPTY).get(key) or {} for key in ("limits", "requests"))
        yield container | {"resources": {"requests": limits | requests}}
