"""The extension points, and one scheduling cycle over them."""

from collections.abc import Iterable
from random import Random
from typing import Protocol

import numpy as np

from apiserver.model.pod import Pod
from schedulers.cell import Column, Mask, Rows
from schedulers.view import View

MAX_NODE_SCORE = 100
MIN_FEASIBLE_NODES = 100


class FilterPlugin(Protocol):
    def filter(self, pod: Pod, view: View) -> Iterable[tuple[str, Mask]]:
        """Each reason, with the nodes that it rules out."""


class ScorePlugin(Protocol):
    def score(self, pod: Pod, view: View, rows: Rows) -> Column:
        """From 0 to 100, for each of `rows`."""


class Framework:
    def __init__(self, filters: list[FilterPlugin], scores: list[tuple[ScorePlugin, int]], random: Random):
        self._filters, self._scores, self._random = filters, scores, random
        self._next_start = 0

    def schedule(self, pod: Pod, view: View) -> int | str:
        """The chosen row, or why there is none."""
        nodes = feasible = view.nodes()
        refusals = []
        for plugin in self._filters:
            passed = feasible
            for reason, ruled_out in plugin.filter(pod, view):
                refusals.append((reason, passed, ruled_out))
                feasible = feasible & ~ruled_out
        total = int(np.count_nonzero(nodes))
        rows = self._sample(np.flatnonzero(feasible), total)
        if len(rows) == 0:
            return _explain(total, refusals)
        totals = sum(plugin.score(pod, view, rows) * weight for plugin, weight in self._scores)
        best = rows[totals == np.max(totals)]
        return int(best[self._random.randrange(len(best))])

    def _sample(self, feasible: Rows, total: int) -> Rows:
        """Upstream stops looking once it has enough nodes, and goes on from there next time."""
        wanted = max(MIN_FEASIBLE_NODES, total * max(5, 50 - total // 125) // 100)
        if len(feasible) <= wanted:
            return feasible
        first = np.searchsorted(feasible, self._next_start)
        rows = feasible.take(np.arange(first, first + wanted), mode="wrap")
        self._next_start = int(rows[-1]) + 1
        return rows


def _explain(total: int, refusals: list[tuple[str, Mask, Mask]]) -> str:
    if not total:
        return "no nodes available to schedule pods"
    counts = ((np.count_nonzero(passed & ruled_out), reason) for reason, passed, ruled_out in refusals)
    reasons = ", ".join(sorted(f"{count} {reason}" for count, reason in counts if count))
    return f"0/{total} nodes are available: {reasons}."
