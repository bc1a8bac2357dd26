"""The pool of unschedulable pods, and the queueing hints that move them out of it."""

from collections.abc import Callable, Hashable, Sequence
from math import ceil
from typing import Any

from msgspec import Struct, msgpack

from apiserver.client.clocks.clock import Clock, Timer
from apiserver.model.core.pod import Pod
from apiserver.model.run_errors import RunError, attributed
from schedulers.engines.kube.framework.events import ANY_EVENT, OFFER_ANSWERED, UNPLACED_POD_ADDED, Hint, always
from schedulers.engines.kube.framework.plugin import Plugin
from schedulers.engines.kube.framework.status import AttemptError
from schedulers.engines.kube.plugins import BUILT_IN
from schedulers.engines.kube.queue.queued_pod import QueuedPod
from schedulers.extensions import FAILURES

MAX_SECONDS_IN_POOL = 300.0
FLUSH_PERIOD_SECONDS = 30.0

_ONLY_IF_NAMED = (OFFER_ANSWERED, UNPLACED_POD_ADDED)  # ANY_EVENT does not cover these events


class _Group:
    """The pods that the same plugins rejected. A hint runs once for each set of pods that differ only in name."""

    def __init__(self, plugins: Sequence[Plugin]) -> None:
        self.equivalent: dict[Hashable, dict[str, QueuedPod]] = {}
        # What a user's plugin or an extender depends on is unknown, so the flush always retries these pods.
        self.has_unknown_causes = not plugins or any(plugin.name not in BUILT_IN for plugin in plugins)
        self._hints: dict[str, list[Hint]] = {} if plugins else {ANY_EVENT: [always]}
        for plugin in plugins:
            for event, hint in plugin.hints().items():
                self._hints.setdefault(event, []).append(hint)

    def hints_for(self, event: str) -> list[Hint]:
        own = self._hints.get(event, [])
        return own if event in _ONLY_IF_NAMED else own + self._hints.get(ANY_EVENT, [])


class _Entry(Struct):
    queued: QueuedPod
    group: _Group
    equivalence_key: Hashable
    changes: int  # the pool's count of events when the pod entered
    skips_backoff: bool


class Pool:
    """Holds each rejected pod until an event may have made it schedulable, or until the periodic flush."""

    def __init__(self, clock: Clock, release: Callable[[QueuedPod, bool], None]) -> None:
        self._clock, self._release = clock, release
        self._groups: dict[tuple[Plugin, ...], _Group] = {}
        self.entries: dict[str, _Entry] = {}  # oldest first
        self._flush: Timer | None = None
        self._last: dict[str, int] = {}  # the value of `changes` at the latest event of each kind
        self.changes = 0  # counts all events

    def add(self, queued: QueuedPod, plugins: tuple[Plugin, ...], skips_backoff: bool = False) -> None:
        group, pod = self._groups.get(plugins) or self._groups.setdefault(plugins, _Group(plugins)), queued.pod
        if queued.in_flight and queued.popped_at != self.changes and self._has_missed(queued, group):
            self._release(queued, skips_backoff)
            return
        equivalence_key = queued.equivalence_key = queued.equivalence_key or _equivalence_key(pod)
        group.equivalent.setdefault(equivalence_key, {})[pod.uid] = queued
        self.entries[pod.uid] = _Entry(queued, group, equivalence_key, self.changes, skips_backoff)
        if group.has_unknown_causes and not self._flush:
            self._plan_flush(self._clock.now())

    def remove(self, uid: str) -> bool:
        if (entry := self.entries.pop(uid, None)) is None:
            return False
        del entry.group.equivalent[entry.equivalence_key][uid]
        if not entry.group.equivalent[entry.equivalence_key]:
            del entry.group.equivalent[entry.equivalence_key]
        return True

    def notify(self, event: str, old: Any, new: Any) -> None:
        """Move out the pods for which a queueing hint says that the event may help."""
        self.changes += 1
        self._last[event] = self.changes
        if not self.entries:
            return
        own = old.uid if type(old) is Pod else None  # a pod is not retried for room that it gave back itself
        for group in list(self._groups.values()):
            if group.equivalent and (hints := group.hints_for(event)):
                freed = list(group.equivalent.values())
                if always not in hints:
                    freed = [pods for pods in freed if _should_requeue(hints, next(iter(pods.values())).pod, old, new)]
                self._move_out([uid for pods in freed for uid in pods if uid != own])
        if self.entries and not self._flush:
            self._plan_flush(next(iter(self.entries.values())).queued.since)

    def empty(self) -> None:
        self._move_out(list(self.entries))
        self._groups.clear()

    def _has_missed(self, queued: QueuedPod, group: _Group) -> bool:
        """Return whether an event that may help came while the pod was waiting for an extender or at Permit."""
        return any(last > queued.popped_at and group.hints_for(event) for event, last in self._last.items())

    def _move_out(self, uids: list[str]) -> None:
        for uid in uids:
            entry = self.entries[uid]
            self.remove(uid)
            self._release(entry.queued, entry.skips_backoff)

    def _plan_flush(self, since: float) -> None:
        due = max(since + MAX_SECONDS_IN_POOL, self._clock.now())
        when = ceil(due / FLUSH_PERIOD_SECONDS + 1e-9) * FLUSH_PERIOD_SECONDS
        self._flush = self._clock.call_at(when, self._flush_old, background=True)

    def _flush_old(self) -> None:
        """Retry pods that have waited too long, which is upstream's guard against a wrong hint.

        A pod stays if no event has come since it entered, because another attempt would have the same result.
        """
        limit = self._clock.now() - MAX_SECONDS_IN_POOL
        stale = [
            entry for entry in self.entries.values() if entry.changes != self.changes or entry.group.has_unknown_causes
        ]
        young = [entry.queued.since for entry in stale if entry.queued.since >= limit]
        self._flush = None
        if young:
            self._plan_flush(min(young))
        self._move_out([entry.queued.pod.uid for entry in stale if entry.queued.since < limit])


def _equivalence_key(pod: Pod) -> Hashable:
    """Return a key that is equal for pods to which every queueing hint gives the same answer."""
    if "volumes" in pod.shape.spec:  # an ephemeral volume's claim is named after its pod
        return pod.uid
    return pod.shape, pod.namespace, msgpack.encode((pod.labels, pod.annotations))


def _should_requeue(hints: list[Hint], pod: Pod, old: Any, new: Any) -> bool:
    try:
        return any(hint(pod, old, new) for hint in hints)
    except FAILURES as error:
        if not isinstance(error, AttemptError) and isinstance(failure := attributed(error), RunError):
            raise failure from error
        return True  # as upstream, a failing hint must not strand a pod
