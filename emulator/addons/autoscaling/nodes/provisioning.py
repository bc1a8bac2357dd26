"""How the Cluster Autoscaler serves ProvisioningRequests: it tries them one at a time, and books what it finds."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.pod import Pod, parse_pod
from apiserver.model.kinds import POD_TEMPLATES
from apiserver.model.objects import (
    EMPTY,
    Obj,
    controller_reference,
    key_of,
    merge_patch,
    object_key,
    parse_timestamp,
)
from emulator.addons.autoscaling.api import provisioning_requests as api
from emulator.addons.autoscaling.nodes.cloud import Cloud
from emulator.addons.autoscaling.nodes.snapshot_devices import with_future_claims
from emulator.addons.base.fields import MAX_PODS

BOOKING_SECONDS = 600.0
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 60.0, 600.0
_LIFE_SECONDS = 7 * 24 * 3600.0  # of a request that finds no capacity, and of one that is done
_FOUND = "Capacity is found in the cluster"
_OLD_CONSUMES = "cluster-autoscaler.kubernetes.io/consume-provisioning-request"


@dataclass(eq=False)
class Tracked:
    """A request of a class that the autoscaler serves."""

    raw: Obj
    spec: api.ProvisioningRequest
    conditions: dict[str, Obj] = field(default_factory=dict)  # by type, with those that are still being written
    retry_after: float = _FIRST_RETRY_SECONDS
    pods: list[Pod] = field(default_factory=list)

    def is_true(self, type_: str) -> bool:
        return self.conditions.get(type_, EMPTY).get("status") == "True"

    @property
    def is_open(self) -> bool:
        return not (self.is_true("Provisioned") or self.is_true("Failed"))

    @property
    def is_booked(self) -> bool:
        return self.is_true("Provisioned") and not (self.is_true("Failed") or self.is_true("BookingExpired"))


def consumed_by(pod: Pod) -> str | None:
    """Return the name of the request that the pod consumes."""
    return pod.annotations.get(api.CONSUMES, pod.annotations.get(_OLD_CONSUMES))


class Provisioning:
    """Keeps the requests' conditions. `wake` is called when a request needs a turn of the autoscaler."""

    def __init__(self, cloud: Cloud, context: Context, wake: Callable[[], None]) -> None:
        self._cloud, self._context, self._clock, self._wake = cloud, context, context.clock, wake
        self._tracked: dict[str, Tracked] = {}

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        known = self._tracked.get(key := key_of(new or old or EMPTY))
        if known and (not new or known.raw["metadata"]["uid"] != new["metadata"]["uid"]):
            del self._tracked[key]
            self._wake()
        if new and _is_served(spec := api.parse_provisioning_request(new)):
            request = self._tracked.setdefault(key, Tracked(new, spec))
            request.raw, before = new, dict(request.conditions)
            request.conditions |= {each["type"]: each for each in _conditions(new) if each not in _conditions(old)}
            if request is not known or request.conditions != before:
                self._wake()

    def expire(self, now: float) -> None:
        """End the bookings, the tries and the requests whose time is up."""
        for key, request in list(self._tracked.items()):
            if now > self._since(request, "Provisioned", "Failed") + _LIFE_SECONDS:
                del self._tracked[key]
                self._context.client.submit(requests.delete(api.PROVISIONING_REQUESTS, request.raw), lambda _: None)
            elif request.is_booked and now > self._since(request, "Provisioned") + BOOKING_SECONDS:
                why = "Capacity reservation time is expired"
                self._set(request, "BookingExpired", True, "CapacityReservationTimeExpired", why)
                self._wake()
            elif request.is_open and now > self._created(request) + _LIFE_SECONDS:
                self._set(request, "Failed", True, "Expired", "ProvisioningRequest is expired")

    def book(self) -> set[str]:
        """Put the booked pods in the snapshot's current trial, where they fit, and return their nodes."""
        booked = [request for request in self._tracked.values() if request.is_booked]
        pods = [pod for request in booked for pod in self._pods(request, "FailedToBookCapacity")]
        self._cloud.snapshot.place(pods)
        placed = self._cloud.snapshot.cell.pods
        return {placed[pod.uid].node for pod in pods if pod.uid in placed}

    def next_request(self, now: float) -> Tracked | None:
        """Accept and return the oldest request that is due a try."""
        for request in self._tracked.values():
            if request.is_open and now > self._retry_at(request) and self._pods(request, "FailedToCreatePods"):
                if not request.is_true("Accepted"):
                    why = "ProvisioningRequest is accepted by ClusterAutoscaler"
                    self._set(request, "Accepted", True, "Accepted", why)
                return request
        return None

    def found(self, request: Tracked, by_scale_up: bool) -> None:
        self._set(request, "Provisioned", True, "CapacityIsProvisioned" if by_scale_up else "CapacityIsFound", _FOUND)

    def not_found(self, request: Tracked) -> None:
        if request.spec.class_name == api.CHECK_CAPACITY and request.spec.parameters.get("noRetry") == "true":
            return self._set(request, "Failed", True, "CapacityIsNotFound", "CA could not find requested capacity")
        if "Provisioned" in request.conditions:
            request.retry_after = min(2 * request.retry_after, _LONGEST_RETRY_SECONDS)
        why = "Capacity is not found, CA will try to find it later."
        self._set(request, "Provisioned", False, "CapacityIsNotFound", why)

    def next_turns(self, changed_at: float) -> tuple[float, float]:
        """Return when a turn is next due, and when one is due that need not keep a run going.

        A retry is of the second sort if the cluster has not changed since the last try.
        """
        needed, idle = [math.inf], [math.inf]
        for request in self._tracked.values():
            idle.append(self._since(request, "Provisioned", "Failed") + _LIFE_SECONDS)
            if request.is_booked:
                needed.append(self._since(request, "Provisioned") + BOOKING_SECONDS)
            elif request.is_open:
                retry_at = self._retry_at(request)
                (needed if changed_at >= retry_at - request.retry_after else idle).append(max(0.0, retry_at))
                idle.append(self._created(request) + _LIFE_SECONDS)
        return min(needed) + 1, min(idle) + 1

    def _retry_at(self, request: Tracked) -> float:
        is_tried = "Provisioned" in request.conditions
        return self._since(request, "Provisioned") + request.retry_after if is_tried else -math.inf

    def _since(self, request: Tracked, *types: str) -> float:
        """Return when the first of these conditions was last set, or infinity if the request has none of them."""
        found = (request.conditions[type_] for type_ in types if type_ in request.conditions)
        return min((self._time_of(each.get("lastTransitionTime"), request) for each in found), default=math.inf)

    def _created(self, request: Tracked) -> float:
        return self._time_of(None, request)

    def _time_of(self, timestamp: str | None, request: Tracked) -> float:
        """Return a timestamp on the run's clock. The request's creation stands for one that cannot be read."""
        try:
            unix = parse_timestamp(timestamp or "")
        except ValueError:
            unix = parse_timestamp(request.raw["metadata"]["creationTimestamp"])
        return round(unix - self._clock.unix_time() + self._clock.now(), 3)

    def _pods(self, request: Tracked, failure: str) -> list[Pod]:
        """Return the pods that the request stands for. If it cannot have any, it fails with the reason `failure`."""
        namespace, pod_sets = request.raw["metadata"]["namespace"], request.spec.pod_sets
        templates = {name: self._cloud.caches.raw(POD_TEMPLATES, object_key(namespace, name)) for name, _ in pod_sets}
        if missing := [name for name, template in templates.items() if template is None]:
            self._set(request, "Failed", True, failure, f"missing pod templates: {','.join(missing)}")
        elif sum(count for _, count in pod_sets) > MAX_PODS:
            self._set(request, "Failed", True, failure, f"its pods are past the limit of {MAX_PODS:,}")
        elif not request.pods:
            try:
                for index, (name, count) in enumerate(pod_sets):
                    request.pods += _pods_of(request.raw, (templates[name] or EMPTY)["template"], index, count)
            except (KeyError, ValueError) as error:  # an earlier release stored PodTemplates unchecked
                self._set(request, "Failed", True, failure, f"a pod template is not valid: {error}")
        return [] if request.is_true("Failed") else request.pods

    def _set(self, request: Tracked, type_: str, status: bool, reason: str, message: str) -> None:
        request.conditions[type_] = {
            "type": type_,
            "status": str(status),
            "observedGeneration": request.raw["metadata"].get("generation", 1),
            "lastTransitionTime": self._clock.timestamp(),
            "reason": reason,
            "message": message,
        }
        self._context.log("ProvisioningRequest %s: %s is %s: %s", key_of(request.raw), type_, status, reason)
        change = {"conditions": list(request.conditions.values())}
        write = requests.patch_status(api.PROVISIONING_REQUESTS, request.raw, change)
        self._context.client.submit(write, lambda _: None)


