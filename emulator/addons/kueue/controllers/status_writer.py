"""Changes a Workload's status in memory, and stores it."""

from collections.abc import Callable
from functools import partial

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import Reply
from emulator.addons.kueue.api.names import WORKLOADS
from emulator.addons.kueue.api.status import valid_states
from emulator.addons.kueue.quota.workload import Workload
from emulator.controllers.base.limits import limited_client
from emulator.controllers.base.retries import send_once


class StatusWriter:
    """Writes Workloads' conditions and events, within Kueue's limit on requests."""

    def __init__(self, context: Context, on_checks: Callable[[Workload], None]) -> None:
        """`on_checks` is called when another controller has changed a Workload's admission checks."""
        self._context, self._clock, self._on_checks = context, context.clock, on_checks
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
        request = requests.patch_status(WORKLOADS, workload.raw, status)
        if "admissionChecks" in fields:
            workload.unanswered_writes += 1
            self._context.client.submit(request, partial(self._checks_written, workload))
        else:
            send_once(self._context.client, request)

    def read_checks(self, workload: Workload) -> None:
        """Take over the checks' states from the stored object, unless that is older than a write of ours."""
        if workload.unanswered_writes or int(workload.raw["metadata"]["resourceVersion"]) < workload.checks_version:
            return
        stored = {each["name"]: each for each in valid_states(workload.raw)}
        if (states := [stored.get(each["name"], each) for each in workload.checks]) != workload.checks:
            workload.status["admissionChecks"] = states
            self._on_checks(workload)
        if any(each["name"] not in stored for each in workload.checks) and not workload.unanswered_writes:
            self.store(workload, admissionChecks=workload.checks)  # a controller has written only its own check

    def spend(self, workload: Workload, writes: int = 0, events: int = 0) -> None:
        """Spend tokens for the writes and events that real Kueue would send, and that are not sent here."""
        if self._limited and not self._limited.is_exempt(workload.raw):
            if writes:
                self._limited.bucket.reserve(writes)
                self._limited.unlimited.count_unsent(writes)
            for _ in range(events):
                self._limited.spend_on_event(workload.uid)

    def _checks_written(self, workload: Workload, reply: Reply) -> None:
        workload.unanswered_writes -= 1
        if reply.ok:
            workload.checks_version = int(reply.body["metadata"]["resourceVersion"])
            self.read_checks(workload)

    def event(self, about: Obj, reason: str, message: str, type_: str = "Normal") -> None:
        self._context.emit_event(about, type_, reason, message, "kueue-admission")
