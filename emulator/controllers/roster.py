"""The controllers that every cluster runs, as one process."""

from apiserver.client.context import Context
from emulator.controllers.autoscaling.supply import Supply
from emulator.controllers.built_in import add_built_in_controllers
from emulator.controllers.caches import Caches


class Controllers:
    def __init__(self, context: Context, supply: Supply) -> None:
        self._caches = Caches(context)
        add_built_in_controllers(context, self._caches, supply)

    async def start(self) -> None:
        await self._caches.start()
