"""The types of an object's fields, also for the add-ons' kinds, which upstream's table lacks."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TypeAlias

from msgspec import inspect

from apiserver.model.apis.gang_kinds import NATIVE_WORKLOADS
from apiserver.model.apis.gangs import WorkloadSpec
from apiserver.model.kinds import Kind
from apiserver.model.schema.api_types import LIST, MAP, OBJECT_META, is_message, members, type_of
from emulator.scenario.source import ManifestRules

# A Type is a name from `api_types`, or types by key, where "*" stands for any key or index. None means unknown.
Type: TypeAlias = "str | dict[str, Type] | None"

POD_TEMPLATE = "core/v1.PodTemplateSpec"

_ALPHA_KINDS: Mapping[str, Mapping[str, type]] = {NATIVE_WORKLOADS: {"spec": WorkloadSpec}}
_SCALARS: dict[type, str] = {inspect.IntType: "int64", inspect.BoolType: "bool", inspect.StrType: "string"}


def object_type(kind: Kind, rules: Sequence[ManifestRules], api_version: str = "") -> Type:
    if built_in := type_of(api_version or kind.api_version, kind.name):
        return built_in
    declared = [_ALPHA_KINDS, *(each.field_types for each in rules)]
    fields = next((each[kind.resource] for each in declared if kind.resource in each), {})
    return {"metadata": OBJECT_META, "spec": None} | {key: _type_of_class(each) for key, each in fields.items()}


def type_within(type_: Type, key: str) -> Type:
    """Return the type of the member `key`. The key "*" gives the type of a list's entries."""
    if not isinstance(type_, str):
        return type_ and type_.get(key, type_.get("*"))
    if type_.startswith((LIST, MAP)):
        return type_[2:]
    member = members(type_).get(key) if is_message(type_) else None
    return member.type if member else None


@cache
def _type_of_class(python_type: type) -> Type:
    return _type(inspect.type_info(python_type))


def _type(info: inspect.Type) -> Type:
    match info:
        case inspect.Metadata():
            return _type(info.type)
        case inspect.StructType():
            return {f.encode_name: POD_TEMPLATE if f.name.endswith("template") else _type(f.type) for f in info.fields}
        case inspect.ListType():
            return {"*": _type(info.item_type)}
        case inspect.DictType():
            return {"*": _type(info.value_type)}
        case inspect.UnionType():
            choices = [each for each in info.types if not isinstance(each, inspect.NoneType)]
            return _type(choices[0]) if len(choices) == 1 else "quantity"
    return _SCALARS.get(type(info))
