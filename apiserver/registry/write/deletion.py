"""Deleting: preconditions, grace periods, finalizers and propagation policies."""

from msgspec import Struct

from apiserver.model import errors, kinds
from apiserver.model.bootstrap import SYSTEM_PRIORITIES
from apiserver.model.kinds import DEFINITIONS, NAMESPACES, PODS, Kind
from apiserver.model.objects import EMPTY, Obj, key_of, merge_patch
from apiserver.registry.admission.namespaces import check_mortal
from apiserver.registry.state.head import Head
from apiserver.registry.write.full_store import contents_to_remove

# The garbage collector does the work that each policy asks for, and then removes its finalizer.
_FINALIZERS = {"Foreground": ["foregroundDeletion"], "Background": [], "Orphan": ["orphan"]}
_ORPHAN_BY_DEFAULT = (kinds.JOBS, kinds.REPLICATION_CONTROLLERS)
_STALE = "the object has been modified; please apply your changes to the latest version and try again"


class DeleteOptions(Struct):
    preconditions: Obj
    grace: int | None
    propagation: str | None

    @classmethod
    def parse(cls, body: Obj | None, query: dict[str, str]) -> "DeleteOptions":
        given = {**query, **body} if body and query else body or query
        grace, policy = given.get("gracePeriodSeconds"), given.get("propagationPolicy")
        orphan = given.get("orphanDependents")
        if policy is not None and (policy not in _FINALIZERS or orphan is not None):
            cause = f'Unsupported value: "{policy}": supported values: "Foreground", "Background", "Orphan"'
            if orphan is not None:
                cause = f'Invalid value: "{policy}": orphanDependents and deletionPropagation cannot be both set'
            raise errors.invalid_for("DeleteOptions", "meta.k8s.io", "", [errors.Problem("propagationPolicy", cause)])
        if orphan is not None:
            policy = "Orphan" if str(orphan).lower() == "true" else "Background"
        preconditions = (body or EMPTY).get("preconditions") or EMPTY
        return cls(preconditions, None if grace is None else int(grace) if int(grace) >= 0 else 1, policy)


def delete(head: Head, kind: Kind, old: Obj, options: DeleteOptions) -> tuple[Obj, bool]:
    """The object's last or latest state, and whether it is gone."""
    resource, metadata, key = kind.resource, old["metadata"], key_of(old)
    check_preconditions(kind, old, options.preconditions)
    if resource == NAMESPACES:
        check_mortal(key)
    elif resource == kinds.PRIORITY_CLASSES and key in SYSTEM_PRIORITIES:
        raise errors.forbidden(resource, key, "this is a system priority class and cannot be deleted")
    grace = _grace(head, key, options) if resource == PODS else 0
    finalizers = _finalizers(resource, metadata, options.propagation)
    if head.full:
        for each in contents_to_remove(head, resource, old, finalizers):
            head.remove(*each)
        return remove(head, resource, key), True
    if not (grace or finalizers or (resource == NAMESPACES and old["spec"].get("finalizers"))):
        return remove(head, resource, key), True
    marks: Obj = {"finalizers": finalizers or None}
    if resource == NAMESPACES:
        marks["deletionTimestamp"] = metadata.get("deletionTimestamp") or head.clock.timestamp()
    elif grace < metadata.get("deletionGracePeriodSeconds", grace + 1):
        marks |= {"deletionTimestamp": head.clock.timestamp(grace), "deletionGracePeriodSeconds": grace}
    if "generation" in metadata and "deletionTimestamp" not in metadata:
        marks["generation"] = metadata["generation"] + 1
    phase = {"status": {"phase": "Terminating"}} if resource == NAMESPACES else {}
    marked = merge_patch(old, {"metadata": marks, **phase})
    return old if marked == old else head.put(resource, key, marked), False


def is_released(resource: str, obj: Obj) -> bool:
    """Its deletion was waiting for finalizers, and the last of them has gone."""
    metadata = obj["metadata"]
    if "deletionTimestamp" not in metadata or metadata.get("deletionGracePeriodSeconds") or metadata.get("finalizers"):
        return False
    return not (resource == NAMESPACES and obj["spec"].get("finalizers"))


def remove(head: Head, resource: str, key: str, last_state: Obj | None = None) -> Obj:
    if resource == DEFINITIONS:  # its name is its kind's resource
        for of_kind in list(head.tables[key]):
            head.remove(key, of_kind)
    return head.remove(resource, key, last_state)


def check_preconditions(kind: Kind, old: Obj, wanted: Obj) -> None:
    stored = old["metadata"]
    if (uid := wanted.get("uid")) and uid != stored["uid"]:
        cause = f"Precondition failed: UID in precondition: {uid}, UID in object meta: {stored['uid']}"
        raise errors.conflict(kind.resource, stored["name"], cause)
    if (version := wanted.get("resourceVersion")) and version != stored["resourceVersion"]:
        raise errors.conflict(kind.resource, stored["name"], _STALE)


def _grace(head: Head, key: str, options: DeleteOptions) -> int:
    pod = head.ledger.pods[key]
    if not pod.node or pod.finished:
        return 0
    asked = pod.raw["spec"]["terminationGracePeriodSeconds"] if options.grace is None else options.grace
    if pod.terminating:  # a second deletion can only shorten the wait
        given: int = pod.raw["metadata"]["deletionGracePeriodSeconds"]
        return given if options.grace is None else min(given, options.grace)
    return min(asked, 2**31)  # a timestamp must be able to hold it


def _finalizers(resource: str, metadata: Obj, policy: str | None) -> list[str]:
    present: list[str] = metadata.get("finalizers", [])
    if policy is None:
        undecided = "deletionTimestamp" not in metadata and "foregroundDeletion" not in present
        if not (resource in _ORPHAN_BY_DEFAULT and undecided):
            return present
        policy = "Orphan"
    wanted = [] if resource == kinds.EVENTS else _FINALIZERS[policy]
    return [name for name in present if name not in ("orphan", "foregroundDeletion")] + wanted if present else wanted
