"""A kubelet's connection to the API server, which a fault may cut."""

from enum import IntEnum
from typing import NamedTuple

from apiserver.client.client import OnReply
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
    """How badly a fault has hit a node, from the mildest to the worst."""

    NONE = 0
    SILENT = 1  # the kubelet keeps working, but cannot reach the API server
    STOPPED = 2  # the kubelet is down, and the containers keep running
    POWERED_OFF = 3


class KubeletTimings(NamedTuple):
    """What a scenario says about how fast its kubelets are."""

    start: Distribution = NO_LATENCY.start  # from a pod's admission to Running
    limit: RateLimit | None = None  # on each kubelet's requests
    exempt: frozenset[str] = frozenset()  # the names of the schedulers for whose pods the limit does not hold


class Link:
    """Sends a kubelet's requests and events, within its rate limit, and drops them during an outage.

    Samples for the recorder bypass the link, because they record what happened whether or not it was reported.
    """

    __slots__ = ("_bucket", "_timings", "context", "outage", "stopped")

    def __init__(self, context: Context, timings: KubeletTimings) -> None:
        self.context, self.outage, self.stopped = context, Outage.NONE, False
        self._timings = timings
        self._bucket: TokenBucket | None = None  # made on first use, as many nodes never get a pod

    @property
    def is_behind(self) -> bool:
        """Whether the latest request is still waiting for its tokens, or was dropped by an outage."""
        return bool(self.outage) or (self._bucket is not None and self._bucket.has_waiting)

    def cut(self, outage: Outage) -> None:
        """Begin an outage. Requests that wait for tokens are lost, and the kubelet reports afresh on its return."""
        if self._bucket:
            self._bucket.drop_waiting()
            self._bucket = None
        self.outage = max(self.outage, outage)
        self.stopped = self.outage >= Outage.STOPPED

    def restore(self) -> Outage:
        """End the outage, and return its worst level."""
        outage, self.outage, self.stopped = self.outage, Outage.NONE, False
        return outage

    def send(self, request: Request) -> None:
        if not self.outage:
            self.context.client.submit(request)

    def send_about(self, pod: Pod, request: Request) -> None:
        """Send a pod's status or deletion. Only these are rate limited: heartbeats and events have other clients."""
        limit = self._timings.limit
        if self.outage:
            return
        if limit is None or pod.shape.scheduler in self._timings.exempt:
            self.context.client.submit(request)
        else:
            count = 1 if request.verb == "delete" else _REQUESTS_FOR_A_STATUS
            (self._bucket or self._new_bucket(limit)).call(count, self.context.client.submit, request)

    def ask_about(self, pod: Pod, request: Request, then: OnReply) -> None:
        """Send a read that the pod needs. During an outage, no reply comes."""
        limit = self._timings.limit
        if self.outage:
            return
        if limit is None or pod.shape.scheduler in self._timings.exempt:
            self.context.client.submit(request, then)
        else:
            (self._bucket or self._new_bucket(limit)).call(1, self.context.client.submit, request, then)

    def spend_on_first_status(self, pod: Pod) -> None:
        """Spend the tokens of upstream's first status, ContainerCreating, which is not sent here."""
        limit = self._timings.limit
        if limit is not None and pod.shape.scheduler not in self._timings.exempt:
            (self._bucket or self._new_bucket(limit)).reserve(_REQUESTS_FOR_A_STATUS)

    def _new_bucket(self, limit: RateLimit) -> TokenBucket:
        self._bucket = TokenBucket(self.context.clock, limit)
        return self._bucket

    def event(self, about: Obj, type_: str, reason: str, message: str, source: str = "kubelet") -> None:
        if not self.outage:
            self.context.emit_event(about, type_, reason, message, source)
