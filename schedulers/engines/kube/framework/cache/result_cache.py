"""Answers a search for feasible nodes from the results of earlier pods."""

from collections.abc import Hashable

import numpy as np

from apiserver.model.core.shape import Shape
from schedulers.cell import Rows
from schedulers.engines.kube.framework.cache.node_scores import NodeScores
from schedulers.engines.kube.framework.cache.plan import Plan, results_key
from schedulers.engines.kube.framework.cache.pod_scores import PodScores
from schedulers.engines.kube.framework.cache.unschedulable import updated_diagnosis
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.diagnosis import NO_ROWS, Diagnosis
from schedulers.engines.kube.framework.nodes import Nodes
from schedulers.engines.kube.framework.plugin import Filter, Reads
from schedulers.engines.kube.framework.runtime.calls import passing
from schedulers.engines.kube.framework.runtime.profile import Profile
from schedulers.engines.kube.framework.runtime.search import Filtered, NodeSearch, PartialScores
from schedulers.engines.kube.state.index import Index

_MAX_ENTRIES = 4096  # plans, and likewise PodScores. Nothing records their use, which keeps a hit down to one lookup
_MAX_CACHED_ROWS = 4_000_000  # summed over all PodScores, at some 40 bytes a row: 800 kinds of pod on 5,000 nodes
_DROPS_ONE_IN = 16  # of the PodScores, when there are too many
_MOST_ROWS_TO_AMEND = 10  # with more changed nodes, filtering all nodes is quicker than amending a diagnosis


