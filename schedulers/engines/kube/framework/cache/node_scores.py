"""What the Nodes alone decide about a pod. Pods that differ only in size share it."""

import numpy as np

from schedulers.engines.kube.framework.calls import call, passing, scores_of
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.nodes import Nodes
from schedulers.engines.kube.framework.plugin import Filter, Score, Weighted

REFUSED = -1


class NodeScores:
    """Given only plugins that read nothing but the Node. It holds until a Node changes."""

    def __init__(self, cycle: Cycle, nodes: Nodes, filters: list[Filter], scores: Weighted) -> None:
        self.eligible = eligible = passing(filters, cycle, nodes)
        self.totals = np.full(len(cycle.cell.rows), REFUSED)
        self.totals[eligible.rows] = 0
        self.relative_scores: Weighted = []  # they depend on which other nodes are feasible, so are not in `totals`
        for plugin, weight in scores if len(eligible) else ():
            if is_relative(plugin) and call(plugin, "Score", _varies, plugin, cycle, eligible):
                self.relative_scores.append((plugin, weight))
            else:
                self.totals[eligible.rows] += weight * scores_of(plugin, cycle, eligible)


def is_relative(plugin: Score) -> bool:
    return type(plugin).normalize is not Score.normalize


def _varies(plugin: Score, cycle: Cycle, nodes: Nodes) -> bool:
    return bool(np.ptp(plugin.score_nodes(cycle, nodes)))
