"""The base of an operator's controller."""

from datetime import datetime

from apiserver.model import requests
from apiserver.model.errors import ApiError
from apiserver.model.kinds import PODS, SERVICES
from apiserver.model.objects import EMPTY, Labels, Obj, controller_reference, key_of
from emulator.controllers.base.reconciler import Reconciler, is_deleted
from emulator.controllers.workloads.pod_owner import slow_start

_ROUNDING = 1e-3


class Conditions:
    """An object's conditions during a sync. `items` is what to write."""

    def __init__(self, obj: Obj, now: str) -> None:
        self._now = now
        self.items: list[Obj] = list((obj.get("status") or EMPTY).get("conditions") or ())

    def holds(self, type_: str) -> bool:
        return any(each["type"] == type_ and each.get("status") == "True" for each in self.items)

    def set(self, type_: str, reason: str, message: str = "") -> bool:
        """Make a condition hold, and return whether it did not before. The newest condition is the last."""
        if self.holds(type_):
            return False
        others = [each for each in self.items if each["type"] != type_]
        self.items = [*others, self._condition(type_, "True", reason, message)]
        return True

    def clear(self, type_: str, reason: str = "", message: str = "") -> bool:
        """Make a condition false if it holds, and return whether it did."""
        held = self.holds(type_)
        for index, each in enumerate(self.items):
            if held and each["type"] == type_:
                why = (reason, message) if reason else (each.get("reason", ""), each.get("message", ""))
                self.items[index] = self._condition(type_, "False", *why)
        return held

    def _condition(self, type_: str, status: str, reason: str, message: str) -> Obj:
        return {"type": type_, "status": status, "reason": reason, "message": message, "lastTransitionTime": self._now}


class Operator(Reconciler):
    """A controller that creates and deletes the parts of its objects. Like controller-runtime's, it has one worker."""

    workers = 1

    async def create(self, owner: Obj, resource: str, *objects: Obj, reason: str = "FailedCreate") -> None:
        """Create objects. At a refusal, record an event with `reason`, and raise ApiError."""
        for batch in slow_start(list(objects)):
            for reply in await self.write(owner, *(requests.create(resource, each) for each in batch)):
                if not reply.ok:
                    self.event(owner, reason, f"Error creating: {reply.body['message']}", "Warning")
                    # A name that is taken is no passing conflict, so the retry must back off.
                    raise ApiError(500, "InternalError", reply.body["message"])

    async def delete(self, owner: Obj, resource: str, *objects: Obj, propagation: str = "Background") -> None:
        doomed = (each for each in objects if not is_deleted(each))
        await self.change(owner, *(requests.delete(resource, each, propagation=propagation) for each in doomed))

    async def create_pods(self, owner: Obj, pods: list[Obj]) -> None:
        await self.create(owner, PODS, *pods, reason="FailedCreatePod")

    async def ensure_service(self, owner: Obj, name: str, selector: Labels, parent: Obj | None = None) -> None:
        """Create a headless Service if there is none. kube-scheduler spreads the pods that a Service selects."""
        spec = {"clusterIP": "None", "selector": selector, "publishNotReadyAddresses": True}
        service = child_of(parent or owner, name, spec)
        if key_of(service) not in self.caches.watch(SERVICES):
            await self.create(owner, SERVICES, service)

    def has_passed(self, obj: Obj, seconds: float | None, since: datetime | None) -> bool:
        """Return whether so many seconds have passed since a time. If they have yet to, sync again when they have."""
        if seconds is None or since is None:
            return False
        if (left := since.timestamp() + seconds - self.clock.unix_time()) > _ROUNDING:
            self.enqueue(key_of(obj), left)
        return left <= _ROUNDING


def child_of(owner: Obj, name: str, spec: Obj, labels: Obj = EMPTY, annotations: Obj = EMPTY) -> Obj:
    """Return an object that `owner` controls."""
    metadata = {"name": name, "namespace": owner["metadata"]["namespace"]}
    metadata |= {key: dict(tags) for key, tags in (("labels", labels), ("annotations", annotations)) if tags}
    return {"metadata": metadata | {"ownerReferences": [controller_reference(owner)]}, "spec": spec}
