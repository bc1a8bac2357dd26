"""Applies a manifest over an existing object as kubectl does: what the earlier manifest had and this one lacks goes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec import DecodeError, json

from apiserver.model import kinds
from apiserver.model.kinds import Kind
from apiserver.model.objects import EMPTY, LAST_APPLIED, Obj, merge_patch
from apiserver.model.requests import Request, object_id
from apiserver.model.schema.api_types import LIST, MAP, OBJECT_META, Member, is_message, members, type_of
from apiserver.model.schema.conformance import WrongTypeError, conform
from emulator.spec.timeline import Manifest, Step

# The cluster writes much of these kinds' contents, so a dump does not show what their author wrote.
_FILLED_IN = (
    *(kinds.NODES, kinds.PODS, kinds.JOBS, kinds.NAMESPACES, kinds.SERVICE_ACCOUNTS),
    *(kinds.VOLUME_CLAIMS, "persistentvolumes"),
)
_WRITTEN_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


def with_earlier_manifests(timeline: list[Step], manifests: Sequence[Manifest]) -> list[Step]:
    """Tell each `apply` step, for each of its objects, what the scenario's last manifest of that object held."""
    applied = {object_id(request) for step in timeline for _, request in step.manifests}
    latest = (
        {found: each.request for each in manifests if (found := object_id(each.request)) in applied} if applied else {}
    )
    steps = []
    for step in timeline:
        earlier = {}
        for index, request in enumerate(step.requests):
            if request.verb == "delete":
                latest.pop(object_id(request), None)
            elif step.manifests and "kind" in request.body:  # an implied namespace or class has no `kind`
                if before := latest.get(identity := object_id(request)):
                    earlier[index] = _as_written(before)
                if identity[2]:
                    latest[identity] = request
        steps.append(step._replace(earlier=earlier))
    return steps


def patch_for(kind: Kind, request: Request, earlier: Obj = EMPTY) -> Request:
    """Return the patch that applies the object of a creation over an existing object."""
    name, wanted = object_id(request)[2], _contents(request.body)
    type_ = None if kind.definition else type_of(str(request.body.get("apiVersion", kind.api_version)), kind.name)
    earlier = _contents(earlier)
    # A top-level field that is left out loses only the earlier manifest's parts, and keeps what others put there.
    wanted = {key: {} for key, value in earlier.items() if type(value) is dict} | wanted
    for key in ("labels", "annotations") if type_ is None else ():
        if key in earlier["metadata"]:
            wanted["metadata"].setdefault(key, {})
    return Request(
        "patch",
        request.resource,
        (request.namespace or "default") if kind.namespaced else "",
        name,
        _changes(earlier, wanted, type_ or ""),
        patch_type="strategic" if type_ else "merge",
        version=request.version,
    )


def _contents(obj: Obj) -> Obj:
    metadata = {key: value for key, value in obj.get("metadata", EMPTY).items() if key in _WRITTEN_METADATA}
    return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}


def _as_written(creation: Request) -> Obj:
    """Return the fields of an object that its author wrote, as far as a dump tells."""
    obj: Obj = creation.body
    if not creation.restore:
        return obj
    with suppress(DecodeError, RecursionError, WrongTypeError):
        noted = json.decode(obj["metadata"].get("annotations", EMPTY).get(LAST_APPLIED, ""), type=dict)
        written: Obj = conform({"metadata": {}} | noted, type_of(obj["apiVersion"], obj["kind"])).value
        return {key: value for key, value in written.items() if value is not None}
    if creation.resource in _FILLED_IN:
        return EMPTY
    by_others: Obj = {"metadata": None}
    if isinstance(spec := obj.get("spec"), dict):
        by_others["spec"] = {"replicas": None}  # an autoscaler may have set the count
        if type_of(obj["apiVersion"], obj["kind"]) and "template" in spec:
            by_others["spec"]["template"] = {"metadata": {"annotations": {_RESTARTED_AT: None}}}
    return dict(merge_patch(obj, by_others))


def _changes(earlier: Any, wanted: Obj, type_: str) -> Obj:
    """Return a patch that sets all of `wanted`, and removes the rest of `earlier`. It is strategic if it has a type."""
    earlier, known = earlier if type(earlier) is dict else EMPTY, members(type_) if is_message(type_) else EMPTY
    patch: Obj = {}
    for key in {**wanted, **earlier}:
        member, value = known.get(key), wanted.get(key)
        inner = member.type if member else ""
        if value is None and (inner == OBJECT_META or inner.startswith(MAP)):
            value = {}
        if member and inner.startswith(LIST) and "merge" in member.patch_strategy:
            patch |= _list_changes(earlier.get(key) or [], value or [], member)
        elif type(value) is dict:
            patch[key] = _with_retained(_changes(earlier.get(key), value, inner), value, member)
        else:
            patch[key] = value
    return patch


def _list_changes(earlier: list[Any], wanted: list[Any], member: Member) -> Obj:
    name, key = member.name, member.merge_key
    if not key:
        gone = [item for item in earlier if item not in wanted]
        return ({name: wanted} if wanted else {}) | ({f"$deleteFromPrimitiveList/{name}": gone} if gone else {})
    before, after = ({item.get(key): item for item in items} for items in (earlier, wanted))
    if None in before or None in after or len(before) < len(earlier) or len(after) < len(wanted):
        return {name: [*wanted, {"$patch": "replace"}]}  # the merge key does not tell the items apart
    items = [_with_retained(_changes(before.get(k), item, member.type[2:]), item, member) for k, item in after.items()]
    items += [{key: each, "$patch": "delete"} for each in before if each not in after]
    return {name: items} | ({f"$setElementOrder/{name}": [{key: each} for each in after]} if after else {})


def _with_retained(patch: Obj, wanted: Obj, member: Member | None) -> Obj:
    """Clear the other choices of a union, such as the defaulted `rollingUpdate` of a strategy that becomes Recreate."""
    if not (wanted and member and "retainKeys" in member.patch_strategy):
        return patch
    return {key: value for key, value in patch.items() if key in wanted} | {"$retainKeys": sorted(wanted)}