def _conditions(raw: Obj | None) -> list[Obj]:
    return ((raw or EMPTY).get("status") or EMPTY).get("conditions") or []


def _is_served(spec: api.ProvisioningRequest) -> bool:
    """A request that names a `processorInstance` is for another autoscaler."""
    if spec.class_name == api.CHECK_CAPACITY:
        return not spec.parameters.get("processorInstance")
    return spec.class_name == api.ATOMIC_SCALE_UP


def _with_requests(container: Obj) -> Obj:
    """In a pod, a limit stands for a request that is not given."""
    resources = container.get("resources") or {}
    return container | {
        "resources": resources | {"requests": resources.get("limits", {}) | resources.get("requests", {})}
    }


def _pods_of(request: Obj, template: Obj, index: int, count: int) -> list[Pod]:
    own, name = request["metadata"], f"{request['metadata']['name']}-{index}"
    metadata = {"name": name, "namespace": own["namespace"], "ownerReferences": [controller_reference(request)]}
    spec = {key: list(map(_with_requests, template["spec"].get(key, ()))) for key in ("containers", "initContainers")}
    first = parse_pod(merge_patch(template, {"metadata": metadata, "spec": spec}))
    return [
        with_future_claims(replace(first, uid=f"{own['uid']}-{index}-{n}", name=f"{name}-{n}", key=f"{first.key}-{n}"))
        for n in range(count)
    ]
