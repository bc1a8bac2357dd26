"""The monolithic scheduler: all schedulers run in one process, share one cell, and take turns."""

import asyncio
from random import Random

from apiserver.client.clocks.clock import Clock
from schedulers.model import CellFeed, ConcurrencyModel, Context, Replica, ReplicaPolicy, Traits, View


class Monolithic(ConcurrencyModel):
    """Only one scheduler thinks at a time, so none conflict, but a slow one holds up the others."""

    traits = Traits(one_turn=True)
    advice = {"schedulerQueue": "cut the think time, or use a model whose schedulers do not take turns"}

    def policies(self, context: Context, replicas: list[Replica], feed: CellFeed) -> list[ReplicaPolicy]:
        shared = SharedTurn(context.clock, context.random("monolith"))
        return [_TurnPolicy(context, replica, feed, shared) for replica in replicas]


class SharedTurn:
    """A lock that goes to whoever has the oldest work. Work of the same age is served in a random order."""

    def __init__(self, clock: Clock, random: Random) -> None:
        self._clock, self._random = clock, random
        self._taken = False
        self._waiting: list[tuple[float, asyncio.Future[None]]] = []

    def take(self, queued_at: float) -> asyncio.Future[None]:
        granted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.append((queued_at, granted))
        if not self._taken:
            self._taken = True
            self.pass_on()
        return granted

    def pass_on(self) -> None:
        # The grant waits for the clock to settle, so that the last holder can ask again if it has more work.
        self._clock.settle().add_done_callback(self._grant)

    def _grant(self, _: object) -> None:
        self._waiting = [entry for entry in self._waiting if not entry[1].done()]
        self._taken = bool(self._waiting)
        if self._waiting:
            min(self._waiting, key=lambda entry: (entry[0], self._random.random()))[1].set_result(None)


class _TurnPolicy(ReplicaPolicy):
    """Lets its replica decide only while the replica holds the shared turn."""

    def __init__(self, context: Context, replica: Replica, feed: CellFeed, shared: SharedTurn) -> None:
        super().__init__(context, replica, feed)
        self._shared = shared

    async def begin_turn(self, queued_at: float) -> View:
        await self._shared.take(queued_at)
        return self.view()

    def end_turn(self) -> None:
        self._shared.pass_on()
