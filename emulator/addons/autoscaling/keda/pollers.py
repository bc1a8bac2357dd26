"""What the controllers of ScaledObjects and ScaledJobs share: a loop for each object, the finalizer and conditions."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.pod import Pod
from apiserver.model.input.fields import InputError
from apiserver.model.objects import EMPTY, Obj, key_of
from apiserver.model.values.selectors import Selector
from emulator.addons.autoscaling.keda.readings import Reading, Sources
from emulator.addons.autoscaling.keda.triggers import Trigger
from emulator.addons.autoscaling.pods.workloads import Workloads, set_status
from emulator.addons.autoscaling.ticker import Ticker
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.ownership import finalizer_removal

SOURCE, FINALIZER = "keda-operator", "finalizer.keda.sh"
_MESSAGES = {
    "ScalerActive": "Scaling is performed because triggers are active",
    "ScalerNotActive": "Scaling is not performed because triggers are not active",
    "ScalerCooldown": "Scaler cooling down because triggers are not active",
}


class Poller(ABC):
    """The loop of one version of an object. It skips the polls at which nothing can change."""

    resource: ClassVar[str]

    def __init__(
        self, context: Context, caches: Caches, workloads: Workloads, obj: Obj, triggers: list[Trigger], period: int
    ) -> None:
        self.obj, self.triggers, self.is_stopped = obj, triggers, False
        self._context, self._caches, self._workloads = context, caches, workloads
        self._clock, self._namespace = context.clock, obj["metadata"]["namespace"]
        self._ticker = Ticker(context.clock, caches, period, self.turn)
        self._sources = Sources(context.clock, workloads, self._pods_of)
        self._conditions: dict[str, tuple[bool | str, str, str]] = {}
        self._errors: list[str] = []

    @abstractmethod
    async def _poll(self, now: float) -> Obj:
        """Act on the triggers, and return the changes to the status."""

    @abstractmethod
    def input_changed(self) -> None:
        """Look again, as a metric or a pod that a trigger reads has changed."""

    async def finalize(self) -> None:
        await self._context.client.send(finalizer_removal(self.resource, self.obj, FINALIZER))

    def stop(self) -> None:
        self.is_stopped = True
        self._workloads.forget(self)

    async def turn(self, now: float) -> None:
        await self._caches.synced.wait()
        await self._workloads.refresh()
        if not self.is_stopped:
            types = ",".join(dict.fromkeys(trigger.type for trigger in self.triggers))
            status = await self._poll(now) | {"triggersTypes": types}
            if not self.is_stopped:
                set_status(self._context, self.resource, self.obj, status, self._conditions)

    def _pods_of(self, selector: Selector) -> list[Pod]:
        return list(self._workloads.select(self._namespace, selector, self, self.input_changed).pods.values())

    def _show_pause(self, is_paused: bool) -> None:
        kind = self.obj["kind"]
        self._conditions["Ready"] = True, f"{kind}Ready", f"{kind} is defined correctly and is ready for scaling"
        self._conditions["Paused"] = is_paused, kind + ("Paused" if is_paused else "Unpaused"), ""

    def _show_activity(self, reason: str, error: str, readings: list[Reading]) -> None:
        self._conditions["Active"] = reason == "ScalerActive", reason, _MESSAGES[reason]
        errors = [each.error for each in readings if each.error]
        if error:
            self._conditions["Ready"] = False if error == "TriggerError" else "Unknown", error, errors[0]
        for message in errors:
            if message not in self._errors:
                self._event("Warning", "KEDAScalerFailed", message)
        self._errors = errors

    def _wake_for(self, readings: list[Reading], at: float) -> None:
        """A schedule never ends, so its timer does not keep a run going."""
        self._ticker.wake(min(at, self._workloads.holds_until))
        self._ticker.wake(min((each.ends for each in readings), default=math.inf), background=True)

    def _event(self, type_: str, reason: str, message: str) -> None:
        self._context.log("%s", message)
        self._context.emit_event(self.obj, type_, reason, message, SOURCE)


class Pollers:
    """Keeps a Poller for each object of one kind. `make` takes the object, and the poller of its last version."""

    def __init__(
        self, context: Context, workloads: Workloads, resource: str, make: Callable[[Obj, Poller | None], Poller]
    ) -> None:
        self._context, self._resource, self._make = context, resource, make
        self.by_key: dict[str, Poller] = {}
        workloads.on_named.append(self._metric_changed)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        before = self.by_key.get(key := key_of(new or old or EMPTY))
        if before and new and _version(new) == _version(before.obj):
            before.obj = new
        else:
            self._replace(key, new, before)
        if new:
            self._keep_finalizer(new, self.by_key.get(key))

    def _replace(self, key: str, new: Obj | None, before: Poller | None) -> None:
        if before:
            self.by_key.pop(key).stop()
        if new:
            is_same = before and before.obj["metadata"]["uid"] == new["metadata"]["uid"]
            try:
                poller = self.by_key[key] = self._make(new, before if is_same else None)
            except InputError as error:  # an earlier release has stored it
                why = False, f"{new['kind']}CheckFailed", str(error).removeprefix(": ")
                return set_status(self._context, self._resource, new, {}, {"Ready": why})
            if "deletionTimestamp" not in new["metadata"]:
                self._context.clock.spawn(poller.turn(self._context.clock.now()))

    def _keep_finalizer(self, obj: Obj, poller: Poller | None) -> None:
        """A write that meets a conflict is made again when the newer version arrives."""
        metadata, client = obj["metadata"], self._context.client
        finalizers, is_deleted = metadata.get("finalizers") or [], "deletionTimestamp" in metadata
        if is_deleted and FINALIZER in finalizers:
            if poller:
                poller.stop()
                self._context.clock.spawn(poller.finalize())
            else:
                client.submit(finalizer_removal(self._resource, obj, FINALIZER), lambda _: None)
        elif not is_deleted and FINALIZER not in finalizers:
            change = {"finalizers": [*finalizers, FINALIZER], "resourceVersion": metadata["resourceVersion"]}
            client.submit(requests.patch(self._resource, obj, {"metadata": change}), lambda _: None)

    def _metric_changed(self, name: str) -> None:
        for poller in self.by_key.values():
            if any(name in trigger.sources for trigger in poller.triggers):
                poller.input_changed()


def _version(obj: Obj) -> tuple[object, ...]:
    return obj["spec"], *(obj["metadata"].get(key) for key in ("uid", "labels", "annotations"))
