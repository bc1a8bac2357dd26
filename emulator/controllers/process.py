"""The controllers that every cluster runs, as one process."""

from apiserver.client.context import Context
from emulator.addons.autoscaling.supply import Supply
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.limits import Limits
from emulator.controllers.built_in import add_built_in_controllers


class Controllers:
    def __init__(self, context: Context, supply: Supply, limits: Limits) -> None:
        self._caches = Caches(context)
        add_built_in_controllers(context, self._caches, supply, limits)

    async def start(self) -> None:
        await self._caches.start()
