"""The controllers of Kubernetes and of the add-ons, as one process."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from apiserver.client.context import Context
from apiserver.client.named import NamedClient
from apiserver.model.core.heartbeats import HeartbeatTiming
from apiserver.model.kinds import Kinds
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.catalog import Catalog
from emulator.controllers.base.controller_context import ControllerContext, Start
from emulator.controllers.base.limits import Limits
from emulator.controllers.built_in import add_built_in_controllers

_IN_KUBERNETES = ("autoscaling",)  # upstream runs the HPA in kube-controller-manager, under that name


class AddOnControllers(NamedTuple):
    """The function that starts an add-on's controllers, and the settings that it is given."""

    name: str
    start: Start
    settings: Any


class Controllers:
    """The controller manager: every controller, on one set of shared caches."""

    def __init__(
        self,
        context: Context,
        kinds: Kinds,
        limits: Limits,
        heartbeat: HeartbeatTiming,
        add_ons: Sequence[AddOnControllers],
    ) -> None:
        self._caches = Caches(context, kinds)
        shared = ControllerContext(context, self._caches, Catalog(context, self._caches), limits)
        add_built_in_controllers(shared, heartbeat)
        for name, start, settings in add_ons:
            limit = limits.control_plane.add_ons.get(name)
            own = context if name in _IN_KUBERNETES else replace(context, client=NamedClient(context.client, name))
            start(replace(shared, context=own.named(name), limit=limit, settings=settings))

    async def start(self) -> None:
        await self._caches.start()
