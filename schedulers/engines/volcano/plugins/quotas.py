"""What the proportion and capacity plugins share: each queue's limit, and what enqueue counts against it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import inf

from apiserver.model.values.quantity import Resources, add_resources
from schedulers.engines.volcano.api import Job, Plugin, Queue, Snapshot
from schedulers.engines.volcano.jobs import Limits, fits_within


@dataclass(slots=True, eq=False)
class Quota:
    """One queue's terms in one session, as upstream's queueAttr."""

    queue: Queue
    capability: Limits  # upstream's realCapability
    ancestors: tuple["Quota", ...] = ()  # from the root down, if the hierarchy is enabled
    leaves: list[Queue] = field(default_factory=list)  # the leaf queues below it; empty for a leaf
    deserved: dict[str, float] = field(default_factory=dict)
    promised: Resources = field(default_factory=dict)  # the reserved resources, less the elastic ones

    @property
    def allocated(self) -> Resources:
        """What the queue or its leaves hold now. The result must not be changed."""
        return _sum(leaf.allocated for leaf in self.leaves) if self.leaves else self.queue.allocated


class QuotaPlugin(Plugin):
    """Enqueues a job only if its minimum fits the capability of its queue, and of each ancestor."""

    quotas: dict[Queue, Quota]

    def open(self, snapshot: Snapshot) -> None:
        self.quotas = self.quotas_for(snapshot)
        for queue, quota in self.quotas.items():
            for each in (quota, *quota.ancestors):
                add_resources(each.promised, queue.reserved.in_queue)
                add_resources(each.promised, queue.reserved.elastic, -1)

    def quotas_for(self, snapshot: Snapshot) -> dict[Queue, Quota]:
        """Return a quota for each queue that has jobs, without regard to parents."""
        shared = unguaranteed(snapshot.total, snapshot.queues)
        return {
            queue: Quota(queue, real_capability(queue, shared, stated_capability(queue)))
            for queue in snapshot.queues
            if queue.jobs
        }

    def refuse_enqueue(self, job: Job) -> str | None:
        if not job.queue.is_open:
            return f'Queue "{job.queue.name}" is closed'
        quota = self.quotas[job.queue]
        for each in (quota, *quota.ancestors):
            if not fits_within(_sum((each.allocated, each.promised)), job.min_resources, each.capability):
                return "queue resource quota insufficient"
        return None

    def job_enqueued(self, job: Job) -> None:
        if quota := self.quotas.get(job.queue):
            for each in (quota, *quota.ancestors):
                add_resources(each.promised, job.without_gated(job.min_resources))


def unguaranteed(whole: Limits, queues: Sequence[Queue]) -> Limits:
    """Return what is left of `whole` after the queues' guarantees."""
    guaranteed = _sum(queue.guarantee for queue in queues)
    return {name: max(amount - guaranteed.get(name, 0), 0) for name, amount in whole.items()}


def stated_capability(queue: Queue) -> Limits:
    """Return the queue's `capability`. Zero means no limit for CPU and memory, and none allowed for other resources."""
    return {name: amount for name, amount in queue.capability.items() if amount > 0 or name not in ("cpu", "memory")}


def real_capability(queue: Queue, shared: Limits, stated: Limits) -> Limits:
    """Return the most that a queue may have: its own guarantee and what no queue is guaranteed, up to `stated`."""
    names = {**shared, **queue.guarantee}
    return {name: min(shared.get(name, 0) + queue.guarantee.get(name, 0), stated.get(name, inf)) for name in names}


def _sum(parts: Iterable[Resources]) -> Resources:
    total: Resources = {}
    for part in parts:
        add_resources(total, part)
    return total
