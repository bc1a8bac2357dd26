"""Releases ResourceClaims from the pods that are done with them."""

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.pod import Pod
from apiserver.model.devices.objects import CLAIM_FINALIZER
from apiserver.model.devices.pod_claims import allocation_of, claim_keys, consumers_of, is_reserved_for
from apiserver.model.kinds import PODS, RESOURCE_CLAIMS
from apiserver.model.objects import EMPTY, Obj, controller_of, key_of, object_key
from apiserver.model.requests import Request
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.ownership import finalizer_removal
from emulator.controllers.base.reconciler import Reconciler, is_deleted

SOURCE = "resource_claim"
WORKERS = 50


class ClaimReleaser(Reconciler):
    """Drops the reservations of pods that are done, deallocates a claim with its last one, and deletes a pod's own."""

    resource, source, workers = RESOURCE_CLAIMS, SOURCE, WORKERS

    def __init__(self, context: Context, caches: Caches) -> None:
        super().__init__(context, caches)
        self._deleted: dict[str, set[str]] = {}  # by a claim's key: the UIDs of its pods that were seen to go
        caches.ending_handlers.append(self._pod_ending)
        caches.lineage_handlers.append(self._pod_changed)
        for claim in self.objects.values():
            self.changed(None, claim)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        if new is None:
            assert old
            self._deleted.pop(key_of(old), None)
            pod = self._pod_of(old, controller_of(old) or EMPTY)
            if pod and pod.finished and not pod.terminating and (limited := self.limit_on(pod.raw)):
                limited.bucket.reserve()  # upstream then applies the ended pod's claim statuses again, to no effect
            super().changed(old, None)
        elif is_deleted(new) or self._is_spent(new) or not all(self._may_run(new, each) for each in consumers_of(new)):
            super().changed(old, new)

    async def sync(self, obj: Obj) -> None:
        claim, consumers = obj, consumers_of(obj)
        kept = [each for each in consumers if await self._still_needs(claim, each)]
        # A claim that was allocated ahead of its first pod stays allocated.
        frees = not kept and _is_protected(claim) and bool(consumers or is_deleted(claim))
        if len(kept) < len(consumers) or (frees and allocation_of(claim) is not None):
            status: Obj = {"reservedFor": kept or None} | ({"allocation": None} if frees else {})
            claim = await self._write(obj, status_update(claim, status))
        if frees and claim:
            claim = await self._write(obj, finalizer_removal(RESOURCE_CLAIMS, claim, CLAIM_FINALIZER))
        if claim and not is_deleted(claim) and self._is_spent(claim):
            await self.change(obj, requests.delete(RESOURCE_CLAIMS, claim))
        if deleted := self._deleted.get(key_of(obj)):
            deleted.difference_update(each.get("uid") for each in consumers if each not in kept)

    async def _write(self, owner: Obj, request: Request) -> Obj:
        """Return the claim as the write leaves it, which is empty if the claim is gone."""
        (reply,) = await self.write(owner, request)
        claim: Obj = EMPTY if reply.code == 404 else reply.result()
        return claim

    def _pod_of(self, claim: Obj, reference: Obj) -> Pod | None:
        return self.caches.pods.get(object_key(claim["metadata"]["namespace"], reference.get("name", "")))

    def _may_run(self, claim: Obj, consumer: Obj) -> bool:
        """Whether the caches show that the consumer may use the claim yet. One that is no pod always may."""
        if consumer.get("apiGroup") or consumer.get("resource") != PODS:
            return True
        pod = self._pod_of(claim, consumer)
        return pod is not None and pod.uid == consumer.get("uid") and not _is_done(pod)

    async def _still_needs(self, claim: Obj, consumer: Obj) -> bool:
        if self._may_run(claim, consumer):
            return True
        pod = self._pod_of(claim, consumer)
        if (pod and pod.uid == consumer.get("uid")) or consumer.get("uid") in self._deleted.get(key_of(claim), ()):
            return False
        # The cache may not show a new pod yet.
        lookup = Request("get", PODS, claim["metadata"]["namespace"], consumer.get("name", ""))
        reply = await self.client_for(claim, lookup).send(lookup)
        return reply.code != 404 and bool(reply.result()["metadata"]["uid"] == consumer.get("uid"))

    def _is_spent(self, claim: Obj) -> bool:
        """Whether the claim was made for a pod that will not run. The garbage collector sees to a deleted pod's."""
        owner = controller_of(claim) or EMPTY
        if consumers_of(claim) or (owner.get("apiVersion"), owner.get("kind")) != ("v1", "Pod"):
            return False
        pod = self._pod_of(claim, owner)
        return pod is not None and pod.uid == owner["uid"] and _is_done(pod)

    def _pod_ending(self, pod: Pod) -> None:
        if "resourceClaims" in pod.raw["spec"] and _is_done(pod):
            for key in claim_keys(pod.raw):
                self.enqueue(key)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old is None or new is not None:
            return
        for key in claim_keys(old.raw):
            if is_reserved_for(self.objects.get(key, EMPTY), old.uid):
                self._deleted.setdefault(key, set()).add(old.uid)
                self.enqueue(key)


def status_update(claim: Obj, status: Obj) -> Request:
    """Make a patch of a claim's status that fails if the claim has changed since it was read."""
    unchanged = {"resourceVersion": claim["metadata"]["resourceVersion"]}
    return requests.patch(RESOURCE_CLAIMS, claim, {"metadata": unchanged, "status": status}, "status")


def _is_protected(claim: Obj) -> bool:
    return CLAIM_FINALIZER in claim["metadata"].get("finalizers", ())


def _is_done(pod: Pod) -> bool:
    return pod.finished or (pod.terminating and not pod.node)
