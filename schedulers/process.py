"""One scheduler process: a cell, and the replicas that share it."""

from collections.abc import Callable

from apiserver.client.context import Context
from schedulers.concurrency.model import Model
from schedulers.feed import CellFeed
from schedulers.loop import SchedulingLoop
from schedulers.settings import Replica

MakeModel = Callable[[Context, Replica, CellFeed], Model]


class SchedulerProcess:
    def __init__(self, context: Context, replicas: list[Replica], make_model: MakeModel) -> None:
        self._context = context
        self._feed = CellFeed(context)
        self._models = [make_model(context, replica, self._feed) for replica in replicas]
        self._loops = [
            SchedulingLoop(context, replica, self._feed, model)
            for replica, model in zip(replicas, self._models, strict=True)
        ]

    async def start(self) -> None:
        for loop in self._loops:
            await loop.engine.start()
        await self._feed.start()
        for model, loop in zip(self._models, self._loops, strict=True):
            await model.start()
            self._context.clock.spawn(loop.run())
