"""Turns what a client sent into a well-typed object with the defaults of its types."""

from typing import Any

from apiserver.model import errors
from apiserver.model.kinds import Kind
from apiserver.model.objects import Obj
from apiserver.model.schema.api_types import members, type_of
from apiserver.model.schema.conformance import WrongTypeError, conform, spell
from apiserver.registry.defaults import with_defaults


def message_of(kind: Kind) -> str | None:
    """Return the kind's type as `api_types` spells it, or None if its fields are not known."""
    return None if kind.definition else type_of(kind.api_version, kind.name)


def decoded(kind: Kind, obj: Any) -> Obj:
    """Return a copy of what a client sent: well typed, without unknown fields, and with defaults."""
    if not isinstance(obj, dict):
        raise errors.bad_request(f"a {kind.name} must be an object")
    message = message_of(kind)
    try:
        whole: Obj = {"apiVersion": "", "kind": "", "metadata": {}} | conform(obj, message).value
    except WrongTypeError as error:
        raise errors.undecodable(kind.name, spell(error.path), error.cause) from None
    whole.update(apiVersion=kind.api_version, kind=kind.name, metadata=whole["metadata"] or {})
    return with_defaults(whole, message) if message else whole


def decoded_status(kind: Kind, status: Any) -> Any:
    if not (message := message_of(kind)):
        return status
    type_ = members(message)["status"].type
    try:
        return with_defaults(conform(status, type_).value, type_)
    except WrongTypeError as error:
        raise errors.undecodable(kind.name, spell(("status", *error.path)), error.cause) from None
