"""client-go's work queue: a few workers take keys in the order of their arrival."""

from collections import deque
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from apiserver.client.clocks.clock import Clock

K = TypeVar("K", bound=Hashable)


class WorkQueue(Generic[K]):
    """A queue that holds each key at most once. A key added while a worker has it is queued when that worker ends."""

    def __init__(self, clock: Clock, workers: int, work: Callable[[K, float], None]) -> None:
        """`work` gets a key and the time at which the key was added. It must call `done`, at once or later."""
        self._clock, self._idle, self._work = clock, workers, work
        self._added: dict[K, float] = {}
        self._waiting: deque[K] = deque()
        self._processing: set[K] = set()
        self._is_dispatching = False

    def add(self, key: K) -> None:
        if key not in self._added:
            self._added[key] = self._clock.now()
            if key not in self._processing:
                self._waiting.append(key)
                self._dispatch()

    def done(self, key: K) -> None:
        self._processing.remove(key)
        self._idle += 1
        if key in self._added:
            self._waiting.append(key)
        if self._waiting:
            self._dispatch()

    def _dispatch(self) -> None:
        if self._is_dispatching:
            return
        self._is_dispatching = True
        while self._idle and self._waiting:
            self._idle -= 1
            self._processing.add(key := self._waiting.popleft())
            self._work(key, self._added.pop(key))
        self._is_dispatching = False
