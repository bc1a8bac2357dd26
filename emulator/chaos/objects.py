"""Fault objects: creating one starts its fault, and deleting it calls the fault off."""

import asyncio

from apiserver.client.clocks.clock import resolve
from apiserver.client.context import Context
from apiserver.client.informer import Informer, unparsed
from apiserver.model import requests
from apiserver.model.emulation.fault import read_fault
from apiserver.model.input.fields import Field, InputError
from apiserver.model.kinds import FAULTS
from apiserver.model.objects import EMPTY, Obj
from emulator.chaos.injector import FaultInjector
from emulator.chaos.targets import RefusedError, ResolvedTarget


class FaultObjects:
    """Watches Fault objects, has the injector play each one, and keeps their status up to date."""

    def __init__(self, context: Context, injector: FaultInjector) -> None:
        self._context, self._injector = context, injector
        self._playing: dict[str, asyncio.Future[None]] = {}  # by the Fault's UID, the future that calls it off

    async def start(self) -> None:
        await Informer(self._context, FAULTS, unparsed, self._changed).start()

    def _changed(self, old: Obj | None, new: Obj | None) -> None:
        if old and (new is None or "deletionTimestamp" in new["metadata"]):
            if called_off := self._playing.pop(old["metadata"]["uid"], None):
                resolve(called_off, None)
        elif new and old is None:
            phase = (new.get("status") or EMPTY).get("phase")
            if phase == "Active":
                self._report(new, {"phase": "Done", "message": "it ended with the run that it was part of"})
            elif phase not in ("Done", "Refused"):
                called_off = self._playing[new["metadata"]["uid"]] = asyncio.get_running_loop().create_future()
                self._context.clock.call_later(0.0, lambda: self._context.clock.spawn(self._play(new, called_off)))

    async def _play(self, obj: Obj, called_off: asyncio.Future[None]) -> None:
        strikes = 0

        async def announce(targets: list[ResolvedTarget]) -> None:
            """Write the status before the strike, because the strike may take the API server down."""
            nonlocal strikes
            strikes += len(targets)
            status = {"phase": "Active", "strikes": strikes, "targets": [str(resolved.target) for resolved in targets]}
            await self._context.client.send(requests.patch_status(FAULTS, obj, status))

        try:
            fault = read_fault(Field.of(obj.get("spec") or {}, "spec"))
            await self._injector.play(obj["metadata"]["name"], fault, called_off, announce)
        except (InputError, RefusedError) as error:
            self._report(obj, {"phase": "Refused", "message": str(error)})
            self._context.emit_event(obj, "Warning", "Refused", str(error), "chaos")
        else:
            self._report(obj, {"phase": "Done"})
        self._playing.pop(obj["metadata"]["uid"], None)

    def _report(self, obj: Obj, status: Obj) -> None:
        self._context.client.submit(requests.patch_status(FAULTS, obj, status))
