"""Finds and scores the nodes that fit a pod, with one profile's plugins. It changes nothing in the cell."""

import numpy as np

from apiserver.model import fast_paths
from apiserver.model.core.gpus.values import Shares
from schedulers.columns import Column
from schedulers.engines.kube.framework.cache.result_cache import ResultCache
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.diagnosis import NO_ROWS, Diagnosis
from schedulers.engines.kube.framework.handle import Handle
from schedulers.engines.kube.framework.nodes import Nodes
from schedulers.engines.kube.framework.plugin import Filter, Plugin, PreScore, Reads, Score, Transformer, Weighted
from schedulers.engines.kube.framework.runtime.calls import call, scores_of
from schedulers.engines.kube.framework.runtime.profile import Profile, ProfileSettings
from schedulers.engines.kube.framework.runtime.search import Filtered, NodeSearch
from schedulers.engines.kube.framework.status import SKIP, AttemptError, checked, plugin_error
from schedulers.extensions import FAILURES


class Framework:
    """One profile's plugins over a cell. `find` is upstream's findNodesThatFitPod, and `totals` its prioritizeNodes."""

    def __init__(self, settings: ProfileSettings, handle: Handle) -> None:
        self.profile, self.handle = Profile.of(settings, handle), handle
        self._search = NodeSearch(self.profile, handle)
        self.offered_room = self._search.offered_room
        self.transformers = [each for each in self.profile.plugins.values() if isinstance(each, Transformer)]
        # The cache marks a refused node by a negative total, which a negative weight could give a feasible one.
        caches = fast_paths.are_on() and min(self.profile.weights.values(), default=0) >= 0
        self._cache = ResultCache(self.profile, self._search, handle.index) if caches else None
        self._gpu_choosers = [each for each in self.profile.weights if type(each).choose_gpus is not Score.choose_gpus]
        self._plugins_by_names: dict[tuple[str, ...], tuple[Plugin, ...]] = {}

    def find(self, cycle: Cycle) -> Filtered:
        """Return enough feasible nodes to choose from, starting where the last search stopped."""
        search = self._search
        search.follow(cycle.view)
        if self._cache and (found := self._cache.find(cycle)):
            return found
        profile = self.profile.narrowed_to(cycle.shape)
        filters, rejected = search.run_pre_filters(cycle, profile, profile.pre_filters)
        if rejected:
            return Filtered(profile, NO_ROWS, rejected)
        if (row := search.nominated_row(cycle)) is not None:
            return Filtered(profile, np.array([row]))
        rows, diagnosis = search.run_filters(cycle)
        if cycle.node_names:
            return Filtered(profile, rows, diagnosis)
        if not rows.size:
            return Filtered(profile, rows, self._lacks_only_an_offer(filters, diagnosis) or diagnosis)
        rows = search.first_of(rows, search.start, search.wanted)
        search.advance_past(rows)
        return Filtered(profile, rows)

    def totals(self, cycle: Cycle, found: Filtered) -> Column:
        """Return the sum of the weighted scores of each node that `find` returned."""
        nodes = Nodes(cycle.cell, found.rows)
        if partial := found.partial:
            totals = partial.totals.take(found.rows)
            plugins = partial.relative + self._run_pre_scores(cycle, partial.pre_scores, nodes)
        else:
            totals = np.zeros(len(nodes), np.int64)
            plugins = self._run_pre_scores(cycle, found.profile.pre_scores, nodes)
        for plugin, weight in plugins:
            totals += weight * scores_of(plugin, cycle, nodes)
        return totals

    def scores(self, cycle: Cycle, found: Filtered) -> dict[str, Column]:
        """Return the weighted scores of the feasible nodes, by the name of the plugin."""
        nodes = Nodes(cycle.cell, found.rows)
        weights = dict(self._run_pre_scores(cycle, found.profile.pre_scores, nodes))
        in_order = (plugin for plugin in self.profile.weights if plugin in weights)
        return {plugin.name: weights[plugin] * scores_of(plugin, cycle, nodes) for plugin in in_order}

    def shares_for(self, cycle: Cycle, row: int) -> Shares | None:
        """Return the shares of the GPUs that a Score plugin chooses on the pod's node, or None if none chooses."""
        request, view, node = cycle.shape.gpu, cycle.view, cycle.cell.rows[row]
        if not (request and node.node and node.node.gpus):
            return None
        for plugin in self._gpu_choosers:
            if not call(plugin, "Score", plugin.concerns, cycle.shape):
                continue
            if (devices := call(plugin, "Score", plugin.choose_gpus, cycle, node, view.free_gpus_on(row))) is not None:
                if shares := view.shares_on(row, request, chosen := [int(device) for device in devices]):
                    return shares
                raise AttemptError(f'plugin "{plugin.name}" chose the GPUs {chosen} of {node.name}, which do not fit')
        return None

    def examine(self, cycle: Cycle) -> Filtered:
        """Return every feasible node and a diagnosis of all the others, without using the cache."""
        search, profile = self._search, self.profile.narrowed_to(cycle.shape)
        search.follow(cycle.view)
        _, rejected = search.run_pre_filters(cycle, profile, profile.pre_filters)
        return Filtered(profile, NO_ROWS, rejected) if rejected else Filtered(profile, *search.run_filters(cycle))

    def diagnose(self, cycle: Cycle) -> Diagnosis:
        """Return why each infeasible node fails. The cycle must have been through `find`."""
        return self._search.run_filters(cycle)[1]

    def plugins_in(self, diagnosis: Diagnosis) -> tuple[Plugin, ...]:
        """Return the plugins that refused a node, or none if an extender did too: an extender has no queueing hints."""
        names = tuple(diagnosis.plugins)
        if names not in self._plugins_by_names:
            found = [(self.profile.plugins | {self.offered_room.name: self.offered_room}).get(name) for name in names]
            self._plugins_by_names[names] = () if None in found else tuple(filter(None, found))
        return self._plugins_by_names[names]

    def _lacks_only_an_offer(self, filters: list[Filter], diagnosis: Diagnosis) -> Diagnosis | None:
        """Return a diagnosis of just the first node that would fit the pod if the node's room were offered.

        The full diagnosis stands if a nomination, or a filter that looks beyond a node and its pods, has a part.
        """
        if self.offered_room.name not in diagnosis.plugins or self.handle.index.nominations.by_node:
            return None
        if any(plugin.reads is Reads.ANYTHING for plugin in filters if plugin is not self.offered_room):
            return None
        return self._search.not_offered(self._search.first_of(diagnosis.refusals[-1].rows, 0, 1))

    def _run_pre_scores(self, cycle: Cycle, plugins: list[PreScore], nodes: Nodes) -> Weighted:
        """Run PreScore, and return the Score plugins that stay on, with their weights."""
        left_on: Weighted = []
        for plugin in plugins:
            try:
                if (status := plugin.pre_score(cycle, nodes)) is SKIP or checked(status) == SKIP:
                    continue
            except FAILURES as error:
                raise plugin_error(plugin, "PreScore", error) from error
            if isinstance(plugin, Score):
                left_on.append((plugin, self.profile.weights[plugin]))
        return left_on
