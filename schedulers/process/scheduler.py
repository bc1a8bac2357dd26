"""One scheduler process: a cell, and the replicas that share it."""

from apiserver.client.context import Context
from schedulers.feed import CellFeed
from schedulers.model import ConcurrencyModel
from schedulers.process.loop import SchedulingLoop
from schedulers.process.swaps import Swaps, follow
from schedulers.settings import Replica
from schedulers.shared.feed import SharedFeed, Sharing


class SchedulerProcess:
    """Runs a scheduling loop for each of its replicas.

    `place` is the process's position in the order in which the schedulers of a run open their watches.
    """

    def __init__(
        self,
        context: Context,
        replicas: list[Replica],
        model: ConcurrencyModel,
        swaps: Swaps,
        place: int = 0,
        sharing: Sharing | None = None,
    ) -> None:
        self._context, self._replicas, self._swaps, self._place = context, replicas, swaps, place
        self._feed = SharedFeed(context, sharing, replicas[0]) if sharing else CellFeed(context)
        self._policies = model.policies(context, replicas, self._feed)
        self._loops = [
            SchedulingLoop(context, replica, self._feed, policy)
            for replica, policy in zip(replicas, self._policies, strict=True)
        ]

    async def start(self) -> None:
        for replica, loop in zip(self._replicas, self._loops, strict=True):
            await loop.engine.start()
            if configs := self._swaps.get(name := replica.scheduler.name):
                await follow(self._context, name, configs, loop.engine.reconfigure)
        # On the virtual clock the earlier watcher hears of a pod first, and so wins a race between equal think times.
        await self._context.clock.go_after(self._place)
        await self._feed.start()
        for policy, loop in zip(self._policies, self._loops, strict=True):
            await policy.start()
            self._context.clock.spawn(loop.run())
