"""Changes a Workload's status in memory, and stores it."""

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.objects import EMPTY, Obj
from emulator.addons.kueue.api.names import WORKLOADS
from emulator.addons.kueue.quota.workload import Workload
from emulator.controllers.base.limits import limited_client
from emulator.controllers.base.retries import send_once


class StatusWriter:
    """Writes Workloads' conditions and events, within Kueue's limit on requests."""

    def __init__(self, context: Context) -> None:
        self._context, self._clock = context, context.clock
        self._limited = limited_client(context)

    def mark(self, workload: Workload, type_: str, holds: bool, reason: str, message: str) -> bool:
        """Set a condition in memory, and return whether that changed it."""
        old = workload.conditions.get(type_, EMPTY)
        new = {"type": type_, "status": str(holds), "reason": reason, "message": message}
        if new.items() <= old.items():
            return False
        if old.get("status") != new["status"]:
            old, workload.changed_at[type_] = {"lastTransitionTime": self._clock.timestamp()}, self._clock.unix_time()
        workload.conditions[type_] = old | new
        return True

    def store(self, workload: Workload, **fields: object) -> None:
        """Send the conditions and these fields to the API server. A field that is None is removed."""
        workload.status = {key: value for key, value in (workload.status | fields).items() if value is not None}
        status: Obj = {"conditions": list(workload.conditions.values()), **fields}
        send_once(self._context.client, requests.patch_status(WORKLOADS, workload.raw, status))

    def spend(self, workload: Workload, writes: int = 0, events: int = 0) -> None:
        """Spend tokens for the writes and events that real Kueue would send, and that are not sent here."""
        if self._limited and not self._limited.is_exempt(workload.raw):
            if writes:
                self._limited.bucket.reserve(writes)
            for _ in range(events):
                self._limited.spend_on_event(workload.uid)

    def event(self, about: Obj, reason: str, message: str, type_: str = "Normal") -> None:
        self._context.emit_event(about, type_, reason, message, "kueue-admission")
