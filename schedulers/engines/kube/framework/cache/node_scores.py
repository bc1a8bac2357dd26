"""Filter and score results that depend only on the Node objects. Pods that differ only in size share them."""

import numpy as np

from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.nodes import Nodes
from schedulers.engines.kube.framework.plugin import Filter, Score, Weighted
from schedulers.engines.kube.framework.runtime.calls import call, passing, scores_of

REFUSED = -1  # stands in `totals` for a node that a filter refuses


class NodeScores:
    """The results of the plugins that read nothing but the Node. They stay valid until a Node changes."""

    def __init__(self, cycle: Cycle, nodes: Nodes, filters: list[Filter], scores: Weighted) -> None:
        self.eligible = eligible = passing(filters, cycle, nodes)
        self.totals = np.full(len(cycle.cell.rows), REFUSED)
        self.totals[eligible.rows] = 0
        # These scores depend on which other nodes are feasible, so `totals` leaves them out.
        self.relative_scores: Weighted = []
        for plugin, weight in scores if len(eligible) else ():
            if is_relative(plugin) and call(plugin, "Score", _varies, plugin, cycle, eligible):
                self.relative_scores.append((plugin, weight))
            else:
                self.totals[eligible.rows] += weight * scores_of(plugin, cycle, eligible)


def is_relative(plugin: Score) -> bool:
    """Return whether the plugin normalizes its scores, which makes a node's score depend on the other nodes."""
    return type(plugin).normalize is not Score.normalize


def _varies(plugin: Score, cycle: Cycle, nodes: Nodes) -> bool:
    return bool(np.ptp(plugin.score_nodes(cycle, nodes)))
