"""Deleting while the store is full. It can then remove an object, but cannot mark one as terminating.

Finalizers are skipped, as grace periods are: whoever holds one could not write to take it off.
"""

from apiserver.model.kinds import NAMESPACES
from apiserver.model.objects import Obj, key_of
from apiserver.registry.state.head import Head, no_space


def contents_to_remove(head: Head, resource: str, obj: Obj, finalizers: list[str]) -> list[tuple[str, str]]:
    """The resource and key of all that must go before the object. Raises if dependents that are to stay would go.

    A foreground deletion becomes a background one: its dependents go afterwards.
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
