"""The highest priority first, then the longest in the queue."""

from apiserver.model.pod import Pod
from schedulers.engines.kube.api import QueueSort


class PrioritySort(QueueSort):
    def sort_key(self, pod: Pod, queued_at: float) -> tuple[float, float]:
        return -pod.shape.priority, queued_at
