"""Upstream's wording of problems, and the checks that many kinds share."""

import re
from collections.abc import Collection, Iterable, Iterator

from msgspec import json

from apiserver.model.errors import Problem
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.names import key_fault, label_value_fault
from apiserver.model.values.quantity import is_extended, parse_amount, parse_quantity

Problems = Iterator[Problem]

MAX_PROBLEMS = 50  # the most that one refusal reports

_PERCENT = re.compile(r"[0-9]{1,9}%")
_LONGEST_QUOTE = 200


def required(field: str, why: str = "") -> Problem:
    return Problem(field, f"Required value: {why}" if why else "Required value")


def invalid(field: str, value: object, why: str) -> Problem:
    return Problem(field, f"Invalid value: {_quoted(value)}: {why}")


def forbidden(field: str, why: str) -> Problem:
    return Problem(field, f"Forbidden: {why}")


def not_found(field: str, value: object) -> Problem:
    return Problem(field, f"Not found: {_quoted(value)}")


def duplicate(field: str, value: object) -> Problem:
    return Problem(field, f"Duplicate value: {_quoted(value)}")


def each(holder: Obj, key: str, path: str) -> Iterator[tuple[Obj, str]]:
    """Yield the items of the list `holder[key]`, each with its path."""
    return ((item, f"{path}.{key}[{index}]".lstrip(".")) for index, item in enumerate(holder.get(key, ())))


def check_text(field: str, value: str, fault: str | None) -> Problems:
    if fault:
        yield invalid(field, value, fault)


def check_choice(holder: Obj, key: str, path: str, choices: Collection[str], needed: bool = False) -> Problems:
    field = f"{path}.{key}".lstrip(".")
    if needed and not holder.get(key):
        yield required(field)
    elif key in holder and holder[key] not in choices:
        supported = ", ".join(map(_quoted, choices))
        yield Problem(field, f"Unsupported value: {_quoted(holder[key])}: supported values: {supported}")


def check_range(holder: Obj, key: str, path: str, least: int, most: int) -> Problems:
    if key in holder and not least <= holder[key] <= most:
        yield invalid(f"{path}.{key}", holder[key], f"must be between {least} and {most}, inclusive")


def check_counts(holder: Obj, path: str, *keys: str) -> Problems:
    for key in keys:
        if holder.get(key, 0) < 0:
            yield invalid(f"{path}.{key}", holder[key], "must be greater than or equal to 0")


def check_count_or_percent(holder: Obj, key: str, path: str, at_most_all: bool = True) -> Problems:
    value = holder.get(key, 0)
    if isinstance(value, int):
        yield from check_counts(holder, path, key)
    elif not _PERCENT.fullmatch(value):
        yield invalid(
            f"{path}.{key}", value, "a valid percent string must be a numeric string followed by an ending '%'"
        )
    elif at_most_all and int(value[:-1]) > 100:
        yield invalid(f"{path}.{key}", value, "must not be greater than 100%")


def check_unchanged(new: Obj, old: Obj, path: str, *keys: str) -> Problems:
    for key in keys:
        if new.get(key) != old.get(key):
            yield invalid(f"{path}.{key}".lstrip("."), new.get(key), "field is immutable")


def check_distinct(named: Iterable[tuple[Obj, str]], key: str = "name", suffix: str = ".name") -> Problems:
    seen = set()
    for item, path in named:
        if (name := item.get(key)) and name in seen:
            yield duplicate(path + suffix, name)
        seen.add(name)


def check_labels(labels: Obj, field: str) -> Problems:
    for key, value in labels.items():
        if fault := key_fault(key):
            yield invalid(field, key, fault)
        if fault := label_value_fault(value):
            yield invalid(field, value, fault)


def check_selector(selector: Obj | None, path: str) -> Problems:
    yield from check_labels((selector or EMPTY).get("matchLabels", EMPTY), f"{path}.matchLabels")
    for expression, place in each(selector or EMPTY, "matchExpressions", path):
        yield from check_requirement(expression, place)


def check_requirement(expression: Obj, path: str, on_nodes: bool = False) -> Problems:
    key, operator, values = expression.get("key", ""), expression.get("operator", ""), expression.get("values", ())
    if operator in ("In", "NotIn"):
        if not values:
            yield required(f"{path}.values", "must be specified when `operator` is 'In' or 'NotIn'")
    elif operator in ("Exists", "DoesNotExist"):
        if values:
            yield forbidden(f"{path}.values", "may not be specified when `operator` is 'Exists' or 'DoesNotExist'")
    elif not (on_nodes and operator in ("Gt", "Lt")):
        yield invalid(f"{path}.operator", operator, "not a valid selector operator")
    elif len(values) != 1:
        yield required(f"{path}.values", "must be specified single value when `operator` is 'Lt' or 'Gt'")
    elif not re.fullmatch(r"[+-]?[0-9]{1,19}", values[0]):
        yield invalid(f"{path}.values[0]", values[0], "must be an integer when `operator` is 'Lt' or 'Gt'")
    yield from check_text(f"{path}.key", key, key_fault(key))
    for index, value in enumerate(() if on_nodes else values):
        yield from check_text(f"{path}.values[{index}]", value, label_value_fault(value))


def check_amounts(holder: Obj, key: str, path: str) -> Problems:
    """Check a map from resource names to quantities."""
    for name, value in holder.get(key, EMPTY).items():
        try:
            parse_amount(name, value)
        except ValueError as error:
            yield invalid(f"{path}.{key}[{name}]", value, str(error).removeprefix(f"{value} "))
        if (is_extended(name) or name == "pods") and parse_quantity(value).denominator != 1:
            yield invalid(f"{path}.{key}[{name}]", value, "must be an integer")


def _quoted(value: object) -> str:
    text = json.encode(value).decode()
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"
