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

# Upstream's TTL controller deletes a Job in the foreground. Here the Job does not wait for its ended pods,
# but the requests that upstream would make are still charged.
_REQUESTS_FOR_AN_EXPIRED_JOB = 4  # three gets, and the patch that removes the finalizer
_REQUESTS_FOR_ITS_POD = 3  # a get of the pod, a get of the Job, and the deletion

_ObjectId = tuple[str, str]  # resource and key


class GarbageCollector:
    """Deletes or orphans the dependents of deleted owners, and removes the owners' finalizers afterwards."""

    def __init__(self, context: Context, caches: Caches, catalog: Catalog) -> None:
        self._context = context
        self._client, self._clock, self._caches, self._catalog = context.client, context.clock, caches, catalog
        self._dependents: dict[str, dict[_ObjectId, bool]] = {}  # by owner UID: each one's blockOwnerDeletion
        self._finalizing: dict[str, tuple[_ObjectId, str]] = {}  # owners that a GC finalizer holds, by UID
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

    def _relink(self, object_id: _ObjectId, old: Obj | None, new: Obj | None) -> None:
        former = owners_of(old) if old else ()
        for reference in former:
            if (siblings := self._dependents.get(reference["uid"])) is not None:
                siblings.pop(object_id, None)
                if not siblings:
                    del self._dependents[reference["uid"]]
        if new is not None:
            for reference in owners_of(new):
                self._link(object_id, new, reference)
        elif old is not None:
            self._finalizing.pop(uid := old["metadata"]["uid"], None)
            if self._limited and object_id[0] == JOBS and _has_expired(old) and not self._limited.is_exempt(old):
                pods = len(self._dependents.get(uid, ()))
                self._limited.bucket.reserve(_REQUESTS_FOR_AN_EXPIRED_JOB + _REQUESTS_FOR_ITS_POD * pods)
                self._limited.unlimited.count_unsent(1)  # the patch that removes the Job's finalizer
                self._owner_gone(uid, self._prepaid)
            elif uid in self._dependents:
                self._owner_gone(uid, self._resender)
        for reference in former if self._finalizing else ():
            self._remove_finalizer_if_done(reference["uid"])

    def _link(self, object_id: _ObjectId, obj: Obj, reference: Obj) -> None:
        uid = reference["uid"]
        if uid not in self._dependents:
            self._dependents[uid] = {}
            if OWNER_ABSENT not in (obj["metadata"].get("annotations") or EMPTY):
                self._check_owner_exists(reference, obj["metadata"].get("namespace", ""))
        self._dependents[uid][object_id] = bool(reference.get("blockOwnerDeletion"))
        if uid in self._finalizing:
            self._detach(object_id, uid, self._finalizing[uid][1])

    def _check_owner_exists(self, reference: Obj, namespace: str) -> None:
        if not self._caches.synced.is_set() or self._missing_owner(reference, namespace):
            self._clock.spawn(self._confirm_absence(reference, namespace))

    def _missing_owner(self, reference: Obj, namespace: str) -> Request | None:
        """Return the GET for an owner that the caches lack. An owner that cannot be looked up is assumed to exist."""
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
        for object_id in self._dependents.pop(uid, ()):
            if dependent := self._caches.raw(*object_id):
                self._send_detachment(object_id[0], dependent, uid, "", resender)

    def _finalize(self, object_id: _ObjectId, owner: Obj) -> None:
        uid, finalizers = owner["metadata"]["uid"], owner["metadata"].get("finalizers") or ()
        finalizer = ORPHAN if ORPHAN in finalizers else FOREGROUND if FOREGROUND in finalizers else None
        if finalizer is None:
            self._finalizing.pop(uid, None)
            return
        if self._finalizing.get(uid) != (object_id, finalizer):
            self._finalizing[uid] = object_id, finalizer
            for dependent in self._dependents.get(uid, ()):
                self._detach(dependent, uid, finalizer)
        self._clock.spawn(self._remove_finalizer_once_synced(uid))

    async def _remove_finalizer_once_synced(self, uid: str) -> None:
        await self._caches.synced.wait()
        self._remove_finalizer_if_done(uid)

    def _remove_finalizer_if_done(self, uid: str) -> None:
        if uid not in self._finalizing:
            return
        object_id, finalizer = self._finalizing[uid]
        if finalizer == ORPHAN:
            waits = uid in self._dependents
        else:
            waits = any(uid not in self._awaited_by(blocker, {blocker}) for blocker in self._blockers(uid))
        owner = self._caches.raw(*object_id)
        if not waits and owner and finalizer in (owner["metadata"].get("finalizers") or ()):
            self._context.log("removing finalizer %s from %s %s", finalizer, *object_id)
            # A conflict needs no retry: the owner has changed, so this method is called again.
            self._resender.send(finalizer_removal(object_id[0], owner, finalizer))

    def _blockers(self, uid: str) -> Iterator[str]:
        for object_id, blocks in self._dependents.get(uid, {}).items():
            if blocks and (dependent := self._caches.raw(*object_id)):
                yield dependent["metadata"]["uid"]

    def _awaited_by(self, uid: str, found: set[str]) -> set[str]:
        """Return the UIDs that a foreground deletion waits for, as owners in a cycle must not wait for each other."""
        for blocker in self._blockers(uid) if uid in self._finalizing else ():
            if blocker not in found:
                found.add(blocker)
                self._awaited_by(blocker, found)
        return found

    def _detach(self, object_id: _ObjectId, owner: str, finalizer: str) -> None:
        if dependent := self._caches.raw(*object_id):
            self._send_detachment(object_id[0], dependent, owner, finalizer, self._resender)

    def _send_detachment(self, resource: str, dependent: Obj, owner: str, finalizer: str, resender: Resender) -> None:
        """Delete the dependent, unless it is to be orphaned or has another owner."""
        if finalizer == ORPHAN or len(owners_of(dependent)) > 1:
            self._clock.spawn(self._release(resource, dependent, owner, finalizer))
        elif not is_deleted(dependent):
            waits = finalizer == FOREGROUND and dependent["metadata"]["uid"] in self._dependents
            policy = "Foreground" if waits else "Background"
            if finalizer and self._limited and not self._limited.is_exempt(dependent):
                self._limited.bucket.reserve()  # upstream also gets the owner, for as long as the owner exists
            deletion = requests.delete(resource, dependent, propagation=policy)
            self._context.log("deleting %s %s/%s with its owner", resource, deletion.namespace, deletion.name)
            resender.send(deletion)

    async def _release(self, resource: str, dependent: Obj, owner: str, finalizer: str) -> None:
        self._context.log("removing owner %s from %s %s", owner, resource, key_of(dependent))
        if (await self._client.send(release(resource, dependent, owner))).code != 409:
            return
        metadata = dependent["metadata"]
        reply = await self._client.send(Request("get", resource, metadata.get("namespace", ""), metadata["name"]))
        if reply.ok and any(each["uid"] == owner for each in owners_of(reply.body)):
            self._send_detachment(resource, reply.body, owner, finalizer, self._resender)


def _has_expired(job: Obj) -> bool:
    return "ttlSecondsAfterFinished" in job["spec"] and is_finished(job)