class ResultCache:
    """Gives the results of `Framework.find`, but asks a plugin that declares its `reads` only about changed nodes."""

    def __init__(self, profile: Profile, search: NodeSearch, index: Index) -> None:
        self._profile, self._search, self._index = profile, search, index
        self._scan = search.scan  # the cached results hold for this scan only
        self._batch_size = search.wanted  # how many nodes the uncached filters are given first
        self._plans: dict[Shape, Plan] = {}
        self._node_scores: dict[Hashable, NodeScores] = {}
        self._pod_scores: dict[tuple[Hashable, Hashable], PodScores] = {}

    def find(self, cycle: Cycle) -> Filtered | None:
        """Return what the uncached search would, or None if a cached PreFilter plugin rejects the pod."""
        search = self._search
        if self._scan is not search.scan:
            self._scan, self._batch_size = search.scan, search.wanted
            self._clear()
        plan = self._plans.get(cycle.shape) or self._new_plan(cycle)
        if plan.is_rejected:
            return None
        if plan.state or plan.node_names:
            cycle.state.update(plan.state)
            cycle.node_names.update(plan.node_names)
        profile = plan.profile
        uncached, rejected = search.run_pre_filters(cycle, profile, plan.uncached_pre_filters, plan.cached_filters)
        if rejected:
            return Filtered(profile, NO_ROWS, rejected)
        has_nominees = self._index.nominations.by_node
        if has_nominees and (row := search.nominated_row(cycle)) is not None:
            return Filtered(profile, np.array([row]))
        if cycle.node_names:
            return Filtered(profile, *search.run_filters(cycle))
        scores = plan.pod_scores or self._attach_scores(cycle, plan)
        all_cached = not (uncached or has_nominees)
        # A pod that fitted nowhere will most likely not fit now, so its scores are not worth refreshing first.
        if all_cached and scores.fitted_nowhere and (diagnosis := self._still_unschedulable(cycle, scores)):
            return Filtered(profile, NO_ROWS, diagnosis)
        scores.refresh(cycle)
        scores.fitted_nowhere = False
        rows = scores.feasible(search.start, search.wanted) if all_cached else self._filter(cycle, scores, uncached)
        if rows.size:
            search.advance_past(rows)
            return Filtered(profile, rows, None, plan.partial)
        if uncached == [search.offered_room] and not has_nominees and (rows := scores.feasible(0, 1)).size:
            return Filtered(profile, NO_ROWS, search.not_offered(rows))
        if all_cached and scores.last_diagnosis and (diagnosis := self._still_unschedulable(cycle, scores)):
            return Filtered(profile, NO_ROWS, diagnosis)
        rows, diagnosis = search.run_filters(cycle)
        if all_cached and not rows.size:
            scores.fitted_nowhere, scores.last_diagnosis = True, (cycle.cell.moves(), diagnosis)
        return Filtered(profile, rows, diagnosis)

    def _new_plan(self, cycle: Cycle) -> Plan:
        if len(self._plans) >= _MAX_ENTRIES:
            self._plans.clear()
        plan = self._plans[cycle.shape] = Plan(self._profile, cycle, self._scan.nodes)
        return plan

    def _attach_scores(self, cycle: Cycle, plan: Plan) -> PodScores:
        """Give the plan its PodScores, which it shares with all plans whose plugins have the same cache keys."""
        of_node, of_pods = plan.plugins_reading(Reads.NODE), plan.plugins_reading(Reads.NODE_AND_PODS)
        key = node_key, pods_key = results_key(cycle, *of_node), results_key(cycle, *of_pods)
        if key not in self._pod_scores:
            if (entries := len(self._pod_scores)) >= _MAX_ENTRIES or entries * len(cycle.cell.rows) > _MAX_CACHED_ROWS:
                self._make_room()
            if node_key not in self._node_scores:
                self._node_scores[node_key] = NodeScores(cycle, self._scan.nodes, *of_node)
            shared_as = cycle.cell.score_key((cycle.shape.scheduler, pods_key))
            self._pod_scores[key] = PodScores(cycle, self._scan, self._node_scores[node_key], *of_pods, shared_as)
        scores = plan.pod_scores = self._pod_scores[key]
        plan.partial = PartialScores(scores.totals, scores.relative_scores, plan.uncached_pre_scores)
        return scores

    def _make_room(self) -> None:
        """Drop some PodScores, of all ages. Dropping all or the oldest would leave none for pods that take turns."""
        dropped = {self._pod_scores.pop(key) for key in list(self._pod_scores)[::_DROPS_ONE_IN]}
        for plan in self._plans.values():
            if plan.pod_scores in dropped:
                plan.pod_scores = plan.partial = None
        used = {node_key for node_key, _ in self._pod_scores}
        self._node_scores = {key: scores for key, scores in self._node_scores.items() if key in used}

    def _clear(self) -> None:
        self._plans.clear()
        self._node_scores.clear()
        self._pod_scores.clear()

    def _still_unschedulable(self, cycle: Cycle, scores: PodScores) -> Diagnosis | None:
        """Return the last diagnosis that no node fits, brought up to date, or None if a node may fit now."""
        assert scores.last_diagnosis
        moves, diagnosis = scores.last_diagnosis
        current: Diagnosis | None = diagnosis
        if moves != (now := cycle.cell.moves()):
            changed = cycle.cell.rows_changed_since(moves)
            if changed is not None and len(own := self._scan.own(changed)) <= _MOST_ROWS_TO_AMEND:
                current = updated_diagnosis(diagnosis, cycle, own)
            else:
                rows, diagnosis = self._search.run_filters(cycle)
                current = None if rows.size else diagnosis
        if current:
            scores.fitted_nowhere, scores.last_diagnosis = True, (now, current)
        return current

    def _filter(self, cycle: Cycle, scores: PodScores, uncached: list[Filter]) -> Rows:
        """Run the uncached filters on growing batches of the nodes that pass the cached ones, until enough pass."""
        search, wanted = self._search, self._search.wanted
        candidates = scores.feasible(search.start, self._scan.size)
        found, tried, size = NO_ROWS, 0, self._batch_size
        while found.size < wanted and tried < candidates.size:
            nodes = passing(uncached, cycle, Nodes(cycle.cell, candidates[tried : tried + size]))
            rows = search.filter_with_nominees(cycle, nodes.rows)[0]
            found = np.concatenate((found, rows)) if found.size else rows
            tried, size = tried + size, size * 3
        # The next search starts with as many nodes as this search needed, and a few more.
        self._batch_size = min(tried, candidates.size) * wanted * 9 // (8 * found.size or 1) + wanted // 8 + 1
        return found[:wanted]
