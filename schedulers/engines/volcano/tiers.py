"""A configuration's plugins, and how their answers are combined."""

from collections.abc import Callable
from functools import partial
from typing import Any

from apiserver.model.run_errors import users_error
from schedulers.engines.kube.framework.status import AttemptError
from schedulers.engines.volcano.api import Plugin, Snapshot
from schedulers.engines.volcano.config import Configuration, PluginSettings
from schedulers.engines.volcano.jobs import Job, Queue, Task, created_at
from schedulers.extensions import FAILURES

Hook = Callable[..., Any]
Key = list[Any]


class Tiers:
    """Calls the plugins at each extension point, and combines their answers by Volcano's rules."""

    def __init__(self, config: Configuration) -> None:
        self._made = [[(each, each.make()) for each in tier] for tier in config.tiers]
        self.has_users_plugins = any(not each.is_built_in for tier in config.tiers for each in tier)
        self._open, self._invalid = self._all("open"), self._all("job_invalid")
        self._queue_order, self._job_order = self._all("queue_order"), self._all("job_order")
        self._task_order, self._ready = self._all("task_order"), self._all("job_ready")
        self._enqueued = self._all("job_enqueued")
        self._overused, self._allocatable = self._all("overused"), self._all("allocatable")
        self._preemptive, self._victim_queue_order = self._all("preemptive"), self._all("victim_queue_order")
        self._refuse_enqueue, self._overdue_to_enqueue = self._votes("refuse_enqueue")
        self._pipelined, self._overdue_to_pipeline = self._votes("job_pipelined")
        self._starving = self._first_tier("job_starving")
        self.preemptable = partial(_victims, self._by_tier("preemptable"))
        self.reclaimable = partial(_victims, self._by_tier("reclaimable"))

    def open(self, snapshot: Snapshot) -> None:
        for hook in self._open:
            hook(snapshot)

    def queue_key(self, queue: Queue) -> Key:
        assert queue.raw
        return [*[hook(queue) for hook in self._queue_order], created_at(queue.raw), queue.name]

    def job_key(self, job: Job) -> Key:
        return [*[hook(job) for hook in self._job_order], job.age, job.number]

    def task_key(self, task: Task) -> Key:
        return [*[hook(task) for hook in self._task_order], task]

    def in_victim_order(self, task: Task, candidates: list[Task]) -> list[Task]:
        """Sort candidates for eviction in the reverse of the queue, job and task orders. A job's age has no part."""
        if len(candidates) < 2:
            return candidates
        jobs = {victim.job: [hook(victim.job) for hook in self._job_order] for victim in candidates}
        queues: dict[Queue, Key] = {job.queue: [] for job in jobs}
        for queue in queues if len(queues) > 1 else ():
            queues[queue] = [*[hook(task, queue) for hook in self._victim_queue_order], *self.queue_key(queue)]
        return sorted(candidates, key=lambda v: (queues[v.job.queue], jobs[v.job], self.task_key(v)), reverse=True)

    def why_invalid(self, job: Job) -> str | None:
        return _first_reason(self._invalid, job)

    def why_not_enqueued(self, job: Job) -> str | None:
        if self._overdue_to_enqueue and any(hook(job) for hook in self._overdue_to_enqueue):
            return None
        return _first_reason(self._refuse_enqueue, job)

    def enqueued(self, job: Job) -> None:
        for hook in self._enqueued:
            hook(job)

    def is_ready(self, job: Job) -> bool:
        return _all_agree(self._ready, job)

    def is_pipelined(self, job: Job) -> bool:
        return _all_agree(self._pipelined, job) or any(hook(job) for hook in self._overdue_to_pipeline)

    def is_starving(self, job: Job) -> bool:
        return bool(self._starving) and _all_agree(self._starving, job)

    def is_overused(self, queue: Queue) -> bool:
        return any(hook(queue) for hook in self._overused)

    def is_allocatable(self, task: Task) -> bool:
        return _all_agree(self._allocatable, task)

    def is_preemptive(self, task: Task) -> bool:
        return _all_agree(self._preemptive, task)

    def _votes(self, point: str) -> tuple[list[Hook], list[Hook]]:
        """Return the hooks of the first tier that votes, and the `job_overdue` hooks of the tiers before it."""
        overdue: list[Hook] = []
        for tier in self._made:
            if votes := [hook for each in tier if (hook := _hook(*each, point))]:
                return votes, overdue
            overdue += [
                hook for each in tier if point not in each[0].disabled and (hook := _hook(*each, "job_overdue"))
            ]
        return [], overdue

    def _by_tier(self, point: str) -> list[list[Hook]]:
        tiers = [[hook for each in tier if (hook := _hook(*each, point))] for tier in self._made]
        return [tier for tier in tiers if tier]

    def _all(self, point: str) -> list[Hook]:
        return [hook for tier in self._by_tier(point) for hook in tier]

    def _first_tier(self, point: str) -> list[Hook]:
        return next(iter(self._by_tier(point)), [])


def _hook(settings: PluginSettings, plugin: Plugin, point: str) -> Hook | None:
    """Return the plugin's method for the extension point, or None if it is disabled or not overridden."""
    if point in settings.disabled or getattr(type(plugin), point) is getattr(Plugin, point):
        return None
    method: Hook = getattr(plugin, point)
    return method if settings.is_built_in else partial(_guarded, settings.name, point, method)


def _guarded(name: str, point: str, method: Hook, *arguments: object) -> Any:
    """Call a user's plugin, convert its answer to the expected type, and name the plugin in any error."""
    try:
        answer = method(*arguments)
        if point.endswith("_order"):
            return tuple(map(float, answer)) if isinstance(answer, tuple) else (float(answer),)
        return list(answer) if point in ("preemptable", "reclaimable") else answer
    except AttemptError as error:
        raise AttemptError(f'running {point} plugin "{name}": {error}') from error
    except FAILURES as error:
        raise users_error(f"the plugin {name} failed in {point}", error) from error


def _all_agree(hooks: list[Hook], subject: object) -> bool:
    for hook in hooks:  # noqa: SIM110  (a generator costs more than the hooks)
        if not hook(subject):
            return False
    return True


def _first_reason(hooks: list[Hook], job: Job) -> str | None:
    for hook in hooks:
        if reason := hook(job):
            return str(reason)
    return None


def _victims(tiers: list[list[Hook]], task: Task, candidates: list[Task]) -> list[Task]:
    """Return the victims that all plugins of a tier allow. The first tier that leaves any victim decides alone."""
    for tier in tiers:
        victims: list[Task] = []
        for hook in tier:
            allowed = set(hook(task, candidates))
            # As upstream, the next plugin starts afresh after two plugins whose victims have nothing in common.
            victims = [victim for victim in victims or candidates if victim in allowed]
            if not allowed:
                break
        if victims:
            return victims
    return []
