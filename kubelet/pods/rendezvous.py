"""`schedlab/rendezvous`: a job's pods do no work until all of them run, as the ranks of an MPI job do."""

from dataclasses import dataclass, field

from kubelet.pods.container import RUNNING
from kubelet.pods.worker import PodWorker


@dataclass(slots=True)
class _Meeting:
    running: set[PodWorker] = field(default_factory=set)
    waiting: dict[PodWorker, None] = field(default_factory=dict)
    succeeded: int = 0


class Rendezvous:
    def __init__(self) -> None:
        self._meetings: dict[str, _Meeting] = {}  # by job

    def follow(self, worker: PodWorker) -> None:
        if worker.phase != "Running" or worker.ended:
            return
        meeting = self._meetings.setdefault(worker.pod.job, _Meeting())
        if worker in meeting.running:
            return
        meeting.running.add(worker)
        meeting.waiting[worker] = None
        if len(meeting.running) + meeting.succeeded >= worker.pod.job_size:
            while meeting.waiting:
                _begin(meeting.waiting.popitem()[0])

    def leave(self, worker: PodWorker) -> None:
        if (meeting := self._meetings.get(worker.pod.job)) and worker in meeting.running:
            meeting.running.remove(worker)
            meeting.waiting.pop(worker, None)
            meeting.succeeded += worker.phase == "Succeeded"
            if not meeting.running:
                del self._meetings[worker.pod.job]


def _begin(worker: PodWorker) -> None:
    worker.timed_from = worker.clock.now() or 1e-9  # 0 stands for a pod that waits for nobody
    for container in worker.containers:
        if container.state is RUNNING:
            worker.set_timers(container)
