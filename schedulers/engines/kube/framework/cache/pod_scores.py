"""Filter and score results that similar pods share. They are computed again only for nodes whose pods change."""

from bisect import bisect_left

import numpy as np

from schedulers.cell import Rows
from schedulers.engines.kube.framework.cache.node_scores import REFUSED, NodeScores, is_relative
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.diagnosis import Diagnosis
from schedulers.engines.kube.framework.nodes import Nodes
from schedulers.engines.kube.framework.plugin import MAX_NODE_SCORE, Filter, Plugin, Weighted
from schedulers.engines.kube.framework.runtime.calls import out_of_range, passing, scores_of
from schedulers.engines.kube.framework.runtime.scan import Scan
from schedulers.engines.kube.framework.status import plugin_error
from schedulers.extensions import FAILURES
from schedulers.node_info import NodeInfo

_ZERO = np.array(0)  # NumPy compares with an array faster than with a Python number
_MOST_ROWS_ONE_BY_ONE = 18  # with more rows, calls over arrays are quicker despite NumPy's fixed cost
_MOST_TO_DEDUPLICATE = 5 * _MOST_ROWS_ONE_BY_ONE  # counts changes, some of which repeat a row or lie outside the slice


class PodScores:
    """Each node's total score, or REFUSED. A change to any Node, or to the replica's slice, needs a new instance."""

    def __init__(
        self,
        cycle: Cycle,
        scan: Scan,
        of_nodes: NodeScores,
        filters: list[Filter],
        scores: Weighted,
        shared_as: object | None,
    ) -> None:
        """`filters` and `scores` are the plugins that read a node's pods as well as the Node.

        `shared_as` is the cell's `score_key` for their results.
        """
        self._scan, self._filters, self._shared_as = scan, filters, shared_as
        self._eligible, self._node_totals = of_nodes.eligible, of_nodes.totals
        self._scores = [each for each in scores if not is_relative(each[0])]
        self.relative_scores = of_nodes.relative_scores + [each for each in scores if is_relative(each[0])]
        self.fitted_nowhere = False  # whether the last search found no feasible node
        # The last diagnosis that no node fits, and the cell's `moves` at that time.
        self.last_diagnosis: tuple[int, Diagnosis] | None = None
        self.totals = self._node_totals.copy()
        # A memoryview reads a single row faster than an array does.
        self._node_total_at, self._total_at = self._node_totals.data, self.totals.data
        self._feasible: tuple[Rows, memoryview] | None = None  # the feasible rows in scan order, and their positions
        self._refresh_rows(cycle, self._eligible)
        self._moves = cycle.cell.moves()

    def refresh(self, cycle: Cycle) -> None:
        """Compute the totals again for the nodes whose pods have changed since the last call."""
        if self._moves == (moves := cycle.cell.moves()):
            return
        changed = cycle.cell.rows_changed_since(self._moves)
        if changed is None or len(changed) > len(self._node_totals):
            self._refresh_rows(cycle, self._eligible)
        elif len(changed) > _MOST_TO_DEDUPLICATE or len(own := self._scan.own(changed)) > _MOST_ROWS_ONE_BY_ONE:
            rows = np.frombuffer(changed, np.int64)
            if len(self._eligible.rows) < len(self._node_totals):
                rows = rows[self._node_totals.take(rows) >= _ZERO]
            self._refresh_rows(cycle, Nodes(cycle.cell, rows))
        else:
            score_of, infos = self._shared_score_of if self._shared_as else self._score_of, cycle.cell.rows
            for row in own:
                if (total := self._node_total_at[row]) >= 0:
                    score = score_of(cycle, infos[row])
                    total = REFUSED if score < 0 else total + score
                    if (total < 0) != (self._total_at[row] < 0):
                        self._feasible = None
                    self._total_at[row] = total
        self._moves = moves

    def feasible(self, start: int, most: int) -> Rows:
        """Return at most `most` feasible rows, in scan order from `start`, wrapping round at the end."""
        if self._feasible is None:
            self._feasible = self._scan.in_order(self.totals >= _ZERO)
        rows, places = self._feasible
        first = bisect_left(places, start)
        if first + most <= len(rows) or not first:
            return rows[first : first + most]
        return np.concatenate((rows[first:], rows[: min(first, first + most - len(rows))]))

    def _refresh_rows(self, cycle: Cycle, nodes: Nodes) -> None:
        if (passed := passing(self._filters, cycle, nodes)) is not nodes:
            self.totals[nodes.rows], self._feasible = REFUSED, None
        elif np.count_nonzero(nodes.take(self.totals) < _ZERO):  # a node has room again
            self._feasible = None
        if len(passed.rows):
            totals = passed.take(self._node_totals)
            for plugin, weight in self._scores:
                scores = scores_of(plugin, cycle, passed)
                totals = totals + (scores if weight == 1 else weight * scores)
            self.totals[passed.rows] = totals

    def _shared_score_of(self, cycle: Cycle, node: NodeInfo) -> int:
        if node.scores is None:
            node.scores = {}
        if (score := node.scores.get(self._shared_as)) is None:
            score = node.scores[self._shared_as] = self._score_of(cycle, node)
        return score

    def _score_of(self, cycle: Cycle, node: NodeInfo) -> int:
        running: Plugin
        try:
            point = "Filter"
            for running in self._filters:
                if running.filter(cycle, node) is not None:
                    return REFUSED
            point, total = "Score", 0
            for running, weight in self._scores:
                if not 0 <= (score := int(running.score(cycle, node))) <= MAX_NODE_SCORE:
                    raise out_of_range(score)
                total += weight * score
        except FAILURES as error:
            raise plugin_error(running, point, error) from error
        return total
