"""The three queues: active, backing off, and unschedulable."""

from collections.abc import Callable
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count

from apiserver.client.clock import Clock
from apiserver.model.pod import Pod

INITIAL_BACKOFF_SECONDS = 1.0
MAX_BACKOFF_SECONDS = 10.0


@dataclass(slots=True)
class QueuedPod:
    pod: Pod
    since: float
    failures: int = 0
    message: str = ""  # why it last failed
    gone: bool = False

    @property
    def backoff_ends(self) -> float:
        return self.since + min(INITIAL_BACKOFF_SECONDS * 2.0 ** min(self.failures - 1, 10), MAX_BACKOFF_SECONDS)


class SchedulingQueue:
    def __init__(self, clock: Clock, wake: Callable[[], None]) -> None:
        self._clock, self._wake = clock, wake
        self._order = count()
        self._known: dict[str, QueuedPod] = {}
        self._active: list[tuple[int, float, int, QueuedPod]] = []
        self._backoff: list[tuple[float, int, QueuedPod]] = []
        self._unschedulable: dict[str, QueuedPod] = {}
        self.moves = 0  # how often the cluster has changed in a way that may help

    def add(self, pod: Pod) -> None:
        if (queued := self._known.get(pod.uid)) is None:
            queued = self._known[pod.uid] = QueuedPod(pod, self._clock.now())
            self._activate(queued)
        elif pod.shape is not queued.pod.shape and pod.uid in self._unschedulable:
            del self._unschedulable[pod.uid]
            self._back_off(queued)
        queued.pod = pod

    def remove(self, uid: str) -> None:
        if queued := self._known.pop(uid, None):
            queued.gone = True
            self._unschedulable.pop(uid, None)

    def peek(self) -> QueuedPod | None:
        """An empty active queue borrows from the backoff queue, as upstream's does."""
        now = self._clock.now()
        while self._backoff and (self._backoff[0][0] <= now or self._backoff[0][-1].gone):
            self._activate(heappop(self._backoff)[-1])
        while self._active and self._active[0][-1].gone:
            heappop(self._active)
        heap = self._active or self._backoff
        return heap[0][-1] if heap else None

    def pop(self) -> QueuedPod:
        return heappop(self._active)[-1] if self._active else heappop(self._backoff)[-1]

    def rejected(self, queued: QueuedPod, moves_at_view: int) -> None:
        queued.failures, queued.since = queued.failures + 1, self._clock.now()
        if self.moves != moves_at_view:
            self._back_off(queued)
        elif not queued.gone:
            self._unschedulable[queued.pod.uid] = queued

    def errored(self, queued: QueuedPod) -> None:
        """After an error, backoff is served in full."""
        queued.failures, queued.since = queued.failures + 1, self._clock.now()
        self._clock.call_at(queued.backoff_ends, self._activate, queued)

    def retry_unschedulable(self) -> None:
        self.moves += 1
        for queued in self._unschedulable.values():
            self._back_off(queued)
        self._unschedulable.clear()

    def _activate(self, queued: QueuedPod) -> None:
        heappush(self._active, (-queued.pod.shape.priority, queued.since, next(self._order), queued))
        self._wake()

    def _back_off(self, queued: QueuedPod) -> None:
        heappush(self._backoff, (queued.backoff_ends, next(self._order), queued))
        self._wake()
