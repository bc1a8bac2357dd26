"""Chooses among the nodes that have room for a job's tasks, and deals the tasks out.

This follows choose_nodes, _eval_nodes and dist_tasks_compute_c_b of select/cons_tres. Nodes are given by their
positions in the node table.
"""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from schedulers.cell import Rows
from schedulers.columns import Column


class Need(NamedTuple):
    """A number of slots, and the bounds on the number of their nodes. A slot is a task, or else a CPU."""

    slots: int
    min_nodes: int
    max_nodes: int
    wanted_nodes: int
    whole_nodes: bool = False
    slots_per_task: int = 1

    def fits(self, slots: Column) -> bool:
        """Return whether nodes with so many slots each can meet the need."""
        if self.min_nodes > self.max_nodes or (self.min_nodes > 1 and np.count_nonzero(slots) < self.min_nodes):
            return False
        if self.max_nodes < min(self.slots, len(slots)):
            slots = np.partition(slots, -self.max_nodes)[-self.max_nodes :]
        return int(slots.sum()) >= self.slots


class Candidates(NamedTuple):
    """A column for each fact about the nodes, in the order of the node table."""

    slots: Column  # 0 where no task fits
    sizes: Column  # the free CPUs, by which the fit is measured
    weights: Column


class _Choice:
    """The nodes that have been picked, each with the most slots that the job may get there."""

    def __init__(self, need: Need, slots: Column) -> None:
        self._need, self._slots = need, slots
        self.picked: dict[int, int] = {}
        self.left = need.slots

    @property
    def is_complete(self) -> bool:
        return self.left <= 0 and len(self.picked) >= self._need.wanted_nodes

    @property
    def is_enough(self) -> bool:
        return self.left <= 0 and len(self.picked) >= self._need.min_nodes

    @property
    def may_grow(self) -> bool:
        return not self.is_complete and len(self.picked) < self._need.max_nodes

    def pick(self, nodes: Rows, skips_small: bool = False) -> None:
        """Pick nodes in turn while more are needed. With `skips_small`, the last allowed must take all that is left."""
        need, picked = self._need, self.picked
        for node, slots in zip(nodes.tolist(), self._slots[nodes].tolist(), strict=True):
            count, left = len(picked), self.left
            if count >= need.max_nodes or (left <= 0 and count >= need.wanted_nodes):
                return
            if skips_small and count == need.max_nodes - 1 and slots < left:
                continue
            kept = max(0, need.min_nodes - count - 1)  # a slot for each node that the job still needs
            picked[node] = slots if need.whole_nodes else min(slots, max(need.slots_per_task, left - kept))
            self.left -= picked[node]


def choose(need: Need, nodes: Candidates, order: Rows | None = None) -> dict[int, int]:
    """Return the most slots to use on each node, for a need that fits. Nodes are tried in `order`, or by best fit."""
    for slots in _without_the_smallest(need, nodes):
        choice = _Choice(need, slots)
        if order is None:
            _best_fit(choice, need, nodes._replace(slots=slots))
        else:
            choice.pick(order[slots[order] > 0])
        if choice.is_enough:
            break
    else:
        choice = _Choice(need, nodes.slots)
        choice.pick(np.argsort(-nodes.slots, kind="stable")[: np.count_nonzero(nodes.slots)])
    return dict(sorted(choice.picked.items()))


def _without_the_smallest(need: Need, nodes: Candidates) -> Iterator[Column]:
    """Yield the slots, and then again and again without the nodes that have the fewest CPUs, which use up max_nodes."""
    yield nodes.slots
    slots = nodes.slots.copy()
    for size in np.unique(nodes.sizes[slots > 0])[:-1]:
        spare = np.count_nonzero(slots) - need.min_nodes
        slots[np.flatnonzero((slots > 0) & (nodes.sizes == size))[:spare]] = 0
        if slots.any():
            yield slots


class _Stretch(NamedTuple):
    """Consecutive nodes of one weight that have room. `first` and `end` are positions among all that have room."""

    weight: int
    size: int
    slots: int
    first: int
    end: int


def _best_fit(choice: _Choice, need: Need, nodes: Candidates) -> None:
    """Take stretches of nodes, the lightest first: the smallest that suffices, or else the largest."""
    open_ = nodes.slots.nonzero()[0]
    weights, sizes, slots = nodes.weights[open_], nodes.sizes[open_], nodes.slots[open_]
    firsts = [0, *(((open_[1:] - open_[:-1] > 1) | (weights[1:] != weights[:-1])).nonzero()[0] + 1).tolist()]
    columns = weights[firsts], np.add.reduceat(sizes, firsts), np.add.reduceat(slots, firsts)
    found = map(_Stretch, *(each.tolist() for each in columns), firsts, [*firsts[1:], len(open_)])
    for _, group in groupby(sorted(found, key=attrgetter("weight")), key=attrgetter("weight")):
        stretches = list(group)
        while stretches:
            stretches.remove(best := _best_stretch(stretches, left := choice.left, need.min_nodes - len(choice.picked)))
            members = slice(best.first, best.end)
            if need.wanted_nodes - len(choice.picked) <= 1 and (alone := slots[members] >= left).any():
                choice.pick(open_[members][alone][[sizes[members][alone].argmin()]])
            else:
                choice.pick(open_[members], skips_small=True)
            if not choice.may_grow:
                return


def _best_stretch(stretches: list[_Stretch], slots: int, nodes: int) -> _Stretch:
    """Compare the stretches in order. As in Slurm, one that lacks only nodes displaces a smaller one that suffices."""
    best, suffices = stretches[0], False
    for each in stretches:
        if each.slots >= slots and each.end - each.first >= nodes:
            if not suffices or each.size < best.size:
                best, suffices = each, True
        elif each.size > best.size and (not suffices or each.slots >= slots):
            best, suffices = each, False
    return best


def deal(need: Need, most: list[int]) -> list[int]:
    """Return each node's number of tasks. Nodes get one in turn while they have room, and then regardless."""
    tasks, rooms = need.slots // need.slots_per_task, [slots // need.slots_per_task for slots in most]
    if (extra := tasks - sum(rooms)) >= 0:
        return [room + extra // len(rooms) + (index < extra % len(rooms)) for index, room in enumerate(rooms)]
    counts = np.minimum(rooms, tasks)
    turns, owners = np.concatenate([np.arange(count) for count in counts]), np.arange(len(rooms)).repeat(counts)
    dealt: list[int] = np.bincount(owners[np.argsort(turns, kind="stable")[:tasks]], minlength=len(rooms)).tolist()
    return dealt
