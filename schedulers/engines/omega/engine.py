"""Whole jobs, first in, first out; each task goes to a machine drawn from those where it fits."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from apiserver.model.pod import Pod
from apiserver.model.samples import Abandoned
from apiserver.model.shape import Shape
from schedulers.engine import Engine, Host
from schedulers.jobs import Job, JobBook
from schedulers.proposal import Place, Proposal
from schedulers.view import View

RETRY_SECONDS = 1.0
MAX_ATTEMPTS_WITH_NOTHING_PLACED = 100
MAX_ATTEMPTS = 1000


@dataclass(slots=True)
class _Effort:
    attempts: int = 0
    placed_any: bool = False


class OmegaEngine(Engine):
    waits_for_commit = True

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._book = JobBook(self._take_on)
        self._queue: deque[tuple[float, Job]] = deque()
        self._deciding: deque[Job] = deque()
        self._efforts: dict[Job, _Effort] = {}  # jobs in hand; abandoned ones stay, and so stay out

    def own_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        self._book.pod_changed(old, new)

    def oldest_work(self) -> float | None:
        queue = self._queue
        while queue and not queue[0][1].waiting:
            del self._efforts[queue.popleft()[1]]
        return queue[0][0] if queue else None

    async def decide(self, view: View) -> Proposal:
        _, job = self._queue.popleft()
        self._deciding.append(job)
        proposal = Proposal(view, [job.key], len(job.waiting))
        candidates: dict[Shape, list[int]] = {}
        for pod in job.waiting.values():
            if pod.shape not in candidates:
                candidates[pod.shape] = np.flatnonzero(view.candidates(pod.shape)).tolist()
            if (row := self._draw(pod, candidates[pod.shape], view)) is not None:
                proposal.place(pod, row)
        return proposal

    def learn(self, proposal: Proposal, lost: list[Place]) -> None:
        job = self._deciding.popleft()
        effort, lost_uids = self._efforts[job], {place.pod.uid for place in lost}
        effort.attempts += 1
        for pod, _ in proposal.placements():
            if pod.uid not in lost_uids:
                job.waiting.pop(pod.uid, None)
                effort.placed_any = True
        if not job.waiting:
            del self._efforts[job]
        elif effort.attempts >= (MAX_ATTEMPTS if effort.placed_any else MAX_ATTEMPTS_WITH_NOTHING_PLACED):
            self.host.context.client.record(Abandoned(job.key))
        else:
            self.clock.call_later(RETRY_SECONDS, self._enqueue, job)

    def _take_on(self, job: Job) -> None:
        if job not in self._efforts:
            self._efforts[job] = _Effort()
            self._enqueue(job)

    def _enqueue(self, job: Job) -> None:
        self._queue.append((self.clock.now(), job))
        self.host.wake()

    def _draw(self, pod: Pod, candidates: list[int], view: View) -> int | None:
        """Machines that have filled up leave `candidates` as they are met."""
        while candidates:
            index = int(self.host.random.random() * len(candidates))
            if view.fits(pod, candidates[index]):
                return candidates[index]
            candidates[index] = candidates[-1]
            candidates.pop()
        return None
