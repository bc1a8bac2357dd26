"""The queues' guarantees, maximums and user limits, and their usage during one session."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from math import inf

from apiserver.model.values.quantity import Resources
from schedulers.engines.batch.jobs import Job, Run
from schedulers.engines.yarn.queues import Queue

Amounts = dict[str, float]

_SLACK = 1 + 1e-9  # allows for the rounding of percentages in floats
_NOT_ACTIVATED = "Application is added to the scheduler and is not yet activated. {}'s AM resource limit exceeded"


class QueueUsage:
    """What each queue, user and application holds, checked against the queues' rules.

    A master is an application's first container, YARN's ApplicationMaster.
    """

    def __init__(self, root: Queue, cluster: Resources, runs: Iterable[Run], masters: Mapping[Job, Resources]) -> None:
        self._cluster = {name: float(amount) for name, amount in cluster.items() if amount and name != "pods"}
        self.guaranteed: dict[Queue, Amounts] = {root: self._cluster}
        self.maximum: dict[Queue, Amounts] = {root: self._cluster}
        for queue in root.walk():
            if parent := queue.parent:
                above, own = self.maximum[parent], _amounts(queue.rules.maximum, self.maximum[parent])
                self.guaranteed[queue] = _amounts(queue.rules.guaranteed, self.guaranteed[parent])
                self.maximum[queue] = {name: min(above.get(name, inf), own.get(name, inf)) for name in above | own}
        # The keys are queues, pairs of a queue and a user, and jobs.
        self.used: dict[object, Counter[str]] = defaultdict(Counter)
        self._masters: dict[object, Counter[str]] = defaultdict(Counter)
        self._users: dict[Queue, set[str]] = defaultdict(set)  # those with an active application
        self._applications: Counter[object] = Counter()
        for run in runs:
            self.charge(run.job, run.total)
        for job, requests in masters.items():
            self.activate(job, requests)

    def charge(self, job: Job, requests: Resources, sign: int = 1) -> None:
        for holder in (job, *_holders(job)):
            (self.used[holder].update if sign > 0 else self.used[holder].subtract)(requests)

    def activate(self, job: Job, master: Resources) -> None:
        """Count the job as a running application, with its master's requests."""
        self._masters[job.terms].update(master)
        self._masters[job.terms, job.user].update(master)
        self._users[job.terms].add(job.user)
        self._applications.update(_holders(job))

    def served(self, queue: Queue) -> tuple[float, float]:
        """Return the queue's usage over its guarantee, and then over the cluster. The lowest is served first."""
        guaranteed = self.guaranteed[queue]
        return _ratio(self.used[queue], guaranteed) if any(guaranteed.values()) else inf, self.share(queue)

    def share(self, holder: object) -> float:
        """Return the holder's dominant share of the cluster."""
        return _ratio(self.used[holder], self._cluster)

    def within_guarantee(self, queue: Queue, requests: Resources) -> bool:
        return any(self.guaranteed[queue].values()) and _fits(self.used[queue], requests, self.guaranteed[queue])

    def keeps_guarantee(self, queue: Queue, loss: Resources) -> bool:
        """Return whether the queue would still use its whole guarantee after losing `loss`."""
        used, guaranteed = self.used[queue], self.guaranteed[queue]
        left = {name: used[name] - loss.get(name, 0) for name in guaranteed}
        return not any(guaranteed.values()) or _ratio(left, guaranteed) * _SLACK >= 1

    def over_maximum(self, job: Job, requests: Resources) -> str | None:
        """Return the pending reason if the requests would take the job's queue or an ancestor past its maximum."""
        for queue in job.terms.upwards():
            is_capped = queue.parent and queue.rules.maximum not in (1.0, {})
            if is_capped and not _fits(self.used[queue], requests, self.maximum[queue]):
                return f"Queue {queue.path} has reached its maximum capacity"
        return None

    def over_user_limit(self, job: Job, requests: Resources, active_users: int) -> str | None:
        """Return the pending reason if the requests would take the job's user past a limit.

        The CapacityScheduler's user limits always allow a user's first container.
        """
        leaf: Queue = job.terms
        rules, used, guaranteed = leaf.rules, self.used[leaf, job.user], self.guaranteed[leaf]
        reason = f"User {job.user} has reached the user limit of queue "
        for queue in leaf.upwards():
            if not _fits(self.used[queue, job.user], requests, _limit_on(queue, job.user)[0]):
                return reason + queue.path
        if not used["pods"]:
            return None
        if rules.user_limit_factor < inf and not _fits(used, requests, guaranteed, rules.user_limit_factor):
            return reason + leaf.path
        if (part := max(1 / active_users, rules.minimum_user_share)) < 1:
            asked = Counter(requests) + self.used[leaf]
            current = max(_ratio(guaranteed, self._cluster), _ratio(asked, self._cluster))
            if _ratio(used, self._cluster) * _SLACK >= current * part:
                return reason + leaf.path
        return None

    def over_quota(self, job: Job, requests: Resources, is_master: bool) -> bool:
        """Return whether the job is held by a limit that is given in amounts, and so does not grow with the cluster."""
        for queue in job.terms.upwards():
            most, applications = _limit_on(queue, job.user)
            maximum = queue.rules.maximum if isinstance(queue.rules.maximum, dict) else {}
            if not (_fits(self.used[queue], requests, maximum) and _fits(self.used[queue, job.user], requests, most)):
                return True
            running, own = self._applications[queue], self._applications[queue, job.user]
            if is_master and (running >= queue.rules.applications or own >= applications):
                return True
        return False

    def master_blocked_by(self, job: Job, requests: Resources) -> str | None:
        """Return why the job's master may not start, or None. The masters' share always allows a queue's first one."""
        leaf: Queue = job.terms
        for queue in leaf.upwards():
            mine = self._applications[queue, job.user] >= _limit_on(queue, job.user)[1]
            if mine or self._applications[queue] >= queue.rules.applications:
                return f"Queue {queue.path} has reached its limit of running applications"
        if (share := leaf.rules.master_share) == inf or not self._masters[leaf]:
            return None
        guaranteed = self.guaranteed[leaf] or self.maximum[leaf]
        usable = {name: max(most, guaranteed.get(name, 0)) for name, most in self._current_limit(leaf).items()}
        if not _fits(self._masters[leaf], requests, usable, share):
            return _NOT_ACTIVATED.format("Queue")
        part = max(leaf.rules.minimum_user_share, 1 / len(self._users[leaf] | {job.user}))
        own, factor = self._masters[leaf, job.user], leaf.rules.user_limit_factor
        if own and factor < inf and not _fits(own, requests, guaranteed, share * part * factor):
            return _NOT_ACTIVATED.format("User")
        return None

    def _current_limit(self, queue: Queue) -> Amounts:
        """Return what the queue could hold now: what its siblings leave of the parent's limit, up to its maximum."""
        if not (parent := queue.parent):
            return self._cluster
        own, all_used, maximum = self.used[queue], self.used[parent], self.maximum[queue]
        above = self._current_limit(parent)
        return {name: min(most - all_used[name] + own[name], maximum[name]) for name, most in above.items()}


def _holders(job: Job) -> list[object]:
    return [holder for queue in job.terms.upwards() for holder in (queue, (queue, job.user))]


def _limit_on(queue: Queue, user: str) -> tuple[Resources, float]:
    """Return the resources and the number of applications that YuniKorn's `limits` allow a user in a queue."""
    found = (limit for name in (user, "*") for limit in queue.rules.user_limits if name in limit.users)
    return next(((limit.resources, limit.applications) for limit in found), ({}, inf))


def _amounts(share: float | Resources, whole: Amounts) -> Amounts:
    return dict(share) if isinstance(share, dict) else {name: amount * share for name, amount in whole.items()}


def _ratio(used: Mapping[str, float], whole: Amounts) -> float:
    return max((used.get(name, 0) / amount for name, amount in whole.items() if amount), default=0.0)


def _fits(used: Counter[str], more: Resources, most: Mapping[str, float], times: float = 1.0) -> bool:
    return all(used[name] + amount <= most[name] * times * _SLACK for name, amount in more.items() if name in most)
