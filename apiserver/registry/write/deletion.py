"""Deleting: preconditions, grace periods, finalizers and propagation policies."""

from msgspec import Struct

from apiserver.model import errors
from apiserver.model.kinds import Kind
from apiserver.model.objects import EMPTY, Obj, key_of, merge_patch
from apiserver.registry.state.head import Head
from apiserver.registry.strategy import Deletion, Strategy
from apiserver.registry.write.full_store import contents_to_remove

# The garbage collector does the work that each policy asks for, and then removes its finalizer.
_FINALIZERS = {"Foreground": ["foregroundDeletion"], "Background": [], "Orphan": ["orphan"]}
_STALE = "the object has been modified; please apply your changes to the latest version and try again"


class DeleteOptions(Struct):
    """The options of a deletion, from the request's body and query."""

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


def delete(head: Head, strategy: Strategy, old: Obj, options: DeleteOptions) -> tuple[Obj, bool]:
    """Remove the object or mark it as terminating. Return its last state, and whether it is gone."""
    rules, resource, metadata, key = strategy.deletion, strategy.kind.resource, old["metadata"], key_of(old)
    check_preconditions(strategy.kind, old, options.preconditions)
    if rules.check:
        rules.check(head, key)
    grace = rules.grace_period(head, key, options.grace) if rules.grace_period else 0
    finalizers = _finalizers(rules, metadata, options.propagation)
    if head.full:
        for each in contents_to_remove(head, resource, old, finalizers):
            head.remove(*each)
        return remove(head, strategy, key), True
    if not (grace or finalizers or (rules.is_held and rules.is_held(old))):
        return remove(head, strategy, key), True
    marks: Obj = {"finalizers": finalizers or None}
    if rules.terminating_status:
        marks["deletionTimestamp"] = metadata.get("deletionTimestamp") or head.clock.timestamp()
    elif grace < metadata.get("deletionGracePeriodSeconds", grace + 1):
        marks |= {"deletionTimestamp": head.clock.timestamp(grace), "deletionGracePeriodSeconds": grace}
    if "generation" in metadata and "deletionTimestamp" not in metadata:
        marks["generation"] = metadata["generation"] + 1
    status = {"status": rules.terminating_status} if rules.terminating_status else {}
    marked = merge_patch(old, {"metadata": marks, **status})
    return old if marked == old else head.put(resource, key, marked), False


def is_released(rules: Deletion, obj: Obj) -> bool:
    """Tell whether the object's deletion was waiting for finalizers, and the last of them has gone."""
    metadata = obj["metadata"]
    if "deletionTimestamp" not in metadata or metadata.get("deletionGracePeriodSeconds") or metadata.get("finalizers"):
        return False
    return not (rules.is_held and rules.is_held(obj))


def remove(head: Head, strategy: Strategy, key: str, last_state: Obj | None = None) -> Obj:
    """Remove an object and its contents at once."""
    if strategy.deletion.contents:
        for each in strategy.deletion.contents(head, key):
            head.remove(*each)
    return head.remove(strategy.kind.resource, key, last_state)


def check_preconditions(kind: Kind, old: Obj, wanted: Obj) -> None:
    stored = old["metadata"]
    if (uid := wanted.get("uid")) and uid != stored["uid"]:
        cause = f"Precondition failed: UID in precondition: {uid}, UID in object meta: {stored['uid']}"
        raise errors.conflict(kind.resource, stored["name"], cause)
    if (version := wanted.get("resourceVersion")) and version != stored["resourceVersion"]:
        raise errors.conflict(kind.resource, stored["name"], _STALE)


def _finalizers(rules: Deletion, metadata: Obj, policy: str | None) -> list[str]:
    present: list[str] = metadata.get("finalizers", [])
    if policy is None:
        undecided = "deletionTimestamp" not in metadata and "foregroundDeletion" not in present
        if not (rules.orphans_by_default and undecided):
            return present
        policy = "Orphan"
    wanted = _FINALIZERS[policy] if rules.has_dependents else []
    return [name for name in present if name not in ("orphan", "foregroundDeletion")] + wanted if present else wanted
