"""The capacity plugin."""

from collections import defaultdict
from functools import cmp_to_key
from math import inf
from typing import Any

from apiserver.model.apis.volcano import ROOT_QUEUE
from apiserver.model.input.fields import Field
from apiserver.model.values.quantity import Resources, add_resources
from schedulers.engines.volcano.api import Job, Queue, Snapshot, Task
from schedulers.engines.volcano.jobs import Limits, dominant_share, fits_within
from schedulers.engines.volcano.plugins.quotas import (
    Quota,
    QuotaPlugin,
    real_capability,
    stated_capability,
    unguaranteed,
)

_Rank = tuple[float, bool]  # the used part of what a queue deserves, and whether it deserves nothing


class Capacity(QuotaPlugin):
    """Lets a queue borrow up to its capability, and reclaim up to its `deserved` from queues that are above theirs."""

    arguments = ("ancestorReclaimLevel",)

    def __init__(self, args: Field) -> None:
        super().__init__(args)
        self._levels = args["ancestorReclaimLevel"].integer(0)
        self._in_tree_order = cmp_to_key(self._compare)

    def open(self, snapshot: Snapshot) -> None:
        super().open(snapshot)
        for queue, quota in self.quotas.items():
            quota.deserved = dict(queue.deserved)
            for name, amount in queue.deserved.items() if not self.hierarchy else ():
                quota.deserved[name] = min(amount, quota.capability.get(name, inf))
            for name, amount in queue.guarantee.items():
                quota.deserved[name] = max(amount, quota.deserved.get(name, 0))
        # Upstream ranks a parent once in a session, and a leaf after each task.
        self._parents_ranks = {quota: _rank(quota) for quota in self.quotas.values() if quota.leaves}
        self._fault = _fault_in(snapshot, self.quotas) if self.hierarchy else None

    def quotas_for(self, snapshot: Snapshot) -> dict[Queue, Quota]:
        return _tree_of(snapshot) if self.hierarchy else super().quotas_for(snapshot)

    def queue_order(self, queue: Queue) -> tuple[Any, ...]:
        return () if self._fault else (-queue.priority, self._in_tree_order(self.quotas[queue]))

    def victim_queue_order(self, task: Task, queue: Queue) -> float:
        """The nearest relatives of the task's queue lose their tasks first."""
        return 0 if self._fault else _common_ancestors(self.quotas[queue], self.quotas[task.job.queue])

    def refuse_enqueue(self, job: Job) -> str | None:
        return self._fault or super().refuse_enqueue(job)

    def allocatable(self, task: Task) -> bool:
        if self._fault or not task.job.queue.is_open:
            return False
        quota = self.quotas[task.job.queue]
        return all(_has_room(each, task) for each in (quota, *quota.ancestors))

    def preemptive(self, task: Task) -> bool:
        """A task may reclaim if its queue stays within `deserved` for at least one resource that the task requests."""
        if self._fault or not task.job.queue.is_open or not _has_room(quota := self.quotas[task.job.queue], task):
            return False
        return any(
            each.allocated.get(name, 0) + amount <= each.deserved.get(name, 0)
            for each in (quota, *self._nearest_ancestors(quota))
            for name, amount in task.requests.items()
        )

    def reclaimable(self, task: Task, candidates: list[Task]) -> list[Task]:
        if self._fault:
            return []
        claimant, victims = self.quotas[task.job.queue], []
        left: dict[Quota, Resources] = {}
        for victim in (each for each in candidates if not each.requests.keys().isdisjoint(task.requests)):
            quota = self.quotas[victim.job.queue]
            own, theirs = self._nearest_ancestors(claimant), self._nearest_ancestors(quota)
            losers = [quota, *(each for level, each in enumerate(theirs) if own[level : level + 1] != [each])]
            left |= {each: dict(each.allocated) for each in losers if each not in left}
            # Relatives that both deserve nothing would take their parent's share from each other in turns.
            is_feud = not (_deserves(quota, victim) or _deserves(claimant, task) or set(own).isdisjoint(theirs))
            keeps_guarantee = fits_within(victim.usage, quota.queue.guarantee, left[quota])
            if keeps_guarantee and not is_feud and all(_is_surplus(victim, each, left[each]) for each in losers):
                victims.append(victim)
                for each in losers:
                    add_resources(left[each], victim.usage, -1)
        return victims

    def _nearest_ancestors(self, quota: Quota) -> list[Quota]:
        """Return the ancestors within `ancestorReclaimLevel`, from the parent up, without the root."""
        return list(quota.ancestors[:0:-1][: self._levels])

    def _compare(self, *pair: Quota) -> int:
        """Compare two leaves by their branches just below the last ancestor that they share."""
        depth = _common_ancestors(*pair)
        first, second = (
            self._parents_ranks[each.ancestors[depth]] if depth < len(each.ancestors) else _rank(each) for each in pair
        )
        return (first > second) - (first < second)


def _tree_of(snapshot: Snapshot) -> dict[Queue, Quota]:
    """Return the quotas of the queues that descend from the root. A child inherits the limits that it leaves out."""
    children: dict[str, list[Queue]] = defaultdict(list)
    for queue in snapshot.queues:
        children[queue.parent].append(queue)
    root = next(iter(children[""]), None) or Queue(ROOT_QUEUE)
    whole: Limits = stated_capability(root) or dict.fromkeys(snapshot.total, inf)
    quotas = {root: Quota(root, whole)}
    todo = [(quotas[root], whole)]
    for parent, inherited in todo:
        shared = unguaranteed(parent.capability, below := children[parent.queue.name])
        for queue in below:
            stated = {**inherited, **stated_capability(queue)}
            quotas[queue] = Quota(queue, real_capability(queue, shared, stated), (*parent.ancestors, parent))
            todo.append((quotas[queue], stated))
        for ancestor in () if below else parent.ancestors:
            ancestor.leaves.append(parent.queue)
    return quotas


def _fault_in(snapshot: Snapshot, quotas: dict[Queue, Quota]) -> str | None:
    """Return what is wrong with the tree. As upstream, any fault stops the jobs of all queues."""
    for queue in snapshot.queues:
        if queue not in quotas:
            return f'Queue "{queue.name}" does not descend from {ROOT_QUEUE}'
        if queue.jobs and quotas[queue].leaves:
            return f'Queue "{queue.name}" has jobs, but is not a leaf'
    return None


def _common_ancestors(first: Quota, second: Quota) -> int:
    return sum(one is other for one, other in zip(first.ancestors, second.ancestors, strict=False))


def _rank(quota: Quota) -> _Rank:
    """A queue that deserves nothing ranks just behind one that has all that it deserves."""
    if any(amount and name != "pods" for name, amount in quota.deserved.items()):
        return dominant_share(quota.allocated, quota.deserved), False
    return 1.0, True


def _has_room(quota: Quota, task: Task) -> bool:
    is_limited = any(quota.capability.get(name) != inf for name in task.requests)
    return not is_limited or fits_within(quota.allocated, task.requests, quota.capability)


def _deserves(quota: Quota, task: Task) -> bool:
    return any(quota.deserved.get(name) for name in task.usage)


def _is_surplus(victim: Task, quota: Quota, allocated: Resources) -> bool:
    """Return whether the queue deserves none of the victim's resources, or has more than it deserves of one."""
    deserved = quota.deserved
    stated = (
        name for name in victim.requests if deserved.get(name) or (name in deserved and name not in ("cpu", "memory"))
    )
    return not _deserves(quota, victim) or any(allocated.get(name, 0) > deserved[name] for name in stated)
