"""The controller of Reservations: their owners, their end, and their removal. The scheduler places them."""

from math import inf

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.apis.koordinator.reservation import (
    ALLOCATED,
    FAILED,
    SUCCEEDED,
    Reservation,
    allocated_from,
    parse_reservation,
)
from apiserver.model.apis.quota_kinds import RESERVATIONS
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.objects import EMPTY, Obj, condition_of, conditions_with, parse_timestamp
from apiserver.model.values.duration import parse_duration
from apiserver.model.values.quantity import Resources, add_resources, format_resources
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.reconciler import Reconciler

_KEPT_SECONDS = 86400.0  # after a Reservation has ended: upstream's default gcDurationSeconds


class ReservationController(Reconciler):
    """Ends a Reservation when it expires, loses its node or, with `allocateOnce`, gets an owner."""

    resource, source = RESERVATIONS, "ReservationController"

    def __init__(self, context: Context, caches: Caches) -> None:
        super().__init__(context, caches)
        caches.pod_handlers.append(self._pod_changed)
        caches.node_handlers.append(self._node_changed)

    async def sync(self, obj: Obj) -> None:
        if not (obj.get("status") or EMPTY).get("nodeName"):
            return
        reservation, now = parse_reservation(obj), self.clock.unix_time()
        if reservation.phase in (SUCCEEDED, FAILED):
            ended = (condition_of(obj, "Ready") or EMPTY).get("lastTransitionTime")
            due = parse_timestamp(ended or obj["metadata"]["creationTimestamp"]) + _KEPT_SECONDS
            if now >= due:
                await self.change(obj, requests.delete(RESERVATIONS, obj))
        elif now >= (due := _expiry(reservation)) or reservation.node not in self.caches.nodes:
            await self.report(obj, self._ended(obj, FAILED, "Expired"))
        else:
            await self.report(obj, self._allocation(reservation))
        if now < due < inf:
            self.enqueue(reservation.name, due - now + 1e-3, background=True)

    def _allocation(self, reservation: Reservation) -> Obj:
        pods = self.caches.pods_on(reservation.node)
        owners = sorted(
            (p for p in pods if not p.finished and allocated_from(p) == reservation.uid), key=lambda p: p.uid
        )
        allocated: Resources = {}
        for pod in owners:
            add_resources(
                allocated, {k: each for k, each in pod.shape.requests.items() if k in reservation.allocatable}
            )
        status = {
            "currentOwners": [{"namespace": pod.namespace, "name": pod.name, "uid": pod.uid} for pod in owners] or None,
            "allocated": (dict.fromkeys(reservation.allocatable) | format_resources(allocated)) if allocated else None,
        }
        is_spent = owners and reservation.spec.allocate_once
        return status | self._ended(reservation.raw, SUCCEEDED, SUCCEEDED) if is_spent else status

    def _ended(self, obj: Obj, phase: str, reason: str) -> Obj:
        now = self.clock.timestamp()
        ready = {"type": "Ready", "status": "False", "reason": reason, "lastProbeTime": now, "lastTransitionTime": now}
        return {"phase": phase, "conditions": conditions_with(obj, ready)}

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        for uid in {allocated_from(pod) for pod in (old, new) if pod and pod.node and ALLOCATED in pod.annotations}:
            for key, obj in self.objects.items():
                if obj["metadata"]["uid"] == uid:
                    self.enqueue(key)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        for key in self.objects if new is None else ():
            self.enqueue(key)


def _expiry(reservation: Reservation) -> float:
    """Return the Unix time at which the Reservation expires. A `ttl` of 0 turns `expires` off too."""
    if not (ttl := parse_duration(reservation.spec.ttl)):
        return inf
    expires = reservation.spec.expires.timestamp() if reservation.spec.expires else inf
    return min(expires, parse_timestamp(reservation.raw["metadata"]["creationTimestamp"]) + ttl)
