"""Finds a node for each pending Reservation."""

from functools import partial

from msgspec.structs import replace

from apiserver.client.clocks.clock import Timer
from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.apis.koordinator.reservation import AVAILABLE, PENDING, Reservation, parse_reservation
from apiserver.model.apis.quota_kinds import RESERVATIONS
from apiserver.model.objects import EMPTY, Obj, condition_of
from apiserver.model.requests import Reply
from apiserver.model.values.quantity import format_resources
from schedulers.engines.kube.api import Handle
from schedulers.engines.kube.plugins.reservations.holds import Holds


class Placer:
    """Tries the pending Reservations after each change that may help, and before the next pod's cycle."""

    def __init__(self, context: Context, handle: Handle) -> None:
        self._context, self._handle, self._holds = context, handle, handle.cell.follower(Holds)
        self._timer: Timer | None = None
        self._tried: object = None  # the state of the cluster in which the pending Reservations last failed
        self._reported: dict[str, str] = {}  # the last message of each pending Reservation, by UID

    def start(self) -> None:
        self._handle.catalog.listeners[RESERVATIONS].append(self._retry_soon)
        self._handle.on_cell_change.append(self._cell_changed)
        self._cell_changed()

    def stop(self) -> None:
        self._handle.catalog.listeners[RESERVATIONS].remove(self._retry_soon)
        self._handle.on_cell_change.remove(self._cell_changed)
        if self._timer:
            self._timer.cancel()

    def place_pending(self) -> None:
        catalog, holds = self._handle.catalog, self._holds
        holds.refresh(catalog)
        state = catalog.versions[RESERVATIONS], self._handle.cell.moves(), self._handle.cell.layout, len(holds.chosen)
        if state == self._tried:
            return
        self._tried = state
        pending = {
            each.uid: each for each in catalog.all_parsed(RESERVATIONS, parse_reservation) if each.phase == PENDING
        }
        holds.chosen = {uid: node for uid, node in holds.chosen.items() if uid in pending}
        self._reported = {uid: message for uid, message in self._reported.items() if uid in pending}
        for each in sorted(pending.values(), key=lambda each: -each.pod.shape.priority):
            if each.uid not in holds.chosen and (found := self._handle.choose_node(replace(each.pod, node=""))):
                if found[0]:
                    self._make_available(each, found[0])
                else:
                    self._report_failure(each, found[1])

    def _cell_changed(self) -> None:
        if self._handle.catalog.objects[RESERVATIONS]:
            self._retry_soon()

    def _retry_soon(self, *_: object) -> None:
        if not self._timer:
            self._timer = self._context.clock.call_later(0.0, self._retry)

    def _retry(self) -> None:
        self._timer = None
        self.place_pending()

    def _make_available(self, reservation: Reservation, node: str) -> None:
        self._holds.chosen[reservation.uid] = node
        self._holds.refresh(self._handle.catalog)
        self._context.log("reserved room on %s for %s", node, reservation.name)
        conditions = [self._condition("Scheduled", "True", "Scheduled"), self._condition("Ready", "True", AVAILABLE)]
        allocatable = format_resources(reservation.allocatable)
        status = {"phase": AVAILABLE, "nodeName": node, "allocatable": allocatable, "conditions": conditions}
        self._write(reservation, status)

    def _report_failure(self, reservation: Reservation, message: str) -> None:
        stored = (condition_of(reservation.raw, "Scheduled") or EMPTY).get("message")
        if message != self._reported.get(reservation.uid, stored):
            self._reported[reservation.uid] = message
            condition = self._condition("Scheduled", "False", "Unschedulable") | {"message": message}
            self._write(reservation, {"phase": PENDING, "conditions": [condition]})

    def _condition(self, type_: str, status: str, reason: str) -> Obj:
        now = self._context.clock.timestamp()
        return {"type": type_, "status": status, "reason": reason, "lastProbeTime": now, "lastTransitionTime": now}

    def _write(self, reservation: Reservation, status: Obj) -> None:
        """Write only over the version that was read, because another replica may have placed the Reservation."""
        request = requests.patch_status(RESERVATIONS, reservation.raw, status, "koord-scheduler")
        request.body["metadata"]["resourceVersion"] = reservation.raw["metadata"]["resourceVersion"]
        self._context.client.submit(request, partial(self._written, reservation))

    def _written(self, reservation: Reservation, reply: Reply) -> None:
        if not reply.ok:
            self._holds.chosen.pop(reservation.uid, None)
            self._reported.pop(reservation.uid, None)
            if reply.code == 409 and self._handle.catalog.get(RESERVATIONS, reservation.name) is not reservation.raw:
                self._retry_soon()
