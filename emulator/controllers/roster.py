"""The controllers that every cluster runs, as one process."""

from apiserver.client.context import Component, Context
from emulator.controllers.job import JobController


class Controllers:
    def __init__(self, context: Context) -> None:
        self._controllers: list[Component] = [JobController(context)]

    async def start(self) -> None:
        for controller in self._controllers:
            await controller.start()
