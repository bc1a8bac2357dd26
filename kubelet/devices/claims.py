"""The kubelet's check of a pod's ResourceClaims: the pod starts only once each is allocated and reserved for it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from apiserver.client.clocks.clock import Timer
from apiserver.client.context import Context
from apiserver.client.informer import Informer, unparsed
from apiserver.model.core.pod import Pod
from apiserver.model.devices.pod_claims import (
    allocation_of,
    claim_name,
    consumers_of,
    entries_of,
    is_reserved_for,
    serves,
)
from apiserver.model.errors import ApiError
from apiserver.model.kinds import RESOURCE_CLAIMS
from apiserver.model.objects import EMPTY, Obj, object_key
from apiserver.model.requests import Reply, Request
from kubelet.link import Link
from kubelet.pods.worker import PodWorker

SYNC_SECONDS = 60.0  # how often a kubelet looks at a pod again


@dataclass(eq=False)
class _Waiter:
    worker: PodWorker
    link: Link
    start: Callable[[], None]
    failed_at: float | None = None  # None while an attempt is under way
    retry: Timer | None = None


class ClaimChecks:
    """Holds back the pods of all kubelets until their claims pass.

    Upstream tries a pod again at each sync. Here only the first sync that can succeed is played, and a watch of the
    claims tells which that is. The watch begins at the first failure.
    """

    def __init__(self, context: Context) -> None:
        self._context, self._clock = context, context.clock
        self._waiters: dict[str, _Waiter] = {}  # by the pod's UID
        self._claims: Informer[Obj] | None = None

    def check(self, worker: PodWorker, link: Link, start: Callable[[], None]) -> None:
        """Call `start` once the pod's claims pass."""
        waiter = self._waiters[worker.pod.uid] = _Waiter(worker, link, start)
        self._try(waiter)

    def forget(self, worker: PodWorker) -> None:
        if (waiter := self._waiters.pop(worker.pod.uid, None)) and waiter.retry:
            waiter.retry.cancel()

    def resume(self, worker: PodWorker) -> None:
        """Check a waiting pod afresh after an outage, in which its requests were lost."""
        if waiter := self._waiters.get(worker.pod.uid):
            self.forget(worker)
            self.check(worker, waiter.link, waiter.start)

    def _try(self, waiter: _Waiter) -> None:
        waiter.failed_at = waiter.retry = None
        self._fetch(waiter, waiter.worker.pod, 0)

    def _fetch(self, waiter: _Waiter, pod: Pod, first: int) -> None:
        """Get the pod's claims from the server one by one, from the entry at `first`."""
        for index, entry in list(enumerate(entries_of(pod.raw)))[first:]:
            if (name := claim_name(pod.raw, entry)) is None:
                self._fail(waiter, f'pod "{pod.key}": ResourceClaim not created yet')
                return
            if name:
                request = Request("get", RESOURCE_CLAIMS, pod.namespace, name)
                waiter.link.ask_about(pod, request, partial(self._fetched, waiter, pod, index))
                return
        self.forget(waiter.worker)
        waiter.start()

    def _fetched(self, waiter: _Waiter, pod: Pod, index: int, reply: Reply) -> None:
        if self._waiters.get(pod.uid) is not waiter or waiter.link.outage:
            return
        entry = entries_of(pod.raw)[index]
        if not reply.ok:
            self._fail(waiter, f"fetch ResourceClaim {claim_name(pod.raw, entry)}: {reply.body['message']}")
        elif fault := claim_fault(pod, entry, reply.body):
            self._fail(waiter, fault)
        else:
            self._fetch(waiter, pod, index + 1)

    def _fail(self, waiter: _Waiter, cause: str) -> None:
        waiter.failed_at, pod = self._clock.now(), waiter.worker.pod
        message = f"Failed to prepare dynamic resources: prepare dynamic resources: {cause}"
        waiter.link.context.log("%s cannot start pod %s: %s", pod.node, pod.key, cause)
        waiter.link.event(pod.raw, "Warning", "FailedPrepareDynamicResources", message)
        waiter.worker.sync()
        if self._claims is None:
            self._claims = Informer(self._context, RESOURCE_CLAIMS, unparsed, self._claim_changed)
            self._clock.spawn(_start_if_served(self._claims))
        elif all(self._passes(pod, entry, self._claims.objects) for entry in entries_of(pod.raw)):
            self._retry_at_next_sync(waiter)

    def _passes(self, pod: Pod, entry: Obj, claims: dict[str, Obj]) -> bool:
        name = claim_name(pod.raw, entry)
        claim = claims.get(object_key(pod.namespace, name or ""))
        return name == "" or (claim is not None and not claim_fault(pod, entry, claim))

    def _claim_changed(self, old: Obj | None, new: Obj | None) -> None:
        for consumer in consumers_of(new or EMPTY) if self._waiters else ():
            if waiter := self._waiters.get(consumer.get("uid", "")):
                self._retry_at_next_sync(waiter)

    def _retry_at_next_sync(self, waiter: _Waiter) -> None:
        if waiter.failed_at is not None and waiter.retry is None:
            wait = SYNC_SECONDS - (self._clock.now() - waiter.failed_at) % SYNC_SECONDS
            waiter.retry = self._clock.call_later(wait, self._try, waiter)


async def _start_if_served(claims: Informer[Obj]) -> None:
    with suppress(ApiError):  # a real cluster may not serve this version, or not to this user; the pod then waits
        await claims.start()


def claim_fault(pod: Pod, entry: Obj, claim: Obj) -> str | None:
    """Say why the pod may not use the claim for this entry of its `resourceClaims`, if it may not."""
    name, uid = claim["metadata"]["name"], claim["metadata"]["uid"]
    if not serves(claim, pod.raw, entry):
        return f"ResourceClaim {pod.namespace}/{name} was not created for pod {pod.key} (pod is not owner)"
    if not is_reserved_for(claim, pod.uid):
        return f"pod {pod.name} ({pod.uid}) is not allowed to use ResourceClaim {name} ({uid})"
    return f"ResourceClaim {name}: not allocated" if allocation_of(claim) is None else None
