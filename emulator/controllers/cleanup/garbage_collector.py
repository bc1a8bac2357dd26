"""Garbage collection by owner, with the three propagation policies."""

from collections.abc import Iterator

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import JOBS, PODS
from apiserver.model.objects import EMPTY, OWNER_ABSENT, Obj, key_of, object_key
from apiserver.model.requests import Request
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.catalog import Catalog
from emulator.controllers.base.limits import limited_client, without_limit
from emulator.controllers.base.ownership import finalizer_removal, owners_of, release
from emulator.controllers.base.reconciler import is_deleted
from emulator.controllers.base.retries import Resender
from emulator.controllers.workloads.job.rules import is_finished

ORPHAN = "orphan"
FOREGROUND = "foregroundDeletion"

# Upstream's TTL controller deletes a Job in the foreground. Its pods have ended, so here they go without waiting.
_REQUESTS_FOR_AN_EXPIRED_JOB = 4  # three gets, and the patch that removes the finalizer
_REQUESTS_FOR_ITS_POD = 3  # a get of the pod, a get of the Job, and the deletion

_Place = tuple[str, str]  # resource and key


class GarbageCollector:
    def __init__(self, context: Context, caches: Caches, catalog: Catalog) -> None:
        self._client, self._clock, self._caches, self._catalog = context.client, context.clock, caches, catalog
        self._dependents: dict[str, dict[_Place, bool]] = {}  # by the owner's UID: whether each blocks its deletion
        self._finalizing: dict[str, tuple[_Place, str]] = {}  # by UID: owners that a finalizer of ours holds
        self._resender, self._limited = Resender(context, caches), limited_client(context)
        self._prepaid = Resender(without_limit(context), caches)
        catalog.watch_all(self._changed)
        caches.lineage_handlers.append(self._pod_changed)
        caches.ending_handlers.append(self._pod_ending)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod
        self._relink((PODS, pod.key), old.raw if old else None, new.raw if new else None)

    def _pod_ending(self, pod: Pod) -> None:
        if pod.terminating:
            self._finalize((PODS, pod.key), pod.raw)

    def _changed(self, resource: str, old: Obj | None, new: Obj | None) -> None:
        obj = new or old
        assert obj
        if new is None or (owners_of(old) if old else []) != owners_of(new):
            self._relink((resource, key_of(obj)), old, new)
        if new is not None and is_deleted(new):
            self._finalize((resource, key_of(new)), new)

    def _relink(self, place: _Place, old: Obj | None, new: Obj | None) -> None:
        former = owners_of(old) if old else ()
        for reference in former:
            if (siblings := self._dependents.get(reference["uid"])) is not None:
                siblings.pop(place, None)
                if not siblings:
                    del self._dependents[reference["uid"]]
        if new is not None:
            for reference in owners_of(new):
                self._link(place, new, reference)
        elif old is not None:
            self._finalizing.pop(old["metadata"]["uid"], None)
            if self._limited and place[0] == JOBS and _has_expired(old) and not self._limited.is_exempt(old):
                pods = len(self._dependents.get(old["metadata"]["uid"], ()))
                self._limited.bucket.reserve(_REQUESTS_FOR_AN_EXPIRED_JOB + _REQUESTS_FOR_ITS_POD * pods)
                self._owner_gone(old["metadata"]["uid"], self._prepaid)
            else:
                self._owner_gone(old["metadata"]["uid"], self._resender)
        for reference in former if self._finalizing else ():
            self._let_go_if_done(reference["uid"])

    def _link(self, place: _Place, obj: Obj, reference: Obj) -> None:
        uid = reference["uid"]
        if uid not in self._dependents:
            self._dependents[uid] = {}
            if OWNER_ABSENT not in (obj["metadata"].get("annotations") or EMPTY):
                self._look_for(reference, obj["metadata"].get("namespace", ""))
        self._dependents[uid][place] = bool(reference.get("blockOwnerDeletion"))
        if uid in self._finalizing:
            self._detach(place, uid, self._finalizing[uid][1])

    def _look_for(self, reference: Obj, namespace: str) -> None:
        if not self._caches.synced.is_set() or self._missing_owner(reference, namespace):
            self._clock.spawn(self._confirm_absence(reference, namespace))

    def _missing_owner(self, reference: Obj, namespace: str) -> Request | None:
        """How to ask for an owner that the caches lack. One that cannot be looked up is taken to exist."""
        kind = self._catalog.kind_of(reference)
        if kind is None or (kind.namespaced and not namespace):
            return None
        namespace = namespace if kind.namespaced else ""
        cached = self._caches.raw(kind.resource, object_key(namespace, reference["name"]))
        if cached and cached["metadata"]["uid"] == reference["uid"]:
            return None
        return Request("get", kind.resource, namespace, reference["name"])

    async def _confirm_absence(self, reference: Obj, namespace: str) -> None:
        await self._caches.synced.wait()
        if request := self._missing_owner(reference, namespace):
            reply = await self._client.send(request)
            if reply.code == 404 or (reply.ok and reply.body["metadata"]["uid"] != reference["uid"]):
                self._owner_gone(reference["uid"], self._resender)

    def _owner_gone(self, uid: str, resender: Resender) -> None:
        for place in self._dependents.pop(uid, ()):
            if dependent := self._caches.raw(*place):
                self._send_detachment(place[0], dependent, uid, "", resender)

    def _finalize(self, place: _Place, owner: Obj) -> None:
        uid, finalizers = owner["metadata"]["uid"], owner["metadata"].get("finalizers") or ()
        finalizer = ORPHAN if ORPHAN in finalizers else FOREGROUND if FOREGROUND in finalizers else None
        if finalizer is None:
            self._finalizing.pop(uid, None)
            return
        if self._finalizing.get(uid) != (place, finalizer):
            self._finalizing[uid] = place, finalizer
            for dependent in self._dependents.get(uid, ()):
                self._detach(dependent, uid, finalizer)
        self._clock.spawn(self._let_go_once_synced(uid))

    async def _let_go_once_synced(self, uid: str) -> None:
        await self._caches.synced.wait()
        self._let_go_if_done(uid)

    def _let_go_if_done(self, uid: str) -> None:
        if uid not in self._finalizing:
            return
        place, finalizer = self._finalizing[uid]
        if finalizer == ORPHAN:
            waits = uid in self._dependents
        else:
            waits = any(uid not in self._awaited_by(blocker, {blocker}) for blocker in self._blockers(uid))
        owner = self._caches.raw(*place)
        if not waits and owner and finalizer in (owner["metadata"].get("finalizers") or ()):
            self._resender.send(finalizer_removal(place[0], owner, finalizer))  # a conflict brings a change

    def _blockers(self, uid: str) -> Iterator[str]:
        for place, blocks in self._dependents.get(uid, {}).items():
            if blocks and (dependent := self._caches.raw(*place)):
                yield dependent["metadata"]["uid"]

    def _awaited_by(self, uid: str, found: set[str]) -> set[str]:
        """All that a deletion waits for. Owners in a cycle must not wait for each other."""
        for blocker in self._blockers(uid) if uid in self._finalizing else ():
            if blocker not in found:
                found.add(blocker)
                self._awaited_by(blocker, found)
        return found

    def _detach(self, place: _Place, owner: str, finalizer: str) -> None:
        if dependent := self._caches.raw(*place):
            self._send_detachment(place[0], dependent, owner, finalizer, self._resender)

    def _send_detachment(self, resource: str, dependent: Obj, owner: str, finalizer: str, resender: Resender) -> None:
        """Delete the dependent, unless it is to be orphaned or has another owner."""
        if finalizer == ORPHAN or len(owners_of(dependent)) > 1:
            self._clock.spawn(self._release(resource, dependent, owner, finalizer))
        elif not is_deleted(dependent):
            waits = finalizer == FOREGROUND and dependent["metadata"]["uid"] in self._dependents
            policy = "Foreground" if waits else "Background"
            if finalizer and self._limited and not self._limited.is_exempt(dependent):
                self._limited.bucket.reserve()  # upstream asks for the owner too, as long as that exists
            resender.send(requests.delete(resource, dependent, propagation=policy))

    async def _release(self, resource: str, dependent: Obj, owner: str, finalizer: str) -> None:
        if (await self._client.send(release(resource, dependent, owner))).code != 409:
            return
        metadata = dependent["metadata"]
        reply = await self._client.send(Request("get", resource, metadata.get("namespace", ""), metadata["name"]))
        if reply.ok and any(each["uid"] == owner for each in owners_of(reply.body)):
            self._send_detachment(resource, reply.body, owner, finalizer, self._resender)


def _has_expired(job: Obj) -> bool:
    return "ttlSecondsAfterFinished" in job["spec"] and is_finished(job)
