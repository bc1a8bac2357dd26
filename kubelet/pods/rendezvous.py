"""`schedlab/rendezvous`: a job's pods do no work until all of them run, as the ranks of an MPI job do."""

from dataclasses import dataclass, field

from apiserver.model.apis.gangs import RENDEZVOUS
from apiserver.model.core.pod import Pod
from kubelet.pods.container import RUNNING
from kubelet.pods.worker import PodWorker


@dataclass(slots=True)
class _Barrier:
    running: set[PodWorker | str] = field(default_factory=set)  # a pod of another fleet is here by its UID
    waiting: dict[PodWorker, None] = field(default_factory=dict)
    succeeded: int = 0

    def open_if_full(self, size: int) -> None:
        if len(self.running) + self.succeeded >= size:
            while self.waiting:
                _begin(self.waiting.popitem()[0])


class Rendezvous:
    """Holds back the work of each job's running pods, across all nodes, until the whole job runs."""

    def __init__(self) -> None:
        self._barriers: dict[str, _Barrier] = {}  # by job

    def follow(self, worker: PodWorker) -> None:
        if worker.phase != "Running" or worker.ended:
            return
        barrier = self._barriers.setdefault(worker.pod.job, _Barrier())
        if worker in barrier.running:
            return
        barrier.running.add(worker)
        barrier.waiting[worker] = None
        barrier.open_if_full(worker.pod.job_size)

    def follow_peer(self, pod: Pod, is_gone: bool) -> None:
        """Count a pod on another fleet's node, by its status."""
        if pod.phase == "Running" and not is_gone and pod.annotations.get(RENDEZVOUS) == "true":
            barrier = self._barriers.setdefault(pod.job, _Barrier())
            barrier.running.add(pod.uid)
            barrier.open_if_full(pod.job_size)
        else:
            self._leave(pod.job, pod.uid, pod.phase)

    def leave(self, worker: PodWorker) -> None:
        if barrier := self._barriers.get(worker.pod.job):
            barrier.waiting.pop(worker, None)
        self._leave(worker.pod.job, worker, worker.phase)

    def _leave(self, job: str, member: PodWorker | str, phase: str) -> None:
        if (barrier := self._barriers.get(job)) and member in barrier.running:
            barrier.running.remove(member)
            barrier.succeeded += phase == "Succeeded"
            if not barrier.running:
                del self._barriers[job]


def _begin(worker: PodWorker) -> None:
    worker.timed_from = worker.clock.now() or 1e-9  # 0 would mean that the pod has no rendezvous
    for container in worker.containers:
        if container.state is RUNNING:
            worker.set_timers(container)
