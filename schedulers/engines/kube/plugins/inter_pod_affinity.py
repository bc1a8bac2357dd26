"""Pod affinity and anti-affinity, both of the incoming pod and of the pods that are already placed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from apiserver.model.core.affinity import PodTerms, pod_terms
from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import PodTerm
from apiserver.model.input.fields import Field
from schedulers.engines.kube.api import (
    MAX_NODE_SCORE,
    SKIP,
    Column,
    Cycle,
    Filter,
    Handle,
    Hints,
    Mask,
    NodeInfo,
    Nodes,
    Score,
    Status,
    events,
    unresolvable,
    unschedulable,
)
from schedulers.engines.kube.state.tallies import Counts, Query, Role

NO_AFFINITY = unresolvable("node(s) didn't match pod affinity rules")
OWN_ANTI_AFFINITY = unschedulable("node(s) didn't match pod anti-affinity rules")
OTHERS_ANTI_AFFINITY = unschedulable("node(s) didn't satisfy existing pods anti-affinity rules")

_NO_TERMS = PodTerms()


class _ByDomain:
    """Pods counted by the value of one node label. Nodes without the label count nothing."""

    def __init__(self, handle: Handle, key: str, by_row: Counts | None = None) -> None:
        self.of_row, size = handle.index.domains(key)
        counts = np.zeros(size) if by_row is None else np.bincount(self.of_row, by_row, size)
        self.counts: Counts = counts.astype(np.float64, copy=False)
        self.counts[0] = 0

    def add(self, row: int, change: int) -> None:
        if domain := self.of_row[row]:
            self.counts[domain] += change

    def at(self, nodes: Nodes) -> Counts:
        found: Counts = self.counts.take(nodes.take(self.of_row))
        return found


class _State(NamedTuple):
    terms: PodTerms
    wanted: list[_ByDomain]  # for each affinity term, the pods that match them all
    avoided: list[_ByDomain]  # for each anti-affinity term, the pods that match it
    repelling: dict[str, _ByDomain]  # by topology key, the pods whose anti-affinity selects this one


class InterPodAffinity(Filter, Score):
    """Filters nodes by required affinity and anti-affinity terms, and scores them by preferred terms."""

    arguments = ("hardPodAffinityWeight", "ignorePreferredTermsOfExistingPods")

    def __init__(self, args: Field, handle: Handle) -> None:
        super().__init__(args, handle)
        self._hard_weight = args["hardPodAffinityWeight"].integer(1, most=100)
        self._ignores_existing = args["ignorePreferredTermsOfExistingPods"].flag()
        self._tallies, self._selects = handle.index.tallies, handle.cell.topology_index.selects

    def pre_filter(self, cycle: Cycle) -> Status | None:
        placed_terms = self._tallies.selecting(cycle.pod)
        if not placed_terms and "affinity" not in cycle.shape.spec:
            return SKIP
        terms = _terms_of(cycle.pod)
        repelling = self._by_key((each.term, rows) for each, rows in placed_terms if each.role is Role.ANTI_AFFINITY)
        if not (terms.affinity or terms.anti_affinity or any(each.counts.any() for each in repelling.values())):
            return SKIP
        wanted = [self._counted(term, terms.affinity) for term in terms.affinity]
        avoided = [self._counted(term, (term,)) for term in terms.anti_affinity]
        cycle.state[self] = _State(terms, wanted, avoided, repelling)
        return None

    def filter_nodes(self, cycle: Cycle, nodes: Nodes) -> Iterator[tuple[Status, Mask]]:
        state: _State = cycle.state[self]
        left = np.ones(len(nodes), bool)
        if state.wanted:
            # A pod that matches its own affinity terms may go anywhere while no other pod matches them.
            is_first = not any(each.counts.any() for each in state.wanted) and self._wants(state.terms, cycle.pod)
            for each in state.wanted:
                left &= (nodes.take(each.of_row) if is_first else each.at(nodes)) > 0
            yield NO_AFFINITY, ~left
        for status, counts in ((OWN_ANTI_AFFINITY, state.avoided), (OTHERS_ANTI_AFFINITY, state.repelling.values())):
            for each in counts:
                refused = left & (each.at(nodes) > 0)
                left = left ^ refused
                yield status, refused

    def count_pod(self, cycle: Cycle, other: Pod, node: NodeInfo, change: int) -> None:
        state: _State = cycle.state[self]
        for each in state.wanted if self._wants(state.terms, other) else ():
            each.add(node.row, change)
        for term, each in zip(state.terms.anti_affinity, state.avoided, strict=True):
            if self._selects(term, other):
                each.add(node.row, change)
        for term in _terms_of(other).anti_affinity:
            if self._selects(term, cycle.pod):
                if term.topology_key not in state.repelling:
                    state.repelling[term.topology_key] = _ByDomain(self.handle, term.topology_key)
                state.repelling[term.topology_key].add(node.row, change)

    def pre_score(self, cycle: Cycle, nodes: Nodes) -> Status | None:
        placed_terms = self._tallies.selecting(cycle.pod)
        if not placed_terms and "affinity" not in cycle.shape.spec:
            return SKIP
        preferred = _terms_of(cycle.pod).preferred
        if self._ignores_existing and not preferred:
            return SKIP
        weighted = [(term, weight * self._tallies.selected_by(Query((term,)))) for term, weight in preferred]
        for (role, term, weight), rows in placed_terms:
            if role is not Role.ANTI_AFFINITY:
                weighted.append((term, (self._hard_weight if role is Role.AFFINITY else weight) * rows))
        cycle.state[self, "weighted"] = self._by_key(weighted)
        return None if weighted else SKIP

    def score_nodes(self, cycle: Cycle, nodes: Nodes) -> Column:
        total = np.zeros(len(nodes))
        for each in cycle.state[self, "weighted"].values():
            total += each.at(nodes)
        return total.astype(np.int64)

    def normalize(self, cycle: Cycle, scores: Column) -> Column:
        above = scores - scores.min()
        scaled: Column = (MAX_NODE_SCORE * (above / max(1, int(above.max())))).astype(np.int64)
        return scaled

    def hints(self) -> Hints:
        pods = dict.fromkeys((events.POD_ADDED, events.POD_CHANGED, events.POD_DELETED), self._pod_helps)
        return {**pods, events.NODE_ADDED: events.always, events.NODE_CHANGED: events.relabelled}

    def _counted(self, term: PodTerm, matching: tuple[PodTerm, ...]) -> _ByDomain:
        return _ByDomain(self.handle, term.topology_key, self._tallies.selected_by(Query(matching)))

    def _by_key(self, counted: Iterable[tuple[PodTerm, Counts]]) -> dict[str, _ByDomain]:
        sums: dict[str, Counts] = {}
        for term, rows in counted:
            key = term.topology_key
            sums[key] = sums[key] + rows if key in sums else rows
        return {key: _ByDomain(self.handle, key, rows) for key, rows in sums.items()}

    def _wants(self, terms: PodTerms, other: Pod | None) -> bool:
        """Return whether the other pod matches all the required affinity terms."""
        return other is not None and bool(terms.affinity) and all(self._selects(t, other) for t in terms.affinity)

    def _clashes(self, pod: Pod, other: Pod | None) -> bool:
        """Return whether either pod's required anti-affinity selects the other."""
        return other is not None and (
            any(self._selects(term, other) for term in _terms_of(pod).anti_affinity)
            or any(self._selects(term, pod) for term in _terms_of(other).anti_affinity)
        )

    def _pod_helps(self, pod: Pod, old: Pod | None, new: Pod | None) -> bool:
        terms = _terms_of(pod)
        if old and new and old.node != new.node:
            return self._wants(terms, new) or self._clashes(pod, old)
        gains_affinity = self._wants(terms, new) and not self._wants(terms, old)
        return gains_affinity or (self._clashes(pod, old) and not self._clashes(pod, new))


def _terms_of(pod: Pod) -> PodTerms:
    return pod_terms(pod.shape, pod.namespace) if "affinity" in pod.shape.spec else _NO_TERMS
