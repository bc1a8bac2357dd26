"""Lets pods and nodes from the wire share their equal parts, as they do in process. No object is ever changed.

Most of a pod is the same as in its last state, and as in its siblings. Finding a part by its bytes is quicker than
decoding it again, and a process that follows all pods needs a third of the memory.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from msgspec import DecodeError, Raw, ValidationError, msgpack

from apiserver.model.change import Change
from apiserver.model.core.pod import parse_pod
from apiserver.model.core.shape import Shape, shape_of_encoded
from apiserver.model.kinds import NODES, PODS
from apiserver.model.objects import Obj
from apiserver.model.wire.framing import WatchEvent

_KEPT = 1024  # how many parts are cached, and also how many of their members
_LARGEST_BYTES = 4096
_KEPT_SPECS = 4096
_LARGEST_SPEC_BYTES = 2**15

_decode, _encode = msgpack.Decoder().decode, msgpack.Encoder().encode
_split = msgpack.Decoder(dict[str, Raw]).decode
_NODE_NAME, _NULL = _encode("nodeName"), _encode(None)


def decode_changes(resource: str, events: list[WatchEvent], shares_parts: bool) -> list[Change]:
    if shares_parts and resource == PODS:
        return list(map(_pod_change, events))
    decode = _decode_sharing if shares_parts and resource == NODES else _decode
    return [Change(e.type, resource, e.key, decode(e.object), e.version, e.time) for e in events]


def _decode_sharing(encoded: Raw | bytes) -> Obj:
    """Decode an object, reusing equal parts of earlier objects. Metadata is never shared, as it is unique."""
    return {
        key: _decode(part) if key == "metadata" or len(part) > _LARGEST_BYTES else _part(bytes(part))
        for key, part in _split(encoded).items()
    }


def _pod_change(event: WatchEvent) -> Change:
    """Decode and parse a pod. Its spec is found by its bytes, with its Shape, whichever node it names."""
    pod: Obj = _split(event.object)
    shape = None
    for key, part in pod.items():
        if key == "spec":
            pod[key], shape = _spec_and_shape(bytes(part))
        else:
            pod[key] = _decode(part) if key == "metadata" or len(part) > _LARGEST_BYTES else _part(bytes(part))
    change = Change(event.type, PODS, event.key, pod, event.version, event.time)
    change.value, change.parser = parse_pod(pod, shape), parse_pod
    return change


def _spec_and_shape(encoded: bytes) -> tuple[Obj, Shape | None]:
    before, found, node = encoded.rpartition(_NODE_NAME)
    if not found:
        unbound = shape_of_encoded(encoded)
        return unbound.spec, unbound
    if len(before) <= _LARGEST_SPEC_BYTES and (shape := _shape_before_node_name(before)):
        return {**shape.spec, "nodeName": _decode(node)}, shape
    return _decode(encoded), None


@lru_cache(_KEPT_SPECS)
def _shape_before_node_name(before: bytes) -> Shape | None:
    """Return the Shape of the specs that begin with these bytes, if all that can follow is their `nodeName`."""
    try:
        members = _split(before + _NODE_NAME + _NULL)
    except DecodeError:
        return None
    key, last = members.popitem()
    return shape_of_encoded(_encode(members)) if (key, bytes(last)) == ("nodeName", _NULL) else None


@lru_cache(_KEPT)
def _part(encoded: bytes) -> Any:
    """Decode a part member by member, so that specs that differ in their node still share their containers."""
    try:
        return {key: _member(bytes(member)) for key, member in _split(encoded).items()}
    except ValidationError:  # the part is not a mapping
        return _decode(encoded)


_member: Callable[[bytes], Any] = lru_cache(_KEPT)(_decode)
