"""Whether an object that is found in the store can be served.

Its types and its parsers decide, and not the rules for a new object: what was valid once must still open.
"""

import re
from collections.abc import Callable
from typing import Any

from msgspec import json

from apiserver.model.core.node import parse_node
from apiserver.model.core.pod import parse_pod
from apiserver.model.kinds import DEFINITIONS, KINDS, NAMESPACES, NODES, PODS, defined_kind
from apiserver.model.kueue.names import GROUP as KUEUE
from apiserver.model.objects import Obj, key_of
from apiserver.model.schema.conformance import conform
from apiserver.registry.validation.read_fields import check_read_fields
from apiserver.registry.write import rules
from apiserver.registry.write.defaults import with_defaults

_VERSION = re.compile("[0-9]{1,18}")
_PARSERS: dict[str, Callable[[Obj], object]] = {
    PODS: parse_pod,
    NODES: parse_node,
    DEFINITIONS: defined_kind,
    NAMESPACES: lambda namespace: namespace["metadata"]["labels"],
}


def check_stored(resource: str, key: str, obj: Obj) -> None:
    """Raises if the object would break the server, or the clients that list it."""
    if not is_json(obj):
        raise ValueError("it holds a value that JSON cannot express")
    kind = KINDS.get(resource)
    message = rules.message_of(kind) if kind else None
    metadata = conform(obj, message).value["metadata"]
    if not (metadata["uid"] and _VERSION.fullmatch(metadata["resourceVersion"]) and obj["kind"] and obj["apiVersion"]):
        raise ValueError("it lacks a UID, a resourceVersion, a kind or an apiVersion")
    if key_of(obj) != key or (kind and kind.namespaced != ("namespace" in metadata)):
        raise ValueError(f"its metadata names {key_of(obj)}")
    if message and "spec" not in obj and "spec" in with_defaults({"metadata": {}}, message):
        raise KeyError("spec")
    if parse := _PARSERS.get(resource):
        parse(obj)
    if problem := next(iter(check_read_fields(resource, obj)), None):
        raise ValueError(": ".join(problem))
    if kind and kind.group == KUEUE:
        from apiserver.registry.validation.kueue import checked

        if problems := checked(obj, obj, "")[1]:
            raise ValueError(": ".join(problems[0]))


def is_json(value: Any) -> bool:
    """msgpack also has bytes, NaN, extensions and keys that are not strings."""
    try:
        return bool(json.decode(json.encode(value)) == value)
    except (TypeError, ValueError):
        return False
