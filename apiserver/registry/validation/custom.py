"""Checks that the custom resources share, whose fields are typed by msgspec Structs and not by `api_types`."""

from collections.abc import Generator
from typing import TypeVar

import msgspec
from msgspec import Struct

from apiserver.model.apis.gangs import PodGroupSpec, Quantities
from apiserver.model.errors import Problem
from apiserver.model.objects import Obj
from apiserver.model.values.quantity import parse_amount
from apiserver.registry.validation.problems import (
    Problems,
    invalid,
)

T = TypeVar("T")


class _Condition(Struct, rename="camel"):
    type: str
    status: str = ""
    reason: str | None = None
    message: str | None = None
    last_transition_time: str | None = None


class _Status(Struct, rename="camel"):
    conditions: list[_Condition] | None = None


class WithConditions(Struct):
    """The `read_fields` of a kind whose status conditions are read."""

    status: _Status | None = None


def check_read_fields(obj: Obj, type_: type) -> Problems:
    """Check the types of the fields that `type_` declares. Other fields may hold anything."""
    try:
        msgspec.convert(obj, type_)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$.")
        yield Problem(place.removesuffix("`") or "spec", f"Invalid value: {cause}")


def parsed_spec(obj: Obj, type_: type[T]) -> Generator[Problem, None, T | None]:
    """Return the spec as a `type_`, or yield its problem and return None."""
    try:
        return msgspec.convert(obj.get("spec"), type_)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$")
        yield Problem(f"spec{place.removesuffix('`')}", f"Invalid value: {cause}")
        return None


def check_quantities(quantities: Quantities, path: str) -> Problems:
    for name, value in quantities.items():
        try:
            parse_amount(name, value)
        except ValueError as error:
            yield invalid(f"{path}[{name}]", value, str(error).removeprefix(f"{value!r} "))


def check_pod_group(group: Obj, old: Obj | None) -> Problems:
    if spec := (yield from parsed_spec(group, PodGroupSpec)):
        yield from check_quantities(spec.min_resources, "spec.minResources")
