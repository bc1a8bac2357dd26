"""The kube engine's indexes over a cell. All profiles and engines on that cell share them."""

from array import array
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

_JOURNAL_LENGTH = 16384


class Domains(NamedTuple):
    """The values of one node label, numbered from 1. A row without the label has 0."""

    of_row: Column
    size: int  # one more than the highest number


class Index:
    """Follows a cell, and keeps the counts, nominations and history of changes that plugins and caches read."""

    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        self.tallies = Tallies(cell)
        self.nominations = Nominations()
        self.preempted: set[str] = set()  # UIDs of victims, from the decision until they have gone
        self.claim_users: dict[str, int] = {}  # the number of placed pods that use each claim, by its key
        self.on_unwatched_change: list[Callable[[Pod | None, Pod | None], None]] = []
        self.version = 0  # grows whenever a pod is added to a node or removed
        self._journal = array("q")  # the row of each recent change
        self._priorities: dict[int, int] = {}
        self._numbers: dict[str, dict[str, int]] = {}

    def count(self, pod: Pod, row: int, change: int) -> None:
        self.version += 1
        self._journal.append(row)
        if len(self._journal) > _JOURNAL_LENGTH:
            del self._journal[: _JOURNAL_LENGTH // 2]
        shape = pod.shape
        if placed := self._priorities.get(shape.priority, 0) + change:
            self._priorities[shape.priority] = placed
        else:
            del self._priorities[shape.priority]
        self.tallies.count(pod, row, change)
        if "volumes" in shape.spec:
            for key in claims_of(pod):
                self.claim_users[key] = self.claim_users.get(key, 0) + change
                if not self.claim_users[key]:
                    del self.claim_users[key]
        if change < 0:
            self.preempted.discard(pod.uid)

    def rows_changed_since(self, version: int) -> "array[int] | None":
        """Return the rows whose pods have changed since a version, or None if the journal is too short to tell."""
        start = len(self._journal) - (self.version - version)
        return self._journal[start:] if start >= 0 else None

    def has_pods_below(self, priority: int) -> bool:
        return bool(self._priorities) and min(self._priorities) < priority

    def announce(self, old: Pod | None, new: Pod | None) -> None:
        """Tell every engine on the cell of a change that no watch shows: an assumed pod was bound or forgotten."""
        for listener in self.on_unwatched_change:
            listener(old, new)

    def domains(self, key: str) -> Domains:
        numbers = self._numbers.setdefault(key, {})

        def number(node: Node) -> int:
            return numbers.setdefault(node.labels[key], len(numbers) + 1) if key in node.labels else 0

        return Domains(self.cell.per_node(("domain", key), number, np.int64), len(numbers) + 1)
