"""What an engine sees during one turn: the cell, less what the concurrency model hides."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from apiserver.model.core.gpu_allocation import choose, overdrawn, shares_on
from apiserver.model.core.gpus.values import GpuRequest, Shares, device_of, device_resource
from apiserver.model.core.node import UNSCHEDULABLE_TAINT, Node, tolerated
from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import Shape
from schedulers.cell import Cell, Mask, Rows
from schedulers.columns import Column
from schedulers.gpu_columns import ByDevice


class Picker(Protocol):
    """A concurrency model's way to choose among the nodes that an engine has found feasible."""

    def pick(self, pod: Pod, rows: Rows, scores: Column) -> int:
        """Return one of `rows`, in place of the engine's own choice. `scores` has the engine's score of each."""


@dataclass(slots=True)
class View:
    """The cell as one turn may use it. Masks and columns have an entry for each row of the cell."""

    cell: Cell
    time: float
    allowed: Mask | None = None  # the rows that this turn may use; None for all
    withheld: dict[str, Column] = field(default_factory=dict)  # by resource or device: free but not offered
    serves_whole_queue: bool = False  # if true, the turn takes all queued work, and not one unit
    leaves_work: bool = False  # set if the replica's rate limit ended the turn while work was still queued
    picker: Picker | None = None

    def nodes(self) -> Mask:
        """Return the rows that have a Node which this turn may use."""
        present = self.cell.per_node("present", lambda _: True)
        return present if self.allowed is None else present & self.allowed

    def free(self, resource: str) -> Column:
        """Return a new array of how much of the resource this turn may use on each row."""
        free = self.cell.free(resource)
        return free - self.withheld[resource] if resource in self.withheld else free.copy()

    def withhold_new_nodes(self) -> None:
        """Extend `withheld` to the nodes that have joined since the turn began, which were not in its offer."""
        if any(len(column) < len(self.cell.rows) for column in self.withheld.values()):
            room = self.cell.room()
            self.withheld = {name: np.append(kept, room[name][len(kept) :]) for name, kept in self.withheld.items()}

    def free_gpus(self) -> ByDevice:
        """Return the thousandths of each device that this turn may use. The array must not be changed."""
        free = self.cell.gpus.free()
        if kept := {device: each for name, each in self.withheld.items() if (device := device_of(name)) is not None}:
            free = free.copy()
            for device, column in kept.items():
                free[:, device] = np.maximum(free[:, device] - column, 0)
        return free

    def free_gpus_on(self, row: int) -> Sequence[int]:
        free, withheld = self.cell.rows[row].free_gpus(), self.withheld
        if not withheld:
            return free
        kept = (withheld.get(device_resource(device)) for device in range(len(free)))
        return [room if each is None else max(0, room - each.item(row)) for room, each in zip(free, kept, strict=True)]

    def shares_on(self, row: int, request: GpuRequest, devices: Sequence[int] | None = None) -> Shares:
        """Return the request's shares of `devices`, or else of the fullest that fit, or none if they lack room."""
        node, free = self.cell.rows[row].node, self.free_gpus_on(row)
        if not (node and node.gpus):
            return ()
        if devices is None:
            return choose(request, node.gpus, free)
        shares = shares_on(request, node.gpus, devices)
        return shares if overdrawn(shares, free) is None else ()

    def assume(self, pod: Pod, row: int, gpus: Shares | None = None) -> None:
        """Count the pod on the row's node. Without `gpus`, it takes the fullest devices that this turn may use."""
        if pod.shape.gpu and gpus is None:
            gpus = self.shares_on(row, pod.shape.gpu)
        self.cell.assume(pod, self.cell.rows[row].name, gpus)

    def slots(self, shape: Shape) -> Column:
        """Return how many such pods each row has room for, whether or not it would take them."""
        slots: Column = np.min([self.free(name) // amount for name, amount in shape.requests.items()], axis=0)
        return np.minimum(slots, self.cell.gpus.slots(shape.gpu, self.free_gpus())) if shape.gpu else slots

    def eligible(self, shape: Shape) -> Mask:
        """Return a new mask of the nodes that would take such a pod if they had room."""
        key = ("eligible", shape.node_affinity, shape.tolerations)
        mask: Mask = self.cell.per_node(key, lambda node: is_eligible(shape, node)) & self.nodes()
        return mask

    def candidates(self, shape: Shape) -> Mask:
        """Return the nodes that would take such a pod and have room for it. Confirm each with `fits`."""
        mask = self.eligible(shape)
        for resource, amount in shape.requests.items():
            mask &= (self.free(resource) if self.withheld else self.cell.free(resource)) >= amount
        if shape.gpu:
            mask &= self.cell.gpus.fits(shape.gpu, self.free_gpus())
        return mask

    def fits(self, pod: Pod, row: int) -> bool:
        """Check room, ports and anti-affinity on one candidate, with this turn's placements counted."""
        info, shape = self.cell.rows[row], pod.shape
        assert info.node
        used, allocatable, withheld = info.load.used, info.node.allocatable, self.withheld
        for resource, amount in shape.requests.items():
            kept = withheld[resource][row] if resource in withheld else 0
            if used.get(resource, 0) + amount + kept > allocatable.get(resource, 0):
                return False
        if shape.gpu and info.node.gpus and not self.shares_on(row, shape.gpu):
            return False
        if shape.ports and not info.load.has_ports_for(shape.ports):
            return False
        index = self.cell.topology_index
        return not (index.is_counting or shape.anti_affinity) or index.conflicting_pod(pod, info.node.labels) is None


def is_eligible(shape: Shape, node: Node) -> bool:
    """Check the rules that do not depend on other pods: cordon, taints and node affinity."""
    return (
        (not node.unschedulable or tolerated(UNSCHEDULABLE_TAINT, shape.tolerations))
        and not node.untolerated(shape.tolerations, "NoSchedule", "NoExecute")
        and shape.node_affinity.matches(node)
    )


def spans_pods(pod: Pod) -> bool:
    """Return whether the pod has a rule about other pods: affinity, anti-affinity or topology spread."""
    shape = pod.shape
    return bool(shape.anti_affinity or shape.spread or "podAffinity" in (shape.spec.get("affinity") or ()))
