"""The types of an object's fields, also for the add-ons' kinds, which upstream's table lacks."""

from functools import cache
from typing import TypeAlias

from msgspec import inspect

from apiserver.model.apis import gangs, volcano
from apiserver.model.kueue.names import GROUP as KUEUE
from apiserver.model.schema.api_types import LIST, MAP, OBJECT_META, is_message, members, type_of

# A Type is a name from `api_types`, or types by key, where "*" stands for any key or index. None means unknown.
Type: TypeAlias = "str | dict[str, Type] | None"

POD_TEMPLATE = "core/v1.PodTemplateSpec"

_SPECS: dict[tuple[str, str], type] = {
    ("scheduling.x-k8s.io", "PodGroup"): gangs.PodGroupSpec,
    ("scheduling.k8s.io", "Workload"): gangs.WorkloadSpec,
    ("scheduling.volcano.sh", "PodGroup"): gangs.PodGroupSpec,
    ("scheduling.volcano.sh", "Queue"): volcano.QueueSpec,
    ("batch.volcano.sh", "Job"): volcano.JobSpec,
}
_SCALARS: dict[type, str] = {inspect.IntType: "int64", inspect.BoolType: "bool", inspect.StrType: "string"}


@cache
def object_type(api_version: str, kind: str) -> Type:
    if built_in := type_of(api_version, kind):
        return built_in
    group = api_version.rpartition("/")[0]
    spec = _SPECS.get((group, kind))
    if (group, kind) == (KUEUE, "WorkloadPriorityClass"):
        return {"metadata": OBJECT_META, "value": "int32"}
    if group == KUEUE:
        from apiserver.model.kueue.fields import SPECS  # few scenarios need these

        spec = SPECS.get(kind)
    return {"metadata": OBJECT_META, "spec": _type(inspect.type_info(spec)) if spec else None}


def type_within(type_: Type, key: str) -> Type:
    """Return the type of the member `key`. The key "*" gives the type of a list's entries."""
    if not isinstance(type_, str):
        return type_ and type_.get(key, type_.get("*"))
    if type_.startswith((LIST, MAP)):
        return type_[2:]
    member = members(type_).get(key) if is_message(type_) else None
    return member.type if member else None


def _type(info: inspect.Type) -> Type:
    match info:
        case inspect.Metadata():
            return _type(info.type)
        case inspect.StructType():
            return {f.encode_name: POD_TEMPLATE if f.name == "template" else _type(f.type) for f in info.fields}
        case inspect.ListType():
            return {"*": _type(info.item_type)}
        case inspect.DictType():
            return {"*": _type(info.value_type)}
        case inspect.UnionType():
            choices = [each for each in info.types if not isinstance(each, inspect.NoneType)]
            return _type(choices[0]) if len(choices) == 1 else "quantity"
    return _SCALARS.get(type(info))
