"""How a kind's values divide into parts that can have different owners."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

from msgspec import json

from apiserver.model.objects import Obj
from apiserver.model.schema.api_types import LIST, MAP, OBJECT_META, Member, is_message, members


@dataclass(eq=False, slots=True)
class Structure:
    """A mapping that is owned by key, a list that is owned by item, or else an atomic value."""

    is_mapping: bool = False
    declared: dict[str, "Structure"] = field(default_factory=dict)
    other: "Structure | None" = None  # of the keys that are not declared, if such keys are allowed
    zeros: Obj = field(default_factory=dict)  # the fields that upstream writes even when they are not set
    item: "Structure | None" = None
    list_keys: Obj = field(default_factory=dict)  # as in `Member`. Without any, an item is known by its value

    def divides(self, value: Any) -> bool:
        return self.is_mapping if type(value) is dict else type(value) is list and self.item is not None

    def of_key(self, key: str) -> "Structure":
        return self.declared.get(key) or self.other or ATOMIC

    def of_step(self, step: str) -> "Structure":
        """Return the structure behind one step of a field's path."""
        return self.of_key(step[2:]) if step[0] == "f" else self.item or ATOMIC


ATOMIC = Structure()
UNTYPED = Structure(is_mapping=True)  # without a schema, mappings divide and lists do not
UNTYPED.other = UNTYPED


@cache
def of_message(message: str) -> Structure:
    fields = members(message)
    zeros = {name: json.decode(member.zero) for name, member in fields.items() if member.zero}
    return Structure(True, {name: _of_member(member) for name, member in fields.items()}, zeros=zeros)


def _of_member(member: Member) -> Structure:
    if member.list_keys is not None:
        return Structure(item=ATOMIC if member.is_atomic else _of_type(member.type[2:]), list_keys=member.list_keys)
    return ATOMIC if member.is_atomic else _of_type(member.type)


def _of_type(type_: str) -> Structure:
    if type_.startswith(LIST):
        return ATOMIC
    if type_.startswith(MAP):
        return Structure(True, other=_of_type(type_[2:]))
    return of_message(type_) if is_message(type_) else ATOMIC


def of_custom_kind(schema: Obj | None) -> Structure:
    return _of_schema({"type": "object", **(schema or {}), "x-kubernetes-embedded-resource": True}, False)


def _of_schema(schema: Any, keeps_unknown: bool) -> Structure:
    if not isinstance(schema, dict):
        return UNTYPED
    keeps_unknown = keeps_unknown or bool(schema.get("x-kubernetes-preserve-unknown-fields"))
    if schema.get("type") == "array":
        return _of_array(schema, keeps_unknown)
    if schema.get("type", "object") != "object" or schema.get("x-kubernetes-map-type") == "atomic":
        return ATOMIC
    declared = {name: _of_schema(each, keeps_unknown) for name, each in (schema.get("properties") or {}).items()}
    other = UNTYPED if keeps_unknown or not declared else None
    if additional := schema.get("additionalProperties"):
        other = _of_schema(additional, keeps_unknown)
    if schema.get("x-kubernetes-embedded-resource"):
        declared |= {"apiVersion": ATOMIC, "kind": ATOMIC, "metadata": of_message(OBJECT_META)}
    return Structure(True, declared, other)


def _of_array(schema: Obj, keeps_unknown: bool) -> Structure:
    list_type, items = schema.get("x-kubernetes-list-type"), schema.get("items")
    if list_type == "set":
        return Structure(item=ATOMIC)
    if list_type != "map" or not isinstance(items, dict):
        return ATOMIC
    properties = items.get("properties") or {}
    keys = {key: properties.get(key, {}).get("default") for key in schema.get("x-kubernetes-list-map-keys", ())}
    return Structure(item=_of_schema(items, keeps_unknown), list_keys=keys)
