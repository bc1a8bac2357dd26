"""A kubelet's line to the API server, which a fault may cut."""

from enum import IntEnum
from typing import NamedTuple

from apiserver.client.context import Context
from apiserver.client.rate_limit import TokenBucket
from apiserver.model.core.pod import Pod
from apiserver.model.emulation.control_plane import RateLimit
from apiserver.model.emulation.distributions import Distribution
from apiserver.model.emulation.timings import NO_LATENCY
from apiserver.model.objects import Obj
from apiserver.model.requests import Request

_REQUESTS_FOR_A_STATUS = 2  # upstream's status manager gets the pod, and then patches it


class Outage(IntEnum):
    NONE = 0
    SILENT = 1  # the kubelet works on, unheard
    STOPPED = 2  # the containers run on without it
    POWERED_OFF = 3


class KubeletTimings(NamedTuple):
    """What a scenario says about how fast its kubelets are."""

    start: Distribution = NO_LATENCY.start  # from a pod's admission to Running
    limit: RateLimit | None = None  # on each kubelet's requests
    exempt: frozenset[str] = frozenset()  # the names of the schedulers for whose pods the limit does not hold


class Link:
    """Samples for the recorder do not go through here: they are what happened, heard or not."""

    __slots__ = ("_bucket", "_timings", "context", "outage", "stopped")

    def __init__(self, context: Context, timings: KubeletTimings) -> None:
        self.context, self.outage, self.stopped = context, Outage.NONE, False
        self._timings = timings
        self._bucket: TokenBucket | None = None  # made on first use, as many nodes never get a pod

    @property
    def is_behind(self) -> bool:
        """Whether the request that was made last is yet to be sent, or never will be."""
        return bool(self.outage) or (self._bucket is not None and self._bucket.has_waiting)

    def cut(self, outage: Outage) -> None:
        """Requests that wait for their tokens are lost. The kubelet reports afresh when it comes back."""
        if self._bucket:
            self._bucket.drop_waiting()
            self._bucket = None
        self.outage = max(self.outage, outage)
        self.stopped = self.outage >= Outage.STOPPED

    def restore(self) -> Outage:
        """The worst that happened."""
        outage, self.outage, self.stopped = self.outage, Outage.NONE, False
        return outage

    def send(self, request: Request) -> None:
        if not self.outage:
            self.context.client.submit(request)

    def send_about(self, pod: Pod, request: Request) -> None:
        """A pod's status or its deletion. Only these wait for the limit: heartbeats and events have other clients."""
        limit = self._timings.limit
        if limit is None or self.outage or pod.shape.scheduler in self._timings.exempt:
            self.send(request)
        else:
            count = 1 if request.verb == "delete" else _REQUESTS_FOR_A_STATUS
            (self._bucket or self._new_bucket(limit)).call(count, self.context.client.submit, request)

    def spend_on_first_status(self, pod: Pod) -> None:
        """Upstream reports an admitted pod as ContainerCreating first, which is left out here."""
        limit = self._timings.limit
        if limit is not None and pod.shape.scheduler not in self._timings.exempt:
            (self._bucket or self._new_bucket(limit)).reserve(_REQUESTS_FOR_A_STATUS)

    def _new_bucket(self, limit: RateLimit) -> TokenBucket:
        self._bucket = TokenBucket(self.context.clock, limit)
        return self._bucket

    def event(self, about: Obj, type_: str, reason: str, message: str, source: str = "kubelet") -> None:
        if not self.outage:
            self.context.emit_event(about, type_, reason, message, source)
