"""What is worked out once for all pods with one spec: which plugins run, and which results are cached."""

from collections.abc import Hashable

from schedulers.engines.kube.framework.cache.node_scores import Weighted
from schedulers.engines.kube.framework.cache.pod_scores import PodScores
from schedulers.engines.kube.framework.calls import ask, call
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.nodes import Nodes
from schedulers.engines.kube.framework.plugin import Filter, Plugin, PreFilter, Reads, Score
from schedulers.engines.kube.framework.profile import Profile
from schedulers.engines.kube.framework.status import SKIP, Status


class Plan:
    """A plugin whose results are cached has its PreFilter and PreScore run here, and not in each cycle."""

    def __init__(self, whole: Profile, cycle: Cycle, nodes: Nodes) -> None:
        profile = self.profile = whole.narrowed_to(cycle.shape)
        self.rejection: tuple[PreFilter, Status] | None = None
        self.filters = list(profile.filters)
        for plugin in filter(is_cached, profile.pre_filters):
            status = ask(plugin, "PreFilter", plugin.pre_filter, cycle)
            if status == SKIP:
                self.filters = [other for other in self.filters if other is not plugin]
            elif status and not self.rejection:
                self.rejection = plugin, status
        self.cached_filters = list(filter(is_cached, self.filters))
        self.cached_scores: Weighted = [
            (scorer, profile.weights[scorer])
            for scorer in filter(is_cached, profile.pre_scores)
            if ask(scorer, "PreScore", scorer.pre_score, cycle, nodes) != SKIP and isinstance(scorer, Score)
        ]
        self.live_pre_filters = [plugin for plugin in profile.pre_filters if not is_cached(plugin)]
        self.live_pre_scores = [plugin for plugin in profile.pre_scores if not is_cached(plugin)]
        self.always_filters = [each for each in self.filters if each not in self.live_pre_filters]
        self.state, self.node_names = dict(cycle.state), dict(cycle.node_names)
        self.binds_at_once = not (
            profile.reserves or profile.permits or profile.pre_binds or profile.binds or profile.post_binds
        )
        self.memo: PodScores | None = None

    def reading(self, reads: Reads) -> tuple[list[Filter], Weighted]:
        filters = [plugin for plugin in self.cached_filters if plugin.reads is reads]
        return filters, [(plugin, weight) for plugin, weight in self.cached_scores if plugin.reads is reads]


def results_key(cycle: Cycle, filters: list[Filter], scores: Weighted) -> Hashable:
    """Pods with equal keys get equal results from these plugins."""
    plugins: list[Plugin] = [*filters, *(plugin for plugin, _ in scores)]
    return len(filters), *((plugin, call(plugin, "PreFilter", _hashable_key, plugin, cycle)) for plugin in plugins)


def is_cached(plugin: Plugin) -> bool:
    return plugin.reads is not Reads.ANYTHING


def _hashable_key(plugin: Plugin, cycle: Cycle) -> Hashable:
    hash(key := plugin.cache_key(cycle.shape))
    return key
