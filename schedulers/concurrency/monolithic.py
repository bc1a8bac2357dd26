"""All schedulers in one process, with one state and one turn."""

import asyncio
from random import Random

from apiserver.client.clocks.clock import Clock
from apiserver.client.context import Context
from schedulers.concurrency.model import Model
from schedulers.feed import CellFeed
from schedulers.settings import Replica
from schedulers.view import View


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
        # Once things have settled, the last holder has asked again if it has more work.
        self._clock.settle().add_done_callback(self._grant)

    def _grant(self, _: object) -> None:
        self._waiting = [entry for entry in self._waiting if not entry[1].done()]
        self._taken = bool(self._waiting)
        if self._waiting:
            min(self._waiting, key=lambda entry: (entry[0], self._random.random()))[1].set_result(None)


class Monolithic(Model):
    def __init__(self, context: Context, replica: Replica, feed: CellFeed, shared: SharedTurn) -> None:
        super().__init__(context, replica, feed)
        self._shared = shared

    async def begin_turn(self, queued_at: float) -> View:
        await self._shared.take(queued_at)
        return self.view()

    def end_turn(self) -> None:
        self._shared.pass_on()
