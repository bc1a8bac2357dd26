"""Applies a definition's schema to a custom object: it prunes unknown fields, fills in defaults and checks values.

Patterns, formats, `allOf` and the other combinators, and CEL rules are not evaluated.
"""

from typing import Any

from apiserver.model import errors
from apiserver.model.errors import Problem
from apiserver.model.kinds import Kind
from apiserver.model.objects import EMPTY, Obj, level_sizes
from apiserver.registry.validation.problems import Problems, invalid, required

_IMPLIED = ("apiVersion", "kind", "metadata")  # the fields that every object has, embedded objects included
_KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"
_TYPES = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
}
_SIZES: dict[type, tuple[str, str]] = {
    str: ("Length", "characters"),
    list: ("Items", "items"),
    dict: ("Properties", "properties"),
}
_MOST_DEFAULTS = 100_000  # a limit is needed, because defaults inside lists of defaults multiply


def schema_of(kind: Kind, version: str) -> Obj | None:
    """Return the schema of the version asked for, or else of the storage version, if the definition has one."""
    if not kind.definition:
        return None
    for each in kind.definition["spec"]["versions"]:
        if each["name"] == version if version else each.get("storage"):
            schema: Obj | None = (each.get("schema") or EMPTY).get("openAPIV3Schema")
            return schema
    return None


def pruned_and_defaulted(obj: Obj, schema: Obj) -> Obj:
    budget = _MOST_DEFAULTS

    def shaped(value: Any, schema: Obj, is_resource: bool = False) -> Any:
        nonlocal budget
        if isinstance(value, list) and "items" in schema:
            return [shaped(item, schema["items"]) for item in value]
        if not isinstance(value, dict):
            return value
        is_resource, result = is_resource or bool(schema.get("x-kubernetes-embedded-resource")), {}
        keeps_unknown = schema.get(_KEEPS_UNKNOWN) or schema.get("additionalProperties")
        for key, item in value.items():
            member = None if is_resource and key in _IMPLIED else _member(schema, key)
            if member is None:
                if keeps_unknown or (is_resource and key in _IMPLIED):
                    result[key] = item
            elif item is not None or member.get("nullable"):
                result[key] = shaped(item, member)
        for key, member in schema.get("properties", EMPTY).items():
            if key not in result and (default := member.get("default")) is not None:
                if (budget := budget - 1 - sum(level_sizes(default))) < 0:
                    raise errors.too_large(f"the schema gives the object more than {_MOST_DEFAULTS:,} defaults")
                result[key] = shaped(default, member)
        return result

    whole: Obj = shaped(obj, schema, is_resource=True)
    return whole


def check_schema(value: Any, old: Any, schema: Obj, path: str = "") -> Problems:
    """Check a value. A value that an update leaves unchanged passes, because the schema may have changed since."""
    if (old is not None and type(value) is type(old) and value == old) or (value is None and schema.get("nullable")):
        return
    if not _has_type(value, schema):
        yield Problem(path, f"Invalid type: must be of type {schema.get('type') or 'integer or string'}")
        return
    if "enum" in schema and value not in schema["enum"]:
        supported = ", ".join(f'"{each}"' for each in schema["enum"])
        yield Problem(path, f'Unsupported value: "{value}": supported values: {supported}')
    yield from _check_bounds(value, schema, path)
    if isinstance(value, list) and "items" in schema:
        for index, item in enumerate(value):
            yield from check_schema(item, None, schema["items"], f"{path}[{index}]")
    elif isinstance(value, dict):
        prefix, before = f"{path}." if path else "", old if isinstance(old, dict) else EMPTY
        yield from (required(prefix + key) for key in schema.get("required", ()) if key not in value)
        for key, item in value.items():
            if member := _member(schema, key):
                yield from check_schema(item, before.get(key), member, prefix + key)


def _member(schema: Obj, key: str) -> Obj | None:
    member = schema.get("properties", EMPTY).get(key, schema.get("additionalProperties"))
    return member if isinstance(member, dict) else None


def _has_type(value: Any, schema: Obj) -> bool:
    if schema.get("x-kubernetes-int-or-string"):
        return type(value) in (int, str)
    if schema.get("type") == "integer" and type(value) is float:
        return value.is_integer()
    return schema.get("type") not in _TYPES or type(value) in _TYPES[schema["type"]]


def _check_bounds(value: Any, schema: Obj, path: str) -> Problems:
    if type(value) in (int, float):
        for key, sign, side in (("minimum", 1, "greater"), ("maximum", -1, "less")):
            is_exclusive = schema.get(f"exclusive{key.capitalize()}")
            if key in schema and ((margin := sign * (value - schema[key])) < 0 or (is_exclusive and margin == 0)):
                relation = f"{side} than" if is_exclusive else f"{side} than or equal to"
                yield invalid(path, value, f"should be {relation} {schema[key]}")
    elif type(value) in _SIZES:
        name, unit = _SIZES[type(value)]
        if len(value) < (least := schema.get(f"min{name}", 0)):
            yield invalid(path, len(value), f"should have at least {least} {unit}")
        if len(value) > (most := schema.get(f"max{name}", len(value))):
            yield Problem(path, f"{'Too long' if name == 'Length' else 'Too many'}: may have at most {most} {unit}")
