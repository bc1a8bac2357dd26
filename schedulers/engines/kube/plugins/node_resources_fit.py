"""Room for the requests, and the LeastAllocated score."""

from collections.abc import Iterator

import numpy as np

from apiserver.model.pod import Pod
from schedulers.cell import Column, Mask, Rows
from schedulers.engines.kube.framework import MAX_NODE_SCORE
from schedulers.view import View


class NodeResourcesFit:
    def filter(self, pod: Pod, view: View) -> Iterator[tuple[str, Mask]]:
        for resource, amount in pod.shape.requests.items():
            yield "Too many pods" if resource == "pods" else f"Insufficient {resource}", view.free(resource) < amount

    def score(self, pod: Pod, view: View, rows: Rows) -> Column:
        total, counted = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64)
        for resource, amount in (("cpu", pod.shape.non_zero_cpu), ("memory", pod.shape.non_zero_memory)):
            allocatable = view.cell.allocatable(resource)[rows]
            left = np.maximum(allocatable - view.cell.non_zero_requested(resource)[rows] - amount, 0)
            total += left * MAX_NODE_SCORE // np.maximum(allocatable, 1)
            counted += allocatable > 0
        return total // np.maximum(counted, 1)
