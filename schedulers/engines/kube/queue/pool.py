"""Rejected pods, and the hints that say when one is worth another attempt."""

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

_ONLY_IF_NAMED = (OFFER_ANSWERED, UNPLACED_POD_ADDED)


class _Group:
    """The pods that the same plugins rejected. A hint is asked once for all that differ only in name."""

    def __init__(self, plugins: Sequence[Plugin]) -> None:
        self.alike: dict[Hashable, dict[str, QueuedPod]] = {}
        # What others' code depends on is not known, so its pods are retried even if nothing has changed.
        self.is_opaque = not plugins or any(plugin.name not in BUILT_IN for plugin in plugins)
        self._hints: dict[str, list[Hint]] = {} if plugins else {ANY_EVENT: [always]}
        for plugin in plugins:
            for event, hint in plugin.hints().items():
                self._hints.setdefault(event, []).append(hint)

    def hints_for(self, event: str) -> list[Hint]:
        own = self._hints.get(event, [])
        return own if event in _ONLY_IF_NAMED else own + self._hints.get(ANY_EVENT, [])


class _Stay(Struct):
    queued: QueuedPod
    group: _Group
    likeness: Hashable
    changes: int  # the pool's count when the pod came
    skips_backoff: bool


class Pool:
    def __init__(self, clock: Clock, release: Callable[[QueuedPod, bool], None]) -> None:
        self._clock, self._release = clock, release
        self._groups: dict[tuple[Plugin, ...], _Group] = {}
        self._stays: dict[str, _Stay] = {}  # oldest first
        self._flush: Timer | None = None
        self._last: dict[str, int] = {}  # `changes` at the latest event of each kind
        self.changes = 0

    def add(self, queued: QueuedPod, plugins: tuple[Plugin, ...], skips_backoff: bool = False) -> None:
        group, pod = self._groups.get(plugins) or self._groups.setdefault(plugins, _Group(plugins)), queued.pod
        if queued.in_flight and queued.popped_at != self.changes and self._has_missed(queued, group):
            self._release(queued, skips_backoff)
            return
        likeness = queued.likeness = queued.likeness or _likeness(pod)
        group.alike.setdefault(likeness, {})[pod.uid] = queued
        self._stays[pod.uid] = _Stay(queued, group, likeness, self.changes, skips_backoff)
        if group.is_opaque and not self._flush:
            self._plan_flush(self._clock.now())

    def remove(self, uid: str) -> bool:
        if (stay := self._stays.pop(uid, None)) is None:
            return False
        del stay.group.alike[stay.likeness][uid]
        if not stay.group.alike[stay.likeness]:
            del stay.group.alike[stay.likeness]
        return True

    def notify(self, event: str, old: Any, new: Any) -> None:
        self.changes += 1
        self._last[event] = self.changes
        if not self._stays:
            return
        own = old.uid if type(old) is Pod else None  # the room that a pod gave back is no news to it
        for group in list(self._groups.values()):
            if group.alike and (hints := group.hints_for(event)):
                freed = list(group.alike.values())
                if always not in hints:
                    freed = [pods for pods in freed if _any_says_yes(hints, next(iter(pods.values())).pod, old, new)]
                self._let_out([uid for pods in freed for uid in pods if uid != own])
        if self._stays and not self._flush:
            self._plan_flush(next(iter(self._stays.values())).queued.since)

    def empty(self) -> None:
        self._let_out(list(self._stays))
        self._groups.clear()

    def _has_missed(self, queued: QueuedPod, group: _Group) -> bool:
        """While an extender or Permit kept it waiting."""
        return any(last > queued.popped_at and group.hints_for(event) for event, last in self._last.items())

    def _let_out(self, uids: list[str]) -> None:
        for uid in uids:
            stay = self._stays[uid]
            self.remove(uid)
            self._release(stay.queued, stay.skips_backoff)

    def _plan_flush(self, since: float) -> None:
        due = max(since + MAX_SECONDS_IN_POOL, self._clock.now())
        when = ceil(due / FLUSH_PERIOD_SECONDS + 1e-9) * FLUSH_PERIOD_SECONDS
        self._flush = self._clock.call_at(when, self._flush_old, background=True)

    def _flush_old(self) -> None:
        """Upstream's safety net against a wrong hint. With nothing changed, the answer would be the same."""
        limit = self._clock.now() - MAX_SECONDS_IN_POOL
        stale = [stay for stay in self._stays.values() if stay.changes != self.changes or stay.group.is_opaque]
        young = [stay.queued.since for stay in stale if stay.queued.since >= limit]
        self._flush = None
        if young:
            self._plan_flush(min(young))
        self._let_out([stay.queued.pod.uid for stay in stale if stay.queued.since < limit])


def _likeness(pod: Pod) -> Hashable:
    if "volumes" in pod.shape.spec:  # an ephemeral volume's claim is named after its pod
        return pod.uid
    return pod.shape, pod.namespace, msgpack.encode((pod.labels, pod.annotations))


def _any_says_yes(hints: list[Hint], pod: Pod, old: Any, new: Any) -> bool:
    try:
        return any(hint(pod, old, new) for hint in hints)
    except FAILURES as error:
        if not isinstance(error, AttemptError) and isinstance(failure := attributed(error), RunError):
            raise failure from error
        return True  # as upstream: a pod must not be lost to a broken hint
