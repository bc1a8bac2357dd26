"""Works out who made a change, from the object's managedFields before and after it."""

from typing import NamedTuple
from zlib import crc32

from msgspec import json

from apiserver.model.objects import Obj


class Authorship(NamedTuple):
    """What is remembered of an object's managedFields."""

    generation: int = 0
    stamps: tuple[int, ...] = ()  # a checksum of each entry without its fields


def authorship_of(obj: Obj) -> Authorship:
    metadata = obj["metadata"]
    return Authorship(metadata.get("generation", 0), tuple(map(_stamp, metadata.get("managedFields") or ())))


def last_manager(obj: Obj, before: Authorship) -> str:
    """Return the manager of the newest entry.

    An entry's time is in whole seconds, and a write to `scale` has none. So an entry that is new since `before` wins,
    and a status writer is not taken for the author of a new generation.
    """
    metadata = obj["metadata"]
    is_new_spec = metadata.get("generation", 0) != before.generation

    def recency(entry: Obj) -> tuple[bool, bool, str, bool]:
        is_status, is_new = entry.get("subresource") == "status", _stamp(entry) not in before.stamps
        undated = "9999" if is_new_spec else ""
        return is_new, is_new_spec and not is_status, entry.get("time") or undated, is_status

    return str(max(metadata.get("managedFields") or [{}], key=recency).get("manager", ""))


def _stamp(entry: Obj) -> int:
    return crc32(json.encode([entry.get(key) for key in ("manager", "operation", "subresource", "time")]))
