"""`schedlab/rendezvous`: a job's pods do no work until all of them run, as the ranks of an MPI job do."""

from dataclasses import dataclass, field

from kubelet.pods.container import RUNNING
from kubelet.pods.worker import PodWorker


@dataclass(slots=True)
class _Barrier:
    running: set[PodWorker] = field(default_factory=set)
    waiting: dict[PodWorker, None] = field(default_factory=dict)
    succeeded: int = 0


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
        if len(barrier.running) + barrier.succeeded >= worker.pod.job_size:
            while barrier.waiting:
                _begin(barrier.waiting.popitem()[0])

    def leave(self, worker: PodWorker) -> None:
        if (barrier := self._barriers.get(worker.pod.job)) and worker in barrier.running:
            barrier.running.remove(worker)
            barrier.waiting.pop(worker, None)
            barrier.succeeded += worker.phase == "Succeeded"
            if not barrier.running:
                del self._barriers[worker.pod.job]


def _begin(worker: PodWorker) -> None:
    worker.timed_from = worker.clock.now() or 1e-9  # 0 would mean that the pod has no rendezvous
    for container in worker.containers:
        if container.state is RUNNING:
            worker.set_timers(container)
