"""Requests that change owners or finalizers. Each replaces a whole list, so it names the resourceVersion it read."""

from apiserver.model import requests
from apiserver.model.objects import Obj, controller_reference
from apiserver.model.requests import Request


def owners_of(obj: Obj) -> list[Obj]:
    return obj["metadata"].get("ownerReferences") or []


def adoption(resource: str, obj: Obj, owner: Obj) -> Request:
    others = [each for each in owners_of(obj) if each["uid"] != owner["metadata"]["uid"]]
    return _with_list(resource, obj, "ownerReferences", [*others, controller_reference(owner)])


def release(resource: str, obj: Obj, *owner_uids: str) -> Request:
    kept = [each for each in owners_of(obj) if each["uid"] not in owner_uids]
    return _with_list(resource, obj, "ownerReferences", kept)


def finalizer_removal(resource: str, obj: Obj, finalizer: str) -> Request:
    kept = [each for each in obj["metadata"]["finalizers"] if each != finalizer]
    return _with_list(resource, obj, "finalizers", kept)


def _with_list(resource: str, obj: Obj, field: str, items: list[Obj] | list[str]) -> Request:
    metadata = {field: items or None, "resourceVersion": obj["metadata"]["resourceVersion"]}
    return requests.patch(resource, obj, {"metadata": metadata})
