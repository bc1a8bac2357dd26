"""The proportion plugin."""

from apiserver.model.values.quantity import Resources, add_resources
from schedulers.engines.volcano.api import Job, Plugin, Queue, Snapshot, Task
from schedulers.engines.volcano.jobs import beyond, dominant_share, fits_within

_ROUNDING_ERROR = 1e-4


class Proportion(Plugin):
    """Gives each queue a deserved share of the cluster by weight, between its guarantee and its capability."""

    def open(self, snapshot: Snapshot) -> None:
        guaranteed: Resources = {}
        for queue in snapshot.queues:
            add_resources(guaranteed, queue.guarantee)
        shared = beyond(snapshot.total, guaranteed)
        self._capability = {
            queue: {
                name: min(queue.capability.get(name, total), shared.get(name, 0) + queue.guarantee.get(name, 0))
                for name, total in snapshot.total.items()
            }
            for queue in snapshot.queues
            if queue.jobs
        }
        self._deserved: dict[Queue, Resources] = {queue: {} for queue in self._capability}
        for name, total in snapshot.total.items():
            for queue, amount in self._divide(name, total).items():
                self._deserved[queue][name] = int(amount + _ROUNDING_ERROR)
        self._inqueue: dict[Queue, Resources] = {queue: {} for queue in self._capability}
        self._elastic: dict[Queue, Resources] = {}
        for job in snapshot.jobs:
            if job.phase == "Inqueue":
                self.job_enqueued(job)

    def queue_order(self, queue: Queue) -> tuple[float, float]:
        return -queue.priority, dominant_share(queue.allocated, self._deserved[queue])

    def overused(self, queue: Queue) -> bool:
        allocated = queue.allocated
        for name, amount in self._deserved[queue].items():
            if allocated.get(name, 0) < amount:
                return False
        return any(allocated.values())

    def allocatable(self, task: Task) -> bool:
        queue = task.job.queue
        return fits_within(queue.allocated, task.requests, self._deserved[queue])

    def reclaimable(self, task: Task, candidates: list[Task]) -> list[Task]:
        left: dict[Queue, Resources] = {}
        victims = []
        for victim in candidates:
            queue = victim.job.queue
            if beyond(left.setdefault(queue, dict(queue.allocated)), self._deserved[queue]):
                add_resources(left[queue], victim.requests, -1)
                victims.append(victim)
        return victims

    def refuse_enqueue(self, job: Job) -> str | None:
        queue = job.queue
        if queue not in self._elastic:
            self._elastic[queue] = {}
            for other in queue.jobs.values():
                add_resources(self._elastic[queue], beyond(other.allocated, other.min_resources))
        promised = dict(queue.allocated)
        add_resources(promised, self._inqueue[queue])
        add_resources(promised, self._elastic[queue], -1)
        is_short = not fits_within(promised, job.min_resources, self._capability[queue])
        return "queue resource quota insufficient" if is_short else None

    def job_enqueued(self, job: Job) -> None:
        add_resources(self._inqueue[job.queue], job.min_resources)

    def _divide(self, name: str, total: int) -> dict[Queue, float]:
        """Divide one resource in rounds. What a satisfied queue does not need goes to the others by weight."""
        deserved = dict.fromkeys(self._capability, 0.0)
        most = {q: min(self._capability[q][name], q.allocated.get(name, 0) + q.pending.get(name, 0)) for q in deserved}
        unsatisfied, remaining = list(deserved), float(total)
        while unsatisfied and remaining > _ROUNDING_ERROR:
            weights = sum(queue.weight for queue in unsatisfied)
            for queue in unsatisfied:
                gained = min(deserved[queue] + remaining * queue.weight / weights, most[queue])
                deserved[queue] = max(gained, queue.guarantee.get(name, 0))
            still_unsatisfied = [queue for queue in unsatisfied if deserved[queue] < most[queue]]
            if len(still_unsatisfied) == len(unsatisfied):
                break
            unsatisfied, remaining = still_unsatisfied, total - sum(deserved.values())
        return deserved
