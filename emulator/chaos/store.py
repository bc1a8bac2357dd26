"""A wrapper that makes a store behave as if etcd were down, paused, cut off or slow."""

from collections.abc import Callable
from typing import NamedTuple

from apiserver.client.clocks.clock import Clock, Timer
from apiserver.client.transports.link import HEALTHY, Condition
from apiserver.storage.store import TIMEOUT_SECONDS, Group, Snapshot, Store, StoreError


class _Held(NamedTuple):
    """A write that a fault is holding back."""

    group: Group
    done: Callable[[StoreError | None], None]
    timer: Timer


class ImpairedStore:
    """A store under faults. A write during a pause or a partition waits, and times out as it would on etcd."""

    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self._clock, self._condition = store, clock, HEALTHY
        self._held: _Held | None = None

    def put(self, condition: Condition) -> None:
        self._condition = condition
        if held := self._take():
            self.write(held.group, held.done)

    async def open(self) -> Snapshot:
        if self._condition.dead or self._silent:
            raise StoreError("etcd does not answer")
        return await self._store.open()

    def write(self, group: Group, done: Callable[[StoreError | None], None]) -> None:
        delay = self._condition.request_delay
        if self._condition.dead:
            done(StoreError("etcd does not answer: connection refused"))
        elif self._silent or delay >= TIMEOUT_SECONDS:
            self._held = _Held(group, done, self._clock.call_later(TIMEOUT_SECONDS, self._time_out))
        elif delay:
            self._held = _Held(group, done, self._clock.call_later(delay, self._release))
        else:
            self._store.write(group, done)

    async def close(self) -> None:
        await self._store.close()

    @property
    def _silent(self) -> bool:
        return self._condition.paused or self._condition.cut_off

    def _take(self) -> _Held | None:
        held, self._held = self._held, None
        if held:
            held.timer.cancel()
        return held

    def _release(self) -> None:
        if held := self._take():
            self._store.write(held.group, held.done)

    def _time_out(self) -> None:
        """Fail the held write.

        Unless etcd was cut off, the write has reached it, and takes effect although the writer has given up.
        """
        held, error = self._take(), StoreError("etcd does not answer: deadline exceeded")
        assert held
        if self._condition.cut_off:
            held.done(error)
        else:
            self._store.write(held.group, lambda _: held.done(error))
