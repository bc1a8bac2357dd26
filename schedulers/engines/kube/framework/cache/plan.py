"""What is computed once for all pods with the same spec: which plugins run, and whose results are cached."""

from collections.abc import Hashable

from schedulers.engines.kube.framework.cache.pod_scores import PodScores
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.nodes import Nodes
from schedulers.engines.kube.framework.plugin import Filter, Plugin, Reads, Score, Weighted
from schedulers.engines.kube.framework.runtime.calls import ask, call
from schedulers.engines.kube.framework.runtime.profile import Profile
from schedulers.engines.kube.framework.runtime.search import PartialScores
from schedulers.engines.kube.framework.status import SKIP


class Plan:
    """The plugins for pods of one spec. A cached plugin's PreFilter and PreScore run here, and not in each cycle."""

    def __init__(self, whole: Profile, cycle: Cycle, nodes: Nodes) -> None:
        of_this_pod = set(cycle.state)  # what a Transformer has left there
        profile = self.profile = whole.narrowed_to(cycle.shape)
        statuses = {
            plugin: ask(plugin, "PreFilter", plugin.pre_filter, cycle)
            for plugin in filter(is_cached, profile.pre_filters)
        }
        self.is_rejected = not {None, SKIP}.issuperset(statuses.values())
        self.cached_filters = [each for each in profile.filters if each in statuses and statuses[each] != SKIP]
        self.cached_scores: Weighted = [
            (scorer, profile.weights[scorer])
            for scorer in filter(is_cached, profile.pre_scores)
            if ask(scorer, "PreScore", scorer.pre_score, cycle, nodes) != SKIP and isinstance(scorer, Score)
        ]
        self.uncached_pre_filters = [plugin for plugin in profile.pre_filters if not is_cached(plugin)]
        self.uncached_pre_scores = [plugin for plugin in profile.pre_scores if not is_cached(plugin)]
        # What those calls left in the cycle:
        self.state = {key: value for key, value in cycle.state.items() if key not in of_this_pod}
        self.node_names = dict(cycle.node_names)
        self.pod_scores: PodScores | None = None  # the first search sets `pod_scores` and `partial`
        self.partial: PartialScores | None = None

    def plugins_reading(self, reads: Reads) -> tuple[list[Filter], Weighted]:
        """Return the cached filters and scores that declare this dependency."""
        filters = [plugin for plugin in self.cached_filters if plugin.reads is reads]
        return filters, [(plugin, weight) for plugin, weight in self.cached_scores if plugin.reads is reads]


def results_key(cycle: Cycle, filters: list[Filter], scores: Weighted) -> Hashable:
    """Return a key that is equal for pods that get equal results from these plugins."""
    plugins: list[Plugin] = [*filters, *(plugin for plugin, _ in scores)]
    return len(filters), *((plugin.name, call(plugin, "PreFilter", _hashable_key, plugin, cycle)) for plugin in plugins)


def is_cached(plugin: Plugin) -> bool:
    return plugin.reads is not Reads.ANYTHING


def _hashable_key(plugin: Plugin, cycle: Cycle) -> Hashable:
    hash(key := plugin.cache_key(cycle.shape))
    return key
