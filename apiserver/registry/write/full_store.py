"""Deleting while the store is full. A full store can remove an object, but cannot mark one as terminating.

Finalizers are skipped, as grace periods are: the owner of a finalizer could not write to remove it.
"""

from apiserver.model.kinds import NAMESPACES
from apiserver.model.objects import Obj, key_of
from apiserver.registry.state.head import Head, no_space


def contents_to_remove(head: Head, resource: str, obj: Obj, finalizers: list[str]) -> list[tuple[str, str]]:
    """Return the resource and key of each object to remove before `obj`. Raise if dependents were to be orphaned.

    A foreground deletion becomes a background one: the dependents are removed afterwards.
    """
    if "orphan" in finalizers and _has_dependents(head, obj["metadata"]["uid"]):
        cause = "cannot orphan its dependents, which takes writes. It can be deleted with them (--cascade=background)"
        raise no_space(f"{resource} {key_of(obj)} {cause}. {head.full}")
    if resource != NAMESPACES:
        return []
    return [
        (kind, key)
        for kind, table in head.tables.items()
        for key, each in table.items()
        if each["metadata"].get("namespace") == obj["metadata"]["name"]
    ]


def _has_dependents(head: Head, uid: str) -> bool:
    objects = (each for table in head.tables.values() for each in table.values())
    return any(owner.get("uid") == uid for each in objects for owner in each["metadata"].get("ownerReferences", ()))
