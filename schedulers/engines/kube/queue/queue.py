"""The active queue and the backoff queue, and how pods move between them and the pool."""

from collections.abc import Callable
from heapq import heappop, heappush
from math import floor
from typing import Any, Protocol

from apiserver.client.clocks.clock import Clock
from apiserver.model.core.pod import Pod
from apiserver.model.devices.objects import claim_uses
from schedulers.engines.kube.framework.events import UNPLACED_POD_ADDED
from schedulers.engines.kube.framework.plugin import Plugin
from schedulers.engines.kube.queue.pool import Pool
from schedulers.engines.kube.queue.queued_pod import QueuedPod

_ERRORS_THAT_KEEP_A_RUN_GOING = 5


class Policy(Protocol):
    """The parts of the queue's behaviour that the configuration decides."""

    def gate(self, queued: QueuedPod) -> Plugin | None:
        """Return the PreEnqueue plugin that holds the pod back, if there is one."""

    def rank(self, queued: QueuedPod) -> tuple[float, ...]:
        """Return the pod's sort key. The lowest goes first."""

    def backoff(self, failures: int) -> float:
        """Return the seconds to wait after this many failed attempts."""


class SchedulingQueue:
    """The pods that wait to be scheduled, as in upstream's PriorityQueue."""

    def __init__(self, clock: Clock, policy: Policy, wake: Callable[[], None]) -> None:
        self._clock, self._policy, self._wake = clock, policy, wake
        self.pool = Pool(clock, self._release)
        self._known: dict[str, QueuedPod] = {}
        # A heap entry ends with a ticket and the pod. The entry is skipped if the pod has another ticket by now.
        self._active: list[tuple[Any, ...]] = []
        self._backoff: list[tuple[Any, ...]] = []
        self._tickets = 0

    def get(self, uid: str) -> QueuedPod | None:
        return self._known.get(uid)

    def add(self, pod: Pod) -> None:
        queued = self._known[pod.uid] = QueuedPod(pod, self._clock.now())
        self.pool.notify(UNPLACED_POD_ADDED, None, pod)
        self._push(queued)

    def update(self, queued: QueuedPod, pod: Pod) -> None:
        old, queued.pod = queued.pod, pod
        is_same = old.shape is pod.shape and old.labels == pod.labels and old.annotations == pod.annotations
        if is_same and ("resourceClaims" not in pod.shape.spec or claim_uses(old) == claim_uses(pod)):
            return
        queued.equivalence_key = None
        if self.pool.remove(pod.uid) or queued.in_flight:
            self._release(queued, False)

    def remove(self, uid: str) -> None:
        if queued := self._known.pop(uid, None):
            queued.gone, queued.ticket = True, 0
            self.pool.remove(uid)

    def activate(self, pod: Pod) -> None:
        if queued := self._known.get(pod.uid):
            self.pool.remove(pod.uid)
            self._release(queued, True)

    def change_policy(self, policy: Policy) -> None:
        """Requeue every pod for new plugins, because the old plugins' ranks, gates and hints no longer apply."""
        self._policy = policy
        entries, self._active, self._backoff = (*self._active, *self._backoff), [], []
        for *_, ticket, queued in entries:
            if ticket == queued.ticket:
                self._release(queued, False)
        self.pool.empty()
        for queued in self._known.values():
            if queued.in_flight:
                self._release(queued, False)

    def peek(self) -> QueuedPod | None:
        """Return the next pod. If the active queue is empty, a pod that is backing off goes at once, as upstream."""
        active, backoff = self._active, self._backoff
        while backoff and (backoff[0][-2] != backoff[0][-1].ticket or backoff[0][0] <= self._clock.now()):
            entry = heappop(backoff)
            if entry[-2] == entry[-1].ticket:
                heappush(active, entry[1:])
        while active and active[0][-2] != active[0][-1].ticket:
            heappop(active)
        first: QueuedPod | None = active[0][-1] if active else backoff[0][-1] if backoff else None
        return first

    def pop(self) -> QueuedPod:
        """Remove and return the pod that `peek` has just returned."""
        queued: QueuedPod = heappop(self._active or self._backoff)[-1]
        queued.ticket, queued.in_flight, queued.popped_at, queued.woken = 0, True, self.pool.changes, None
        return queued

    def reject(self, queued: QueuedPod, plugins: tuple[Plugin, ...], skips_backoff: bool = False) -> None:
        """Put the pod in the pool. Events count from now on, but the pod is not requeued before `attempt_ended`."""
        queued.rejections, queued.errors = queued.rejections + 1, 0
        if not queued.gone and queued.woken is None:
            self.pool.add(queued, plugins, skips_backoff)

    def attempt_ended(self, queued: QueuedPod) -> None:
        queued.since, queued.in_flight = self._clock.now(), False
        if queued.woken is not None and not queued.gone:
            self._release(queued, queued.woken)

    def retry_after_error(self, queued: QueuedPod, may_recur: bool) -> None:
        """Requeue the pod after its full backoff. An error that keeps recurring does not keep a run going."""
        queued.since, queued.in_flight, queued.errors = self._clock.now(), False, queued.errors + 1
        if not queued.gone:
            self._tickets = queued.ticket = self._tickets + 1
            background = may_recur and queued.errors > _ERRORS_THAT_KEEP_A_RUN_GOING
            self._clock.call_at(
                self._backoff_ends(queued), self._end_error_backoff, queued, queued.ticket, background=background
            )

    def _end_error_backoff(self, queued: QueuedPod, ticket: int) -> None:
        if ticket == queued.ticket:
            self._push(queued)

    def _backoff_ends(self, queued: QueuedPod) -> float:
        """Return the end of the pod's backoff. Upstream rounds it down to a whole second, and waits for the next."""
        return floor(queued.since + self._policy.backoff(queued.errors or queued.rejections)) + 1.0

    def _release(self, queued: QueuedPod, skips_backoff: bool) -> None:
        """Move a pod to the active or the backoff queue. If it is in flight, the move waits for the attempt's end."""
        if queued.in_flight:
            queued.woken = skips_backoff or bool(queued.woken)
        elif skips_backoff or not queued.rejections or (ends := self._backoff_ends(queued)) <= self._clock.now():
            self._push(queued)
        else:
            self._push(queued, ends)

    def _push(self, queued: QueuedPod, backoff_ends: float | None = None) -> None:
        if gate := self._policy.gate(queued):
            queued.ticket = 0
            self.pool.add(queued, (gate,))
            return
        self._tickets = queued.ticket = self._tickets + 1
        if backoff_ends is None:
            heappush(self._active, (*self._policy.rank(queued), queued.ticket, queued))
        else:
            heappush(self._backoff, (backoff_ends, *self._policy.rank(queued), queued.ticket, queued))
        self._wake()
