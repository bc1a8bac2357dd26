"""The `omega` engine's choice of a machine for a task."""

from functools import cached_property
from random import Random

import numpy as np

from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import Shape
from schedulers.cell import Cell, Rows
from schedulers.columns import Column
from schedulers.engines.kube.claims import Claims
from schedulers.engines.kube.library import Judge
from schedulers.jobs import has_any_claims
from schedulers.view import View, spans_pods

MAX_SCORE = 100

Candidates = dict[Shape, list[int]]  # of one attempt: the rows that may still have room


class Machines:
    """Chooses a task's machine by the engine's `rank`: at random, the emptiest, or the fullest."""

    def __init__(self, cell: Cell, random: Random, rank: str, claims: Claims) -> None:
        self._cell, self._random, self._rank, self._claims = cell, random, rank, claims

    def choose(self, pod: Pod, view: View, candidates: Candidates) -> int | None:
        """Return the row for the pod, or None if it fits nowhere."""
        has_claims = pod.shape.may_have_claims and has_any_claims(pod)
        if view.picker is None and self._rank == "random" and not (has_counting_rules(pod) or has_claims):
            if pod.shape not in candidates:
                candidates[pod.shape] = view.candidates(pod.shape).nonzero()[0].tolist()
            return self._draw(pod, candidates[pod.shape], view)
        rows = self._feasible(pod, view)
        if has_claims:
            rows = rows[np.isin(rows, self._claims.feasible(pod))]
        if not len(rows):
            return None
        scores = self._scores(pod, view, rows)
        if view.picker:
            return view.picker.pick(pod, rows, scores)
        return int(self._random.choice(rows[scores == scores.max()].tolist()))

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self._cell, catalog=self._claims.catalog)

    def _draw(self, pod: Pod, candidates: list[int], view: View) -> int | None:
        """Return a random candidate that fits. Any drawn machine that has filled up is removed from `candidates`."""
        while candidates:
            index = int(self._random.random() * len(candidates))
            if view.fits(pod, candidates[index]):
                return candidates[index]
            candidates[index] = candidates[-1]
            candidates.pop()
        return None

    def _feasible(self, pod: Pod, view: View) -> Rows:
        if spans_pods(pod) or pod.shape.ports or any(self._cell.topology_index.repelling(pod)):
            return self._judge.feasible(pod, view)
        return np.flatnonzero(view.candidates(pod.shape))

    def _scores(self, pod: Pod, view: View, rows: Rows) -> Column:
        if self._rank == "random":
            return np.zeros(len(rows), np.int64)
        left_free = [
            (view.free(name)[rows] - pod.shape.requests.get(name, 0)) / np.maximum(view.cell.allocatable(name)[rows], 1)
            for name in ("cpu", "memory")
        ]
        free: Column = (np.mean(left_free, axis=0) * MAX_SCORE).astype(np.int64)
        return free if self._rank == "spread" else MAX_SCORE - free


def has_counting_rules(pod: Pod) -> bool:
    """Return whether the pod has topology spread or pod affinity, which cannot be checked on one machine alone."""
    return bool(pod.shape.spread or "podAffinity" in (pod.shape.spec.get("affinity") or ()))
