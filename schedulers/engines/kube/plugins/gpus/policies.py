"""The scores of best fit and of fragmentation gradient descent (FGD), as functions of arrays.

`free` has a row for each node and a column for each GPU, with the GPU's free thousandths. CPU is in millicores.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from apiserver.model.core.gpus.values import WHOLE
from schedulers.engines.kube.api import MAX_NODE_SCORE, Column

NEVER = WHOLE + 1  # the share of a GPU that a pod needs on a node where it can use none
NO_SCORE = -1


class Demand(NamedTuple):
    """What the pod that is being placed asks for."""

    cpu: int
    gpus: int
    milli: Column  # for each node: the thousandths that the pod takes of each of its GPUs


class TypicalPods(NamedTuple):
    """The most frequent shapes of pod. Each array has an entry, or a column, for each shape."""

    cpu: Column
    gpus: Column
    milli: NDArray[np.int16]  # has a row for each node; NEVER if the shape wants no GPU, or another model
    counts: Column  # whole numbers, so that no sum depends on how many nodes are scored at once

    def on(self, nodes: NDArray[np.intp]) -> "TypicalPods":
        return TypicalPods(self.cpu, self.gpus, self.milli[nodes], self.counts)


def best_fit_scores(cpu_left: Column, gpu_left: Column, most_cpu: int, most_gpu: int) -> Column:
    """Score each node by how little CPU and GPU it would have left, as shares of the most that a node has."""
    left = cpu_left / most_cpu / 2 + gpu_left / most_gpu / 2
    scores: Column = np.minimum((MAX_NODE_SCORE * (1 - left)).astype(np.int64), MAX_NODE_SCORE)
    return scores


def fragmentation(free: Column, cpu: Column, typical: TypicalPods) -> Column:
    """Return the free thousandths of each node that a typical pod could not use, summed over all typical pods."""
    by_device = np.ascontiguousarray(free.T, np.int16)[:, :, None]
    suffices = by_device >= typical.milli
    runs = (cpu[:, None] >= typical.cpu) & (suffices.sum(axis=0, dtype=np.int16) >= typical.gpus)
    usable = (by_device * suffices).sum(axis=0, dtype=np.int32) * runs
    unusable: Column = free.sum(axis=1) * typical.counts.sum() - usable @ typical.counts
    return unusable


def gradient_scores(free: Column, cpu: Column, pod: Demand, typical: TypicalPods) -> Column:
    """Return FGD's score for each node and each GPU that the pod could take there, and NO_SCORE for the others.

    Of a node's GPUs with the same free share, only the first is scored. A pod that takes no GPU, or several, takes
    the fullest that fit, and has its score in the first column.
    """
    if pod.gpus == 1:
        repeats = np.tril(free[:, :, None] == free[:, None, :], -1).any(axis=2)
        nodes, devices = ((free >= pod.milli[:, None]) & ~repeats).nonzero()
        after = free[nodes]
        after[np.arange(len(nodes)), devices] -= pod.milli[nodes]
    else:
        nodes, devices = np.arange(len(free)), np.zeros(len(free), np.intp)
        after = _with_the_fullest_taken(free, pod)
    both = fragmentation(
        np.concatenate((free, after)),
        np.concatenate((cpu, cpu[nodes] - pod.cpu)),
        typical.on(np.concatenate((np.arange(len(free)), nodes))),
    )
    descent = (both[nodes] - both[len(free) :]) / (max(1, typical.counts.sum()) * WHOLE)
    scores = np.full(free.shape, NO_SCORE)
    scores[nodes, devices] = MAX_NODE_SCORE / (1 + np.exp(-descent))
    return scores


def _with_the_fullest_taken(free: Column, pod: Demand) -> Column:
    ordered, milli = np.sort(free, axis=1), pod.milli[:, None]
    suffices = ordered >= milli
    left: Column = ordered - milli * (suffices & (suffices.cumsum(axis=1) <= pod.gpus))
    return left
