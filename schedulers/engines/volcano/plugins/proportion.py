"""The proportion plugin."""

from apiserver.model.values.quantity import Resources, add_resources
from schedulers.engines.volcano.api import Queue, Snapshot, Task
from schedulers.engines.volcano.jobs import dominant_share, fits_within
from schedulers.engines.volcano.plugins.quotas import Quota, QuotaPlugin

_DIGITS = 4  # of a share; any further digits are rounding errors


class Proportion(QuotaPlugin):
    """Gives each queue a deserved share of the cluster by weight, between its guarantee and its capability."""

    def open(self, snapshot: Snapshot) -> None:
        super().open(snapshot)
        for name, total in snapshot.total.items():
            for quota, amount in self._divide(name, total).items():
                if amount:
                    quota.deserved[name] = round(amount, _DIGITS)

    def queue_order(self, queue: Queue) -> tuple[float, float]:
        return -queue.priority, dominant_share(queue.allocated, self.quotas[queue].deserved)

    def overused(self, queue: Queue) -> bool:
        allocated = queue.allocated
        for name, amount in self.quotas[queue].deserved.items():  # noqa: SIM110  (a generator is slower)
            if allocated.get(name, 0) < amount:
                return False
        return True

    def allocatable(self, task: Task) -> bool:
        queue = task.job.queue
        return queue.is_open and fits_within(queue.allocated, task.requests, self.quotas[queue].deserved)

    preemptive = allocatable

    def reclaimable(self, task: Task, candidates: list[Task]) -> list[Task]:
        left: dict[Queue, Resources] = {}
        victims = []
        for victim in candidates:
            queue = victim.job.queue
            if not fits_within({}, left.setdefault(queue, dict(queue.allocated)), self.quotas[queue].deserved):
                add_resources(left[queue], victim.usage, -1)
                victims.append(victim)
        return victims

    def _divide(self, name: str, total: int) -> dict[Quota, float]:
        """Divide one resource in rounds. What a satisfied queue does not need goes to the others by weight."""
        deserved = dict.fromkeys(self.quotas.values(), 0.0)
        most = {
            quota: min(quota.capability[name], queue.allocated.get(name, 0) + queue.pending.get(name, 0))
            for queue, quota in self.quotas.items()
        }
        unsatisfied, remaining = list(deserved), float(total)
        while unsatisfied and round(remaining, _DIGITS) > 0:
            weights = sum(quota.queue.weight for quota in unsatisfied)
            for quota in unsatisfied:
                gained = min(deserved[quota] + remaining * quota.queue.weight / weights, most[quota])
                deserved[quota] = max(gained, quota.queue.guarantee.get(name, 0))
            still_unsatisfied = [quota for quota in unsatisfied if deserved[quota] < most[quota]]
            if len(still_unsatisfied) == len(unsatisfied):
                break
            unsatisfied, remaining = still_unsatisfied, total - sum(deserved.values())
        return deserved
