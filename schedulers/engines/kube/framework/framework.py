"""One profile's filters and scores over a cell. It changes nothing but its own caches."""

from collections.abc import Hashable

import numpy as np
from msgspec import Struct

from apiserver.model.core.shape import Shape
from apiserver.model.input.fields import Field
from schedulers.cell import Column, Rows
from schedulers.engines.kube.framework.cache.node_scores import NodeScores, Weighted
from schedulers.engines.kube.framework.cache.plan import Plan, results_key
from schedulers.engines.kube.framework.cache.pod_scores import PodScores
from schedulers.engines.kube.framework.cache.unschedulable import brought_up_to_date
from schedulers.engines.kube.framework.calls import passing, scores_of, sieve_of
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.diagnosis import NO_ROWS, Diagnosis, Refusal
from schedulers.engines.kube.framework.handle import Handle
from schedulers.engines.kube.framework.nodes import Nodes
from schedulers.engines.kube.framework.offered_room import NOT_OFFERED, OfferedRoom
from schedulers.engines.kube.framework.plugin import Filter, Plugin, PreFilter, Reads, Score
from schedulers.engines.kube.framework.profile import Profile, ProfileSettings
from schedulers.engines.kube.framework.scan import Scan, nodes_to_find
from schedulers.engines.kube.framework.status import SKIP, Code, Status, checked, plugin_error, unresolvable
from schedulers.engines.kube.framework.trial import verdict_on
from schedulers.extensions import FAILURES
from schedulers.view import View

_MAX_PLANS = 4096
_MOST_ROWS_TO_AMEND = 10  # in a refusal. Past this, it is quicker to sift all nodes
_MAX_MEMO_ROWS = 2_000_000  # over all memos, at some 40 bytes a row


class Filtered(Struct, gc=False):
    plan: Plan
    rows: Rows  # feasible
    diagnosis: Diagnosis | None = None  # given if no row is feasible, or if every node was looked at
    memo: PodScores | None = None  # given if it is current for `rows`


