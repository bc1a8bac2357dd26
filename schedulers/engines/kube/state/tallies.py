"""Running counts of matching pods on each node, for the rules that involve several pods: affinity and spread."""

from collections import deque
from collections.abc import Hashable, Iterable
from enum import Enum
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from apiserver.model.core.affinity import pod_terms
from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import PodTerm
from apiserver.model.values.selectors import Selector
from schedulers.cell import Cell

Counts = NDArray[np.float64]  # whole numbers, as floats because np.bincount weighs by floats
_Anchor = tuple[str, str] | None  # a label that a selector requires, or None if it requires none
K = TypeVar("K", bound=Hashable)

_MAX_QUERIES = 4096
_MAX_COLUMNS = 256


class Role(Enum):
    """The kind of rule to which a pod affinity term belongs."""

    AFFINITY = "affinity"
    ANTI_AFFINITY = "anti-affinity"
    PREFERRED = "preferred"


class PlacedTerm(NamedTuple):
    """An affinity term that occurs in the specs of placed pods."""

    role: Role
    term: PodTerm
    weight: int = 1


class Query(NamedTuple):
    """Selects the pods that match all the terms."""

    terms: tuple[PodTerm, ...]
    counts_terminating: bool = True


class Tally:
    """The number of pods of one set on each node."""

    __slots__ = ("by_row", "column")

    def __init__(self) -> None:
        self.by_row: dict[int, int] = {}
        self.column: Counts | None = None  # `by_row` as an array, kept only for recently used tallies

    def add(self, row: int, change: int) -> None:
        if total := self.by_row.get(row, 0) + change:
            self.by_row[row] = total
        else:
            del self.by_row[row]
        if self.column is not None and row < len(self.column):
            self.column[row] = total


class _LabelIndex(Generic[K]):
    """Tallies indexed by a label that their pods must have, so a pod is tested only against those it may match."""

    def __init__(self) -> None:
        self.tallies: dict[K, Tally] = {}
        self._by_anchor: dict[_Anchor, dict[K, Tally]] = {}

    def open(self, key: K, selector: Selector) -> Tally:
        tally = self.tallies[key] = Tally()
        for anchor in _anchors(selector):
            self._by_anchor.setdefault(anchor, {})[key] = tally
        return tally

    def close(self, key: K, selector: Selector) -> None:
        del self.tallies[key]
        for anchor in _anchors(selector):
            del self._by_anchor[anchor][key]
            if not self._by_anchor[anchor]:
                del self._by_anchor[anchor]

    def candidates_for(self, pod: Pod) -> list[tuple[K, Tally]]:
        by_anchor = self._by_anchor
        return [
            item for anchor in (None, *pod.labels.items()) if anchor in by_anchor for item in by_anchor[anchor].items()
        ]


class Tallies:
    """Keeps a tally for each recent query, and for each affinity term of the placed pods.

    It follows the cell from the first query, or from the first pod with affinity.
    """

    def __init__(self, cell: Cell) -> None:
        self._cell, self._is_following = cell, False
        self._selected: _LabelIndex[Query] = _LabelIndex()
        self._placed_terms: _LabelIndex[PlacedTerm] = _LabelIndex()
        self._labelled: dict[str, dict[str, dict[str, None]]] = {}  # UIDs by label key and value, for queried keys
        self._with_columns: deque[Tally] = deque()
        self._relabellings = cell.topology_index.relabellings

    def count(self, pod: Pod, row: int, change: int) -> None:
        if self._labelled:
            self._index_labels(pod, change)
        if self._selected.tallies:
            self._drop_outdated()
            for query, tally in self._selected.candidates_for(pod):
                if self.matches(query, pod):
                    tally.add(row, change)
        if "affinity" in pod.shape.spec:
            for placed in _terms_of(pod):
                tally = self._placed_terms.tallies.get(placed) or self._placed_terms.open(placed, placed.term.selector)
                tally.add(row, change)
                if not tally.by_row:
                    self._placed_terms.close(placed, placed.term.selector)

    def matches(self, query: Query, pod: Pod) -> bool:
        selects = self._cell.topology_index.selects
        return (query.counts_terminating or not pod.terminating) and all(selects(term, pod) for term in query.terms)

    def selected_by(self, query: Query) -> Counts:
        """Return the number of matching pods on each row. The array is shared, and must not be changed."""
        self._drop_outdated()
        tally = self._selected.tallies.get(query)
        if tally is None:
            self._follow()
            if len(self._selected.tallies) >= _MAX_QUERIES:
                oldest = next(iter(self._selected.tallies))
                self._selected.close(oldest, oldest.terms[0].selector)
            tally = self._selected.open(query, query.terms[0].selector)
            for pod in self._candidate_pods(query.terms[0].selector):
                if self.matches(query, pod):
                    tally.add(self._cell.by_name[pod.node].row, 1)
        return self._column(tally)

    def selecting(self, pod: Pod) -> list[tuple[PlacedTerm, Counts]]:
        """Return the placed pods' terms that select this pod, each with the number of its pods on each row."""
        if self._cell.has_affinity_pods:
            self._follow()
        if not self._placed_terms.tallies:
            return []
        selects = self._cell.topology_index.selects
        return [
            (each, self._column(tally))
            for each, tally in self._placed_terms.candidates_for(pod)
            if selects(each.term, pod)
        ]

    def _follow(self) -> None:
        if not self._is_following:
            self._is_following = True
            self._cell.follow(self)

    def _drop_outdated(self) -> None:
        """Drop the queries' tallies if a namespace's labels have changed, as terms can select by those labels."""
        if self._relabellings != self._cell.topology_index.relabellings:
            self._relabellings = self._cell.topology_index.relabellings
            self._selected = _LabelIndex()

    def _column(self, tally: Tally) -> Counts:
        if tally.column is None:
            self._with_columns.append(tally)
            if len(self._with_columns) > _MAX_COLUMNS:
                self._with_columns.popleft().column = None
        if tally.column is None or len(tally.column) != len(self._cell.rows):
            tally.column = np.zeros(len(self._cell.rows))
            tally.column[list(tally.by_row)] = list(tally.by_row.values())
        return tally.column

    def _candidate_pods(self, selector: Selector) -> Iterable[Pod]:
        pods = self._cell.pods
        for anchor in _anchors(selector):
            if anchor is None:
                yield from pods.values()
                continue
            key, value = anchor
            if key not in self._labelled:
                by_value = self._labelled[key] = {}
                for pod in pods.values():
                    if key in pod.labels:
                        by_value.setdefault(pod.labels[key], {})[pod.uid] = None
            yield from (pods[uid] for uid in self._labelled[key].get(value, ()))

    def _index_labels(self, pod: Pod, change: int) -> None:
        for key, value in pod.labels.items():
            if (by_value := self._labelled.get(key)) is None:
                continue
            if change > 0:
                by_value.setdefault(value, {})[pod.uid] = None
            elif len(by_value[value]) > 1:
                del by_value[value][pod.uid]
            else:
                del by_value[value]


def _terms_of(pod: Pod) -> list[PlacedTerm]:
    terms = pod_terms(pod.shape, pod.namespace)
    return [
        *(PlacedTerm(Role.AFFINITY, term) for term in terms.affinity),
        *(PlacedTerm(Role.ANTI_AFFINITY, term) for term in terms.anti_affinity),
        *(PlacedTerm(Role.PREFERRED, term, weight) for term, weight in terms.preferred),
    ]


def _anchors(selector: Selector) -> list[_Anchor]:
    for key, operator, values in selector:
        if operator == "In":
            return [(key, value) for value in dict.fromkeys(values)]
    return [None]
