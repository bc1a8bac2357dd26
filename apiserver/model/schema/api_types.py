"""The fields of upstream's kinds: names, protobuf numbers and types.

api_types.json comes from scripts/generate_api_types.py. A type is spelled as a scalar (in lower case), as a message
(`core/v1.Pod`), or as `[]` for a list or `{}` for a map before another type.
"""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import json

OBJECT_META = "meta/v1.ObjectMeta"
DELETE_OPTIONS = "meta/v1.DeleteOptions"
LIST, MAP = "[]", "{}"
INLINE = "-"  # stands for the name of an embedded message, whose members JSON shows among its parent's


class Member(NamedTuple):
    """One field of an API type."""

    name: str
    number: int  # the protobuf field number, or 0 if protobuf leaves the field out
    type: str
    omit_empty: bool  # an empty value, 0 or false is the same as none
    patch_strategy: str
    merge_key: str
    zero: str  # the JSON that Go writes when the field is not set, or nothing if Go then leaves the field out
    is_atomic: bool  # server-side apply replaces the value as a whole. For a list, it does so with each item
    # The fields that identify a list's item, each with its default. A set has none, and an atomic list has None.
    list_keys: dict[str, Any] | None


def is_message(type_: str) -> bool:
    return type_ in _table()


@lru_cache(maxsize=256)
def type_of(api_version: str, kind: str) -> str | None:
    """Return the name of a kind's type, or None if its fields are not known, as with a custom resource."""
    group, _, version = api_version.rpartition("/")
    is_built_in = "." not in group or group.endswith(".k8s.io")
    name = f"{group.partition('.')[0] or 'core'}/{version}.{kind}"
    return name if is_built_in and is_message(name) else None


@cache
def members(message: str) -> dict[str, Member]:
    """Return a message's fields by their names in JSON."""
    found = {}
    for member in _declared(message):
        found.update(members(member.type) if member.name == INLINE else {member.name: member})
    return found


@cache
def numbered(message: str) -> dict[int, Member]:
    return {member.number: member for member in _declared(message) if member.number}


def element_of(type_: str) -> str:
    """Return the type without its list and map prefixes."""
    return type_.lstrip(LIST + MAP)


def _declared(message: str) -> list[Member]:
    package, found = message.partition(".")[0], []
    for row in _table()[message]:
        name, number, type_, *words = row.split()
        if (element := element_of(type_))[0].isupper():  # a message of the same package
            type_ = f"{type_.removesuffix(element)}{package}.{element}"
        tags = dict(word.partition("=")[::2] for word in words)
        patching = tags.get("patchStrategy", ""), tags.get("patchMergeKey", "")
        markers = *patching, tags.get("zero", ""), "atomic" in tags, _list_keys(tags.get("listKeys"))
        found.append(Member(name, int(number), type_, "omitempty" in tags, *markers))
    return found


def _list_keys(spelled: str | None) -> dict[str, Any] | None:
    if spelled is None:
        return None
    keys = (key.partition(":") for key in spelled.split(",") if key)
    return {name: json.decode(default or "null") for name, _, default in keys}


@cache
def _table() -> dict[str, list[str]]:
    types: dict[str, list[str]] = json.decode(Path(__file__).with_suffix(".json").read_bytes())["types"]
    # These fields come from Kubernetes 1.35, for the Workload API.
    types["core/v1.PodSpec"].append("workloadRef 42 WorkloadReference")
    types["core/v1.WorkloadReference"] = ["name 1 string", "podGroup 2 string", "podGroupReplicaKey 3 string omitempty"]
    return types
