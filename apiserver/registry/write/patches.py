"""JSON patches and strategic merge patches. Neither changes the object to which it is applied."""

from typing import Any

import jsonpatch
import jsonpointer
from msgspec import msgpack

from apiserver.model import errors
from apiserver.model.errors import ApiError
from apiserver.model.input.yaml_text import MAX_DEPTH
from apiserver.model.objects import EMPTY, Obj, is_deeper_than
from apiserver.model.schema.api_types import LIST, Member, element_of, is_message, members
from apiserver.model.wire.framing import MAX_BODY_BYTES

MAX_OPERATIONS = 10_000

_DIRECTIVE, _RETAIN_KEYS = "$patch", "$retainKeys"
_ORDER, _REMOVE = "$setElementOrder/", "$deleteFromPrimitiveList/"
_INAPPLICABLE = (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError, LookupError, ValueError)


def json_patch(target: Obj, operations: Any) -> Any:
    """Apply a JSON patch, as RFC 6902 defines it."""
    if not (isinstance(operations, list) and all(isinstance(operation, dict) for operation in operations)):
        raise errors.bad_request("a JSON patch is a list of operations")
    if len(operations) > MAX_OPERATIONS:
        raise errors.too_large(f"The allowed maximum operations in a JSON patch is {MAX_OPERATIONS}")
    (document, operations), copied = msgpack.decode(msgpack.encode((target, operations))), 0
    try:
        for operation in operations:
            if operation.get("op") == "copy":  # each copy can double the object, so a few dozen could fill all memory
                copied += len(msgpack.encode(jsonpointer.resolve_pointer(document, operation["from"])))
                if copied > MAX_BODY_BYTES:
                    raise ValueError(f"it copies more than the limit of {MAX_BODY_BYTES} bytes")
            document = jsonpatch.apply_patch(document, [operation], in_place=True)
        if is_deeper_than(MAX_DEPTH, document):
            raise ValueError(f"the result is nested deeper than the limit of {MAX_DEPTH} levels")
    except _INAPPLICABLE as error:
        raise ApiError(422, "Invalid", f"the JSON patch cannot be applied: {str(error)[:200]}") from None
    return document


def strategic_patch(target: Any, patch: Obj, type_: str) -> Obj:
    """Apply a merge patch in which some lists merge by a key. `type_` is the target's, as `api_types` spells it."""
    directive = patch.get(_DIRECTIVE)
    if directive == "delete":
        return {}
    if directive not in (None, "replace"):
        raise errors.bad_request(f"unknown patch type: {directive}")
    merged = dict(target) if isinstance(target, dict) and not directive else {}
    known = members(type_) if is_message(type_) else EMPTY
    if (retained := patch.get(_RETAIN_KEYS)) is not None:
        merged = {key: value for key, value in merged.items() if key in retained}
    for key in dict.fromkeys(key.removeprefix(_ORDER).removeprefix(_REMOVE) for key in patch):
        member, value = known.get(key), patch.get(key, [])
        if key in (_DIRECTIVE, _RETAIN_KEYS):
            continue
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = strategic_patch(merged.get(key), value, member.type if member else "")
        elif isinstance(value, list) and member and member.type.startswith(LIST) and "merge" in member.patch_strategy:
            removed = set() if member.merge_key else set(patch.get(_REMOVE + key, ()))
            kept = [item for item in merged.get(key) or () if not (removed and item in removed)]
            merged[key] = _merge_list(kept, value, patch.get(_ORDER + key), member)
        elif key in patch:
            merged[key] = value
    return merged


def _merge_list(items: list[Any], changes: list[Any], order: list[Any] | None, member: Member) -> list[Any]:
    if member.merge_key and any(change.get(_DIRECTIVE) == "replace" for change in changes):
        return [change for change in changes if _DIRECTIVE not in change]
    # Items may share a key, as a port's entries for two protocols do. A change applies to the first such item.
    by_identity: dict[Any, list[Any]] = {}
    for item in items:
        by_identity.setdefault(item.get(member.merge_key) if member.merge_key else item, []).append(item)
    before, changed = list(by_identity), []
    for change in changes:
        identity = _identity(change, member)
        if member.merge_key and change.get(_DIRECTIVE) == "delete":
            by_identity.pop(identity, None)
            continue
        alike = by_identity.setdefault(identity, [None])
        alike[0] = strategic_patch(alike[0], change, element_of(member.type)) if member.merge_key else change
        changed.append(identity)
    named = [*(_identity(item, member) for item in order or ()), *changed]
    return [item for identity in _interleaved(before, named) for item in by_identity.get(identity, ())]


def _identity(item: Any, member: Member) -> Any:
    if member.merge_key and member.merge_key not in item:
        raise ApiError(500, "", f"an item of {member.name} does not contain declared merge key: {member.merge_key}")
    return item[member.merge_key] if member.merge_key else item


def _interleaved(before: list[Any], named: list[Any]) -> list[Any]:
    """Order a merged list. The patch's items take its order, and other items stay ahead of those they preceded."""
    positions, in_patch = {identity: index for index, identity in enumerate(before)}, dict.fromkeys(named)
    others, merged = [identity for identity in reversed(before) if identity not in in_patch], []
    for identity in in_patch:
        while others and positions[others[-1]] < positions.get(identity, -1):
            merged.append(others.pop())
        merged.append(identity)
    return merged + others[::-1]
