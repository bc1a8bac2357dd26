"""The order in which actions take jobs."""

from collections.abc import Iterable, Iterator
from heapq import heapify, heappop, heappush

from schedulers.engines.volcano.jobs import Job, Queue
from schedulers.engines.volcano.tiers import Key, Tiers


class JobOrder:
    """Yields the best job of the best queue, again and again, until no job is left."""

    def __init__(self, tiers: Tiers, jobs: Iterable[Job]) -> None:
        self._tiers = tiers
        self._jobs: dict[Queue, list[tuple[Key, Job]]] = {}
        for job in jobs:
            self._jobs.setdefault(job.queue, []).append((tiers.job_key(job), job))
        for heap in self._jobs.values():
            heapify(heap)

    def __iter__(self) -> Iterator[Job]:
        """Yield the jobs. A queue is ranked again after each of its jobs, because its share may have changed."""
        key = self._tiers.queue_key
        queues = sorted((key(queue), queue) for queue in self._jobs)
        while queues:
            _, queue = heappop(queues)
            jobs = self._jobs[queue]
            yield heappop(jobs)[1]
            if jobs:
                heappush(queues, (key(queue) if queues else [], queue))

    def by_queue(self) -> Iterator[tuple[Queue, list[Job]]]:
        """Yield each queue once with all its jobs in order. The best of the remaining queues comes next."""
        while self._jobs:
            queue = min(self._jobs, key=self._tiers.queue_key)
            yield queue, [job for _, job in sorted(self._jobs.pop(queue))]

    def requeue(self, job: Job) -> None:
        """Give the job another turn."""
        heappush(self._jobs[job.queue], (self._tiers.job_key(job), job))
