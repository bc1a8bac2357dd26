"""The kube engine's indexes over a cell. All profiles and engines on that cell share them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.core.volumes import claims_of
from schedulers.cell import Cell
from schedulers.columns import Column
from schedulers.engines.kube.state.nominations import Nominations
from schedulers.engines.kube.state.tallies import Tallies


class Domains(NamedTuple):
    """The values of one node label, numbered from 1. A row without the label has 0."""

    of_row: Column
    size: int  # one more than the highest number


class Index:
    """Keeps the counts and nominations that plugins read. It follows the cell only once a count is asked for."""

    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        self.tallies = Tallies(cell)
        self.nominations = Nominations()
        self.preempted: set[str] = set()  # UIDs of victims, from the decision until they have gone
        self.on_unwatched_change: list[Callable[[Pod | None, Pod | None], None]] = []
        self._is_following = False
        self._claim_users: dict[str, int] = {}
        self._priorities: dict[int, int] = {}
        self._numbers: dict[str, dict[str, int]] = {}

    def count(self, pod: Pod, row: int, change: int) -> None:
        shape = pod.shape
        if placed := self._priorities.get(shape.priority, 0) + change:
            self._priorities[shape.priority] = placed
        else:
            del self._priorities[shape.priority]
        if "volumes" in shape.spec:
            for key in claims_of(pod):
                self._claim_users[key] = self._claim_users.get(key, 0) + change
                if not self._claim_users[key]:
                    del self._claim_users[key]
        if change < 0:
            self.preempted.discard(pod.uid)

    def has_pods_below(self, priority: int) -> bool:
        self._follow()
        return bool(self._priorities) and min(self._priorities) < priority

    def users_of(self, claim: str) -> int:
        """Return the number of placed pods that use the PersistentVolumeClaim with this key."""
        self._follow()
        return self._claim_users.get(claim, 0)

    def mark_preempted(self, victim: Pod) -> None:
        self._follow()
        self.preempted.add(victim.uid)

    def announce(self, old: Pod | None, new: Pod | None) -> None:
        """Tell every engine on the cell of a change that no watch shows: an assumed pod was bound or forgotten."""
        for listener in self.on_unwatched_change:
            listener(old, new)

    def domains(self, key: str) -> Domains:
        numbers = self._numbers.setdefault(key, {})

        def number(node: Node) -> int:
            return numbers.setdefault(node.labels[key], len(numbers) + 1) if key in node.labels else 0

        return Domains(self.cell.per_node(("domain", key), number, np.int64), len(numbers) + 1)

    def _follow(self) -> None:
        if not self._is_following:
            self._is_following = True
            self.cell.follow(self)
