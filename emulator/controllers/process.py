"""The controllers that every cluster runs, as one process."""

from apiserver.client.context import Context
from apiserver.model.core.heartbeats import HeartbeatTiming
from emulator.addons.autoscaling.supply import Supply
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.limits import Limits
from emulator.controllers.built_in import add_built_in_controllers


class Controllers:
    """The controller manager: every controller, on one set of shared caches."""

    def __init__(self, context: Context, supply: Supply, limits: Limits, heartbeat: HeartbeatTiming) -> None:
        self._caches = Caches(context)
        add_built_in_controllers(context, self._caches, supply, limits, heartbeat)

    async def start(self) -> None:
        await self._caches.start()
