"""Lets pods and nodes from the wire share their equal parts, as they do in process. No object is ever changed.

Most of a pod is the same as in its last state, and as in its siblings. Finding a part by its bytes is quicker than
decoding it again, and a process that follows all pods needs a third of the memory.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from msgspec import Raw, ValidationError, msgpack

from apiserver.model.kinds import NODES, PODS
from apiserver.model.objects import Obj

NUMEROUS = (PODS, NODES)  # the kinds with enough objects for sharing to pay

_KEPT = 1024  # how many parts are cached, and also how many of their members
_LARGEST_BYTES = 4096

_decode, _encode = msgpack.Decoder().decode, msgpack.Encoder().encode
_split = msgpack.Decoder(dict[str, Raw]).decode


def decode_sharing(encoded: Raw | bytes) -> Obj:
    """Decode an object, reusing equal parts of earlier objects. Metadata is never shared, as it is unique."""
    return {
        key: _decode(part) if key == "metadata" or len(part) > _LARGEST_BYTES else _part(bytes(part))
        for key, part in _split(encoded).items()
    }


def shared(part: object) -> Any:
    """Return a spec or status that equals `part`, reusing a recently seen one if there is any."""
    encoded = _encode(part)
    return part if len(encoded) > _LARGEST_BYTES else _part(encoded)


@lru_cache(_KEPT)
def _part(encoded: bytes) -> Any:
    """Decode a part member by member, so that specs that differ in their node still share their containers."""
    try:
        return {key: _member(bytes(member)) for key, member in _split(encoded).items()}
    except ValidationError:  # the part is not a mapping
        return _decode(encoded)


_member: Callable[[bytes], Any] = lru_cache(_KEPT)(_decode)
