"""Kubernetes' additions to CEL: quantities, semantic versions, and functions on lists and sets."""

import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import pairwise
from typing import Any

from cel_expr_python import cel
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from semver import Version

from apiserver.model.values.quantity import parse_quantity

# The library takes custom values only as messages, and its overloads cannot tell two kinds of message apart.
# So one message holds a quantity or a version. The text is canonical, which makes equal values equal messages.
_MESSAGE = """
name: "schedlab/cel.proto" package: "kubernetes" syntax: "proto3"
message_type {
  name: "QuantityOrSemver"
  field {name: "quantity" number: 1 type: TYPE_STRING}
  field {name: "semver" number: 2 type: TYPE_STRING}
}
"""
POOL = descriptor_pool.Default()
POOL.Add(text_format.Parse(_MESSAGE, descriptor_pb2.FileDescriptorProto()))
_Value: Any = message_factory.GetMessageClass(POOL.FindMessageTypeByName("kubernetes.QuantityOrSemver"))

VALUE = cel.Type("kubernetes.QuantityOrSemver")
_BOOL, _INT, _STRING, _DYN = cel.Type.BOOL, cel.Type.INT, cel.Type.STRING, cel.Type.DYN
_LIST = cel.Type.List(_DYN)

# A function's name, where a leading dot marks a method, then its parameters, its result and its implementation.
_Row = tuple[str, list[cel.Type], cel.Type, Callable[..., Any]]


def quantity(text: object) -> object:
    return _Value(quantity=str(parse_quantity(text)))


def semver(text: str, normalize: bool = False) -> object:
    if normalize:
        core, rest = re.fullmatch(r"v?([0-9.]*)(.*)", text, re.S).groups()  # type: ignore[union-attr]
        text = ".".join(str(int(part)) for part in core.split(".")) + rest
    return _Value(semver=str(Version.parse(text, optional_minor_and_patch=normalize).replace(build=None)))


def functions() -> list[cel.FunctionDecl]:
    overloads: dict[str, list[cel.Overload]] = {}
    for number, (name, parameters, result, work) in enumerate(
        (*_quantities(), *_versions(), *_comparisons(), *_others())
    ):
        overload = cel.Overload(f"kubernetes_{number}", result, parameters, name.startswith("."), work)
        overloads.setdefault(name.removeprefix("."), []).append(overload)
    return [cel.FunctionDecl(name, listed) for name, listed in overloads.items()]


def _given(text: str) -> str:
    if not text:
        raise ValueError("no such overload")
    return text


def _amount(value: Any) -> Fraction:
    return Fraction(value if isinstance(value, int) else _given(value.quantity))


def _version(value: Any) -> Version:
    return Version.parse(_given(value.semver))


def _is_integer(value: Any) -> bool:
    return _amount(value).denominator == 1 and abs(_amount(value)) < 2**63


def _as_integer(value: Any) -> int:
    if not _is_integer(value):
        raise ValueError("cannot convert value to integer")
    return int(_amount(value))


def _accepts(parse: Callable[..., object]) -> Callable[..., bool]:
    def accepts(*arguments: object) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return accepts


def _compare(a: Any, b: Any) -> int:
    key: Callable[[Any], Any] = _amount if a.quantity else _version
    return int(key(a) > key(b)) - int(key(a) < key(b))


def _comparisons() -> Iterator[_Row]:
    yield ".isGreaterThan", [VALUE, VALUE], _BOOL, lambda a, b: _compare(a, b) > 0
    yield ".isLessThan", [VALUE, VALUE], _BOOL, lambda a, b: _compare(a, b) < 0
    yield ".compareTo", [VALUE, VALUE], _INT, _compare


def _quantities() -> Iterator[_Row]:
    yield "quantity", [_STRING], VALUE, quantity
    yield "isQuantity", [_STRING], _BOOL, _accepts(quantity)
    yield "sign", [VALUE], _INT, lambda a: (_amount(a) > 0) - (_amount(a) < 0)
    yield ".isInteger", [VALUE], _BOOL, _is_integer
    yield ".asInteger", [VALUE], _INT, _as_integer
    # The library's type checker refuses to compare a double with an int, which upstream allows, but accepts a dyn.
    yield ".asApproximateFloat", [VALUE], _DYN, lambda a: float(_amount(a))
    for other in (VALUE, _INT):
        yield ".add", [VALUE, other], VALUE, lambda a, b: _Value(quantity=str(_amount(a) + _amount(b)))
        yield ".sub", [VALUE, other], VALUE, lambda a, b: _Value(quantity=str(_amount(a) - _amount(b)))


def _versions() -> Iterator[_Row]:
    for parameters in ([_STRING], [_STRING, _BOOL]):
        yield "semver", parameters, VALUE, semver
        yield "isSemver", parameters, _BOOL, _accepts(semver)
    yield ".major", [VALUE], _INT, lambda a: _version(a).major
    yield ".minor", [VALUE], _INT, lambda a: _version(a).minor
    yield ".patch", [VALUE], _INT, lambda a: _version(a).patch


def _others() -> Iterator[_Row]:
    yield ".isSorted", [_LIST], _BOOL, lambda items: all(a <= b for a, b in pairwise(items))
    yield ".sum", [_LIST], _DYN, sum
    yield ".min", [_LIST], _DYN, min
    yield ".max", [_LIST], _DYN, max
    yield "sets.contains", [_LIST, _LIST], _BOOL, _contains
    yield "sets.equivalent", [_LIST, _LIST], _BOOL, lambda a, b: _contains(a, b) and _contains(b, a)
    yield "sets.intersects", [_LIST, _LIST], _BOOL, lambda a, b: any(each in a for each in b)


def _contains(items: list[object], wanted: list[object]) -> bool:
    return all(each in items for each in wanted)
