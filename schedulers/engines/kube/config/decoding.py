"""Decodes a configuration as upstream's strict decoder does: an unknown key or a value of the wrong type is refused."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from apiserver.model.input.fields import Field
from apiserver.model.input.yaml_scalars import plain_scalar

_DURATION = re.compile(r"[-+]?(?:0|(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:ns|us|µs|μs|ms|s|m|h))+)")
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_LARGEST_FLOAT32 = 3.4028235e38


class Scalar(NamedTuple):
    """One of Go's scalar types."""

    expected: str  # completes "must be …"
    holds: Callable[[Any], bool]
    zero: Any


class Pointer(NamedTuple):
    """A field in which the zero value differs from no value."""

    to: "GoType"


# A dict is a struct, a list of one type is a slice, and None is any value.
GoType = Scalar | Pointer | dict[str, Any] | list[Any] | None


def _whole(bits: int) -> Scalar:
    def holds(value: Any) -> bool:
        return type(value) in (int, float) and -(2 ** (bits - 1)) <= value < 2 ** (bits - 1) and value == int(value)

    return Scalar(f"a whole number of {bits} bits, without quotes", holds, 0)


def _matching(expected: str, pattern: re.Pattern[str], ignored: str = "") -> Scalar:
    table = str.maketrans("", "", ignored)
    return Scalar(
        expected, lambda value: isinstance(value, str) and bool(pattern.fullmatch(value.translate(table))), ""
    )


STRING = Scalar("text: put it in quotes", lambda value: isinstance(value, str), "")
BOOL = Scalar("true or false, without quotes", lambda value: isinstance(value, bool), False)
INT32, INT64 = _whole(32), _whole(64)
FLOAT32 = Scalar(
    "a number of 32 bits, without quotes",
    lambda value: type(value) in (int, float) and abs(value) <= _LARGEST_FLOAT32,
    0,
)
DURATION = _matching("a duration with a unit of ms, s, m or h, such as 30s", _DURATION)
BYTES = _matching("base64 of PEM text, as `base64 ca.crt` prints it", _BASE64, "\r\n")


def decoded(field: Field, type_: GoType) -> Field:
    """Return the field as Go holds it: a key with null or with its type's zero value is absent, unless a pointer's."""
    if type_ is None or not field.given:
        return field
    if isinstance(type_, Pointer):
        return decoded(field, type_.to)
    if isinstance(type_, Scalar):
        return _scalar(field, type_)
    if isinstance(type_, list):
        return replace(field, value=[_entry(entry, type_[0]) for entry in field.entries()])
    kept = {}
    for key, item in field.only(*type_).items():
        if type_[key] is DURATION and not item.given:
            item.fail(f"must be {DURATION.expected}")  # Go's duration is the one type that refuses null
        if (value := decoded(item, type_[key])).given and not _is_zero(value.value, type_[key]):
            kept[key] = value
    return replace(field, value=kept, for_kubectl=None)


def _scalar(field: Field, type_: Scalar) -> Field:
    if isinstance(field.value, dict | list):
        field.fail("expected a single value")
    if not type_.holds(value := plain_scalar(field.value)):
        field.fail(f"must be {type_.expected}")
    return replace(field, value=value.removeprefix("+").replace("μ", "µ") if type_ is DURATION else value)


def _entry(entry: Field, type_: GoType) -> Field:
    """Return a list's entry, in which null stands for the zero value."""
    return (
        decoded(entry, type_) if entry.given else replace(entry, value=type_.zero if isinstance(type_, Scalar) else {})
    )


def _is_zero(value: Any, type_: GoType) -> bool:
    if type_ is DURATION:
        return not re.search("[1-9]", value)
    return isinstance(type_, Scalar) and value == type_.zero
