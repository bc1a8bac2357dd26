"""The columns that a CustomResourceDefinition asks for."""

import re
from functools import partial
from typing import Any

from msgspec import json

from apiserver.model.objects import Obj
from apiserver.registry.printers.columns import AGE, NAME, Column, Row

# The part of JSONPath that definitions use: .key, ['key'], [0], [*] and [?(@.key=="value")].
_STEP = re.compile(
    r"""\.(?P<key>(?:\\.|[^.\[\\])+)|\[['"](?P<quoted>[^'"]*)['"]\]|\[(?P<index>-?[0-9]{1,9}|\*)\]"""
    r"""|\[\?\(@\.(?P<test>\w+) *== *['"](?P<value>[^'"]*)['"]\)\]"""
)
_TYPES: dict[str, tuple[type, ...]] = {"integer": (int,), "number": (int, float), "boolean": (bool,)}


def defined_columns(definition: Obj, version: str) -> tuple[Column, ...]:
    served = next(each for each in definition["spec"]["versions"] if each["name"] == version)
    asked = served.get("additionalPrinterColumns")
    columns = [_column(each) for each in asked if isinstance(each, dict)] if isinstance(asked, list) else []
    return NAME, *(columns or [AGE._replace(type="date")])


def _column(given: Obj) -> Column:
    name, type_, format_, description, path = (
        str(given.get(key, "")) for key in ("name", "type", "format", "description", "jsonPath")
    )
    return Column(name, partial(_cell, path, type_), type_, int(bool(given.get("priority"))), format_, description)


def _cell(path: str, type_: str, row: Row) -> object:
    value = next(iter(_find(path, row.raw)), None)
    if value is None:
        return None
    if type_ == "date":
        return row.since(str(value))
    if type_ in _TYPES:
        return value if type(value) in _TYPES[type_] else None
    return value if isinstance(value, str) else json.encode(value).decode()


def _find(path: str, root: Obj) -> list[Any]:
    found, position = [root], 0
    while position < len(path):
        if not (step := _STEP.match(path, position)):
            return []
        found, position = [child for value in found for child in _children(step, value)], step.end()
    return found


def _children(step: re.Match[str], value: Any) -> list[Any]:
    if step["index"] is None and step["test"] is None:
        key = (step["key"] or step["quoted"]).replace("\\", "")
        return [value[key]] if isinstance(value, dict) and key in value else []
    if not isinstance(value, list):
        return []
    if step["test"]:
        return [item for item in value if isinstance(item, dict) and item.get(step["test"]) == step["value"]]
    return value if step["index"] == "*" else value[int(step["index"]) :][:1]