class Framework:
    def __init__(self, settings: ProfileSettings, handle: Handle) -> None:
        self.profile, self.handle, self._index = Profile.of(settings, handle), handle, handle.index
        self.offered_room = OfferedRoom(Field(None, ""), handle)
        self._plans: dict[Shape, Plan] = {}
        self._grounds: dict[Hashable, NodeScores] = {}
        self._memos: dict[Hashable, PodScores] = {}
        self._refusers: dict[tuple[str, ...], tuple[Plugin, ...]] = {}
        self._start = 0
        self._rescan(View(handle.cell, 0.0))

    def find(self, cycle: Cycle) -> Filtered:
        """Enough feasible nodes to choose from, from where the last search stopped."""
        plan, live, rejected = self._pre_filter(cycle)
        if rejected:
            return Filtered(plan, NO_ROWS, rejected)
        if self._index.nominations.by_node and (row := self._nominated_row(cycle)) is not None:
            return Filtered(plan, np.array([row]))
        if cycle.node_names:
            return Filtered(plan, *self._sift(cycle))
        memo = plan.memo or self._memo_for(cycle, plan)
        is_plain = not (live or self._index.nominations.by_node)
        # What fitted nowhere will most likely not fit now, so its scores are not worth refreshing first.
        if is_plain and memo.is_full and (diagnosis := self._still_refused(cycle, memo)):
            return Filtered(plan, NO_ROWS, diagnosis)
        memo.refresh(cycle)
        memo.is_full = False
        rows = memo.feasible(self._start, self._wanted) if is_plain else self._search(cycle, memo, live)
        if not len(rows):
            if live == [self.offered_room] and not self._index.nominations.by_node and len(rows := memo.feasible(0, 1)):
                return Filtered(plan, NO_ROWS, Diagnosis(self._scan.size, [Refusal(live[0].name, NOT_OFFERED, rows)]))
            if is_plain and memo.refused and (diagnosis := self._still_refused(cycle, memo)):
                return Filtered(plan, NO_ROWS, diagnosis)
            rows, diagnosis = self._sift(cycle)
            if is_plain and not len(rows):
                memo.is_full, memo.refused = True, (self._index.version, diagnosis)
            return Filtered(plan, rows, diagnosis)
        if len(rows) == self._wanted:
            self._start = (self._scan.position.item(rows.item(-1)) + 1) % self._scan.size
        return Filtered(plan, rows, None, memo)

    def examine(self, cycle: Cycle) -> Filtered:
        """Every node, each with its verdict, and nothing from the memos."""
        plan, _, rejected = self._pre_filter(cycle)
        return Filtered(plan, NO_ROWS, rejected) if rejected else Filtered(plan, *self._sift(cycle))

    def diagnose(self, cycle: Cycle) -> Diagnosis:
        """After `find`, for the nodes that it did not return."""
        return self._sift(cycle)[1]

    def totals(self, cycle: Cycle, found: Filtered) -> Column:
        nodes, plan, memo = Nodes(cycle.cell, found.rows), found.plan, found.memo
        if memo:
            totals, rest = memo.totals.take(found.rows), memo.relative_scores
        else:
            totals, rest = np.zeros(len(nodes), np.int64), plan.cached_scores
        for plugin, weight in rest + self._pre_score(cycle, plan, nodes):
            totals += weight * scores_of(plugin, cycle, nodes)
        return totals

    def scores(self, cycle: Cycle, found: Filtered) -> dict[str, Column]:
        """Each plugin's, weighted."""
        nodes = Nodes(cycle.cell, found.rows)
        weights = dict(found.plan.cached_scores + self._pre_score(cycle, found.plan, nodes))
        in_order = (plugin for plugin in self.profile.weights if plugin in weights)
        return {plugin.name: weights[plugin] * scores_of(plugin, cycle, nodes) for plugin in in_order}

    def plugins_in(self, diagnosis: Diagnosis) -> tuple[Plugin, ...]:
        """None at all if an extender is among them: what would change its mind is not known."""
        names = tuple(diagnosis.plugins)
        if names not in self._refusers:
            found = [(self.profile.plugins | {self.offered_room.name: self.offered_room}).get(name) for name in names]
            self._refusers[names] = () if None in found else tuple(filter(None, found))
        return self._refusers[names]

    def _rescan(self, view: View) -> None:
        self._scan = Scan(view, self._index)
        self._forget()
        has_scores = self.profile.weights or any(extender.has_a_say for extender in self.handle.extenders)
        chooses = has_scores or self.profile.percentage == 100
        self._wanted = nodes_to_find(self._scan.size, self.profile.percentage) if chooses else 1
        self._stretch = self._wanted

    def _pre_filter(self, cycle: Cycle) -> tuple[Plan, list[Filter], Diagnosis | None]:
        """The plan, the filters that are on and not cached, and perhaps a rejection."""
        view, scan = cycle.view, self._scan
        if scan.layout != cycle.cell.layout or scan.allowed is not view.allowed:
            self._rescan(view)
        plan = self._plans.get(cycle.shape) or self._plan_for(cycle)
        if plan.state or plan.node_names:
            cycle.state.update(plan.state)
            cycle.node_names.update(plan.node_names)
        cycle.filters, rejection = plan.always_filters, plan.rejection
        left_on: list[PreFilter] = []
        for plugin in plan.live_pre_filters:
            if rejection and rejection[1].code is Code.UNRESOLVABLE:
                break
            try:
                if (status := plugin.pre_filter(cycle)) is SKIP or checked(status) == SKIP:
                    continue
            except FAILURES as error:
                raise plugin_error(plugin, "PreFilter", error) from error
            left_on.append(plugin)
            rejection = (plugin, status) if status else rejection
        live: list[Filter] = []
        if left_on:
            live = [each for each in plan.filters if each in left_on]
            cycle.filters = [each for each in plan.filters if each in left_on or each in plan.always_filters]
        if view.withheld:
            live, cycle.filters = [*live, self.offered_room], [*cycle.filters, self.offered_room]
        if not self._scan.size:
            return plan, live, Diagnosis(0)
        return plan, live, self._rejected(*rejection) if rejection else None

    def _rejected(self, plugin: PreFilter, status: Status) -> Diagnosis:
        return Diagnosis(self._scan.size, [Refusal(plugin.name, status, self._scan.nodes.rows)], at_pre_filter=True)

    def _plan_for(self, cycle: Cycle) -> Plan:
        if len(self._plans) >= _MAX_PLANS:
            self._plans.clear()
        plan = self._plans[cycle.shape] = Plan(self.profile, cycle, self._scan.nodes)
        return plan

    def _memo_for(self, cycle: Cycle, plan: Plan) -> PodScores:
        of_node, of_pods = plan.reading(Reads.NODE), plan.reading(Reads.NODE_AND_PODS)
        key = (ground_key := results_key(cycle, *of_node)), results_key(cycle, *of_pods)
        if key not in self._memos:
            if len(self._memos) * len(cycle.cell.rows) > _MAX_MEMO_ROWS or len(self._memos) >= _MAX_PLANS:
                self._forget()
            if ground_key not in self._grounds:
                self._grounds[ground_key] = NodeScores(cycle, self._scan.nodes, *of_node)
            self._memos[key] = PodScores(cycle, self._scan, self._index, self._grounds[ground_key], *of_pods)
        plan.memo = self._memos[key]
        return plan.memo

    def _forget(self) -> None:
        self._plans.clear()
        self._grounds.clear()
        self._memos.clear()

    def _still_refused(self, cycle: Cycle, memo: PodScores) -> Diagnosis | None:
        """The memo's latest refusal, as it stands now. None if a node may fit."""
        assert memo.refused
        version, diagnosis = memo.refused
        current: Diagnosis | None = diagnosis
        if version != self._index.version:
            changed = self._index.rows_changed_since(version)
            if changed is not None and len(own := self._scan.own(changed)) <= _MOST_ROWS_TO_AMEND:
                current = brought_up_to_date(diagnosis, cycle, own)
            else:
                rows, diagnosis = self._sift(cycle)
                current = None if len(rows) else diagnosis
        if current:
            memo.is_full, memo.refused = True, (self._index.version, current)
        return current

    def _nominated_row(self, cycle: Cycle) -> int | None:
        nominations = self._index.nominations
        node = cycle.cell.by_name.get(nominations.node_of.get(cycle.pod.uid, ""))
        if node is None or not cycle.view.nodes()[node.row]:
            return None
        return None if verdict_on(cycle, node, nominations.ahead_of(cycle.pod, node.name)) else node.row

    def _search(self, cycle: Cycle, memo: PodScores, live: list[Filter]) -> Rows:
        """The uncached filters look at a growing stretch of the rest, until there are enough."""
        candidates = memo.feasible(self._start, self._scan.size)
        found, looked_at, stretch = NO_ROWS, 0, self._stretch
        while len(found) < self._wanted and looked_at < len(candidates):
            nodes = passing(live, cycle, Nodes(cycle.cell, candidates[looked_at : looked_at + stretch]))
            rows = self._beside_nominees(cycle, nodes.rows)[0]
            found = np.concatenate((found, rows)) if len(found) else rows
            looked_at, stretch = looked_at + stretch, stretch * 3
        # Next time, as many as would have been needed now, and a few more.
        self._stretch = (
            min(looked_at, len(candidates)) * self._wanted * 9 // (8 * len(found) or 1) + self._wanted // 8 + 1
        )
        return found[: self._wanted]

    def _sift(self, cycle: Cycle) -> tuple[Rows, Diagnosis]:
        """The plain way: each filter in turn, over the nodes that are left."""
        nodes, refusals = self._scan.nodes, []
        if cycle.node_names:
            named = np.zeros(len(cycle.cell.rows), bool)
            first, *others = cycle.node_names.values()
            for name in first:
                if name in cycle.cell.by_name and all(name in other for other in others):
                    named[cycle.cell.by_name[name].row] = True
            plugins, named = sorted(cycle.node_names), nodes.take(named)
            status = unresolvable(f"node(s) didn't satisfy plugin(s) [{' '.join(plugins)}]")
            if not named.all():
                refusals.append(Refusal(plugins[0], status, nodes.rows[~named]))
            nodes = nodes.only(named)
        sieves = []
        for plugin in cycle.filters:
            if len(nodes.rows) and (sieve := sieve_of(plugin, cycle, nodes)):
                sieves.append(sieve)
                nodes = nodes.only(~sieve.refused)
        rows, crowded_out = self._beside_nominees(cycle, nodes.rows)
        return rows, Diagnosis(self._scan.size, refusals + crowded_out, sieves=sieves)

    def _beside_nominees(self, cycle: Cycle, rows: Rows) -> tuple[Rows, list[Refusal]]:
        """Those of `rows` that still fit once the pods that are nominated to them have come."""
        nominations = self._index.nominations
        if not (nominations.by_node and len(rows)):
            return rows, []
        refusals: list[Refusal] = []
        kept = np.zeros(len(cycle.cell.rows), bool)
        kept[rows] = True
        for name in nominations.by_node:
            node = cycle.cell.by_name.get(name)
            nominees = nominations.ahead_of(cycle.pod, name) if node and kept[node.row] else None
            if node and nominees and (verdict := verdict_on(cycle, node, nominees)):
                kept[node.row] = False
                refusals.append(Refusal(verdict[0].name, verdict[1], np.array([node.row])))
        return rows[kept[rows]], refusals

    def _pre_score(self, cycle: Cycle, plan: Plan, nodes: Nodes) -> Weighted:
        left_on: Weighted = []
        for plugin in plan.live_pre_scores:
            try:
                if (status := plugin.pre_score(cycle, nodes)) is SKIP or checked(status) == SKIP:
                    continue
            except FAILURES as error:
                raise plugin_error(plugin, "PreScore", error) from error
            if isinstance(plugin, Score):
                left_on.append((plugin, plan.profile.weights[plugin]))
        return left_on
