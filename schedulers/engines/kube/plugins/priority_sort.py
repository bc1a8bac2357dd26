"""The default order of the queue."""

from apiserver.model.apis.gangs import native_gang
from apiserver.model.core.pod import Pod
from schedulers.engines.kube.api import QueueSort


class PrioritySort(QueueSort):
    """Puts the highest priority first, and among equals the pod that has been in the queue longest."""

    def sort_key(self, pod: Pod, queued_at: float) -> tuple[float, float]:
        if "workloadRef" in pod.shape.spec and (gang := native_gang(pod)):  # a gang's members stay together
            queued_at = self.handle.gangs.of(gang).since or queued_at
        return -pod.shape.priority, queued_at
