"""Compiles a device selector, and evaluates it on a device."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings
from google.protobuf.message import DecodeError
from msgspec import msgpack

from apiserver.model.devices.cel import library
from apiserver.model.devices.cel.cost import Size, UndefinedField, estimate_cost

MAX_LENGTH = 10 * 1024  # bytes
MAX_COST = 1_000_000

# The API's limits on the lengths of names and values, and on how many a device has.
_BY_DOMAIN = Size(32, Size(32, Size(64), Size(32)), Size(63))
_SIZES = {
    "device": Size(3, _BY_DOMAIN, Size(10)),
    "device.driver": Size(63),
    "device.attributes": _BY_DOMAIN,
    "device.capacity": _BY_DOMAIN,
}
_STATUS_CODE = re.compile(r"^[A-Z_]+: | \[[A-Z_]+\]$")
_MISSING_KEY = re.compile(r'Key not found in map : "(.*)"')


class SelectorError(ValueError):
    """A selector does not compile. The message is upstream's, with the line and column."""


class TooCostly(SelectorError):
    """A selector's estimated cost is over the limit."""

    def __init__(self) -> None:
        super().__init__("too complex, exceeds cost limit")


@cache
def _environment() -> cel.Env:
    types = cel.Type
    variables = {
        "device": types.Map(types.STRING, types.DYN),
        "device.driver": types.STRING,
        "device.attributes": types.Map(types.STRING, types.Map(types.STRING, types.DYN)),
        "device.capacity": types.Map(types.STRING, types.Map(types.STRING, library.VALUE)),
    }
    extensions = [
        ext_bindings.ExtBindings(),
        ext_lists.ExtLists(),
        ext_optional.ExtOptional(),
        ext_strings.ExtStrings(),
    ]
    return cel.NewEnv(library.POOL, variables=variables, extensions=extensions, functions=library.functions())


@lru_cache(maxsize=1024)
def compile_selector(expression: str) -> cel.Expression:
    """Return the compiled expression, or raise SelectorError."""
    if len(expression.encode()) > MAX_LENGTH:
        raise SelectorError(f"may not be more than {MAX_LENGTH} bytes")
    try:
        compiled = _environment().compile(expression)
        cost = estimate_cost(compiled.serialize(), _SIZES)
    except (RecursionError, DecodeError):
        raise TooCostly from None
    except (RuntimeError, UndefinedField) as error:
        raise SelectorError(f"compilation failed: {_STATUS_CODE.sub('', str(error))}") from None
    if (result := compiled.return_type()) not in (cel.Type.BOOL, cel.Type.DYN):
        raise SelectorError(f"must evaluate to bool or the unknown type, not {result.name().lower()}")
    if not cost <= MAX_COST:
        raise TooCostly
    return compiled


@lru_cache(maxsize=2**17)
def evaluate(expression: str, described: bytes) -> bool | str:
    """Return whether a selector accepts the device with this `described`, or the text of an error."""
    try:
        compiled = compile_selector(expression)
    except SelectorError as error:
        return f"CEL compile error: {error}"
    try:
        return _run(compiled, *msgpack.decode(described))
    except (RuntimeError, ValueError) as error:
        text = _STATUS_CODE.sub("", str(error))
        cut_off = "Iteration budget" in text
        return f"CEL runtime error: {'operation cancelled: actual cost limit exceeded' if cut_off else text}"


def _run(compiled: cel.Expression, driver: str, attributes: dict[str, Any], capacity: dict[str, Any]) -> bool:
    values = ((name, library.semver(v) if type_ == "version" else v) for name, (type_, v) in attributes.items())
    maps = {
        "attributes": _by_domain(values),
        "capacity": _by_domain((name, library.quantity(value)) for name, value in capacity.items()),
    }
    device = {"driver": driver, **maps}
    variables = {"device": device, **{f"device.{name}": value for name, value in device.items()}}
    while (result := compiled.eval(data=variables)).type() == cel.Type.ERROR:
        if not (missing := _MISSING_KEY.search(str(result.value()))):
            raise ValueError(result.value())
        # An unknown domain is an empty map. The library's maps have no default, so the key is tried as a domain.
        if all(missing[1] in each for each in maps.values()):
            raise ValueError(f"no such key: {missing[1]}")
        for each in maps.values():
            each.setdefault(missing[1], {})
    if result.type() != cel.Type.BOOL:
        raise ValueError(f"CEL result of type {result.type().name().lower()} could not be converted to bool")
    return bool(result.value())


def _by_domain(values: Iterable[tuple[str, object]]) -> dict[str, dict[str, object]]:
    domains: dict[str, dict[str, object]] = {}
    for qualified, value in values:
        domain, _, name = qualified.partition("/")
        domains.setdefault(domain, {})[name] = value
    return domains
