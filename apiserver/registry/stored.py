"""Checks that an object found in the store can be served.

Only its types and its parsers decide, and not the rules for a new object, because what was once valid must still open.
"""

import re
from typing import Any

from msgspec import json

from apiserver.model.objects import Obj, key_of
from apiserver.model.schema.conformance import conform
from apiserver.registry.defaults import with_defaults
from apiserver.registry.extension import NO_EXTENSION, Extension
from apiserver.registry.kinds import strategies_with
from apiserver.registry.validation.custom import check_read_fields
from apiserver.registry.write.decoding import message_of

_VERSION = re.compile("[0-9]{1,18}")


def check_stored(resource: str, key: str, obj: Obj, extension: Extension = NO_EXTENSION) -> None:
    """Raise if the object would break the server, or the clients that list it."""
    if not is_json(obj):
        raise ValueError("it holds a value that JSON cannot express")
    strategy = strategies_with(extension).get(resource)
    kind = strategy.kind if strategy else None
    message = message_of(kind) if kind else None
    metadata = conform(obj, message).value["metadata"]
    if not (metadata["uid"] and _VERSION.fullmatch(metadata["resourceVersion"]) and obj["kind"] and obj["apiVersion"]):
        raise ValueError("it lacks a UID, a resourceVersion, a kind or an apiVersion")
    if key_of(obj) != key or (kind and kind.namespaced != ("namespace" in metadata)):
        raise ValueError(f"its metadata names {key_of(obj)}")
    # Format 1 stored the kinds of resource.k8s.io without defaults, and a migration gives them their spec.
    if (
        message
        and not message.startswith("resource/")
        and "spec" not in obj
        and "spec" in with_defaults({"metadata": {}}, message)
    ):
        raise KeyError("spec")
    if strategy and strategy.read_fields and (problem := next(check_read_fields(obj, strategy.read_fields), None)):
        raise ValueError(": ".join(problem))
    if strategy and strategy.check_stored:
        strategy.check_stored(obj)


def is_json(value: Any) -> bool:
    """Tell whether JSON can express a value. msgpack also has bytes, NaN, extensions and keys that are not strings."""
    try:
        return bool(json.decode(json.encode(value)) == value)
    except (TypeError, ValueError):
        return False
