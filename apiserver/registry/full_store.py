"""Deleting while the store is full. It can then remove an object, but cannot mark one as terminating."""

from apiserver.model.kinds import NAMESPACES
from apiserver.model.objects import Obj, key_of
from apiserver.registry.head import Head, no_space


def contents_to_remove(head: Head, resource: str, obj: Obj, finalizers: list[str]) -> list[tuple[str, str]]:
    """The resource and key of all that must go before the object. Raises if a finalizer holds any of it.

    A foreground deletion becomes a background one: its dependents go afterwards.
    """
    _check_free(head, resource, obj, finalizers)
    if resource != NAMESPACES:
        return []
    contents = []
    for kind, table in head.tables.items():
        for key, each in table.items():
            if each["metadata"].get("namespace") == obj["metadata"]["name"]:
                _check_free(head, kind, each, each["metadata"].get("finalizers", []))
                contents.append((kind, key))
    return contents


def _check_free(head: Head, resource: str, obj: Obj, finalizers: list[str]) -> None:
    if held_by := [name for name in finalizers if name != "foregroundDeletion"]:
        raise no_space(f"{resource} {key_of(obj)} would have to wait for the finalizer {held_by[0]}, and {head.full}")
