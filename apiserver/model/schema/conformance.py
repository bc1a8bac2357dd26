"""Checks an object against its kind's fields, as upstream's decoder does.

A value of the wrong type is refused. Unknown fields are dropped and reported. Nulls and empty optional values vanish.
"""

import re
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import UNSET, Meta

from apiserver.model.objects import Obj
from apiserver.model.schema.api_types import LIST, MAP, OBJECT_META, Member, is_message, members

Path = tuple[str | int, ...]

_QUANTITY = r"^\s*+[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[numkMGTPE]|[KMGTPE]i|[eE][+-]?[0-9]+)?\s*$"
# Times are matched and not parsed, so that their text stays as it was sent.
_MONTH_AND_DAY = r"(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31"
_FOURFOLD = r"(?:0[48]|[2468][048]|[13579][26])"
_DATE = rf"(?:(?!0000)\d{{4}}-(?:{_MONTH_AND_DAY})|(?:\d\d{_FOURFOLD}|{_FOURFOLD}00)-02-29)"
_MINUTE = r"(?:[01]\d|2[0-3]):[0-5]\d"
_SECOND, _ZONE = rf"{_DATE}T{_MINUTE}:[0-5]\d", rf"(?:Z|[+-]{_MINUTE})"
_BASE64 = r"^[A-Za-z0-9+/\r\n]*(?:={1,2}[\r\n]*)?$"
_Int32 = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]
_Time = Annotated[str, Meta(pattern=rf"(?a)^{_SECOND}(?:\.\d+)?{_ZONE}\Z")]
_MicroTime = Annotated[str, Meta(pattern=rf"(?a)^{_SECOND}\.\d{{6}}{_ZONE}\Z")]
_SCALARS: dict[str, tuple[Any, str]] = {  # each Python type, with its description in error messages
    "string": (str, "a string"),
    "bool": (bool, "true or false"),
    "int32": (_Int32, "a whole number of 32 bits"),
    "int64": (Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)], "a whole number"),
    "double": (float, "a number"),
    "bytes": (Annotated[str, Meta(pattern=_BASE64)], "base64 text"),
    "time": (_Time, "a time such as 2025-01-31T12:00:00Z"),
    "microTime": (_MicroTime, "a time such as 2025-01-31T12:00:00.000000Z"),
    "duration": (str, "a duration"),
    "quantity": (Annotated[str, Meta(pattern=_QUANTITY)] | int | float, "a quantity such as 500m or 2Gi"),
    "intOrString": (_Int32 | str, "a whole number or a string"),
    "fieldsV1": (Any, ""),
    "rawExtension": (Any, ""),
}
_ZEROS = {"string": "", "bytes": "", "bool": False, "int32": 0, "int64": 0}
_ARRAY_INDEX = re.compile(r"[0-9]{1,9}|-")


class WrongTypeError(ValueError):
    """The field at `path` holds a value of the wrong type."""

    def __init__(self, path: Path, expected: str, value: object) -> None:
        containers: dict[type, str] = {dict: "an object", list: "a list"}
        found = containers.get(type(value)) or msgspec.json.encode(value).decode()[:80]
        self.path, self.cause = path, f"expected {expected}, not {found}"
        super().__init__(f"{spell(path)}: {self.cause}" if path else self.cause)


class Conformed(NamedTuple):
    """A value after the check, and the paths of the unknown fields that were dropped from it."""

    value: Any
    unknown: list[Path]


def spell(path: Path) -> str:
    """Format a path as upstream does: spec.containers[0].image."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def conform(obj: Obj, type_: str | None) -> Conformed:
    """Check an object against a type from `api_types.type_of`, or only its metadata for None. Raises WrongTypeError."""
    if type_ is not None:
        with suppress(msgspec.ValidationError):  # msgspec alone is enough for an object with nothing to report
            return Conformed(msgspec.to_builtins(msgspec.convert(obj, _python_type(type_))), [])
    return _Walk(patching=False).root(obj, type_)


def conform_patch(patch: Obj, type_: str | None) -> Conformed:
    """Check a merge patch, strategic or not. Its nulls, empty values and `$` directives are kept."""
    return _Walk(patching=True).root(patch, type_)


def conform_operations(operations: list[Any], type_: str | None) -> Conformed:
    """Check a JSON patch. An operation that sets an unknown field is dropped, and a malformed one is left as it is."""
    walk, kept = _Walk(patching=False), []
    for operation in operations:
        if isinstance(operation, dict) and operation.get("op") in ("add", "replace", "copy", "move"):
            path, target = _follow(str(operation.get("path")), type_)
            if target is None:
                walk.unknown.append(path)
                continue
            if operation["op"] in ("copy", "move"):
                source = _follow(str(operation.get("from")), type_)[1]
                if source and target not in (source, "rawExtension"):
                    raise WrongTypeError(path, "a field of the same type", operation.get("from"))
            elif operation.get("value") is not None:
                operation = {**operation, "value": walk.value(operation["value"], target, path)}
        kept.append(operation)
    return Conformed(kept, walk.unknown)


def _follow(pointer: str, type_: str | None) -> tuple[Path, str | None]:
    """Return a JSON pointer's path and the type at its end. The type is None if the path ends in an unknown field."""
    steps = [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]
    path: Path = ()
    if type_ is None:
        if steps[:1] != ["metadata"]:
            return tuple(steps), "rawExtension"
        type_, path, steps = OBJECT_META, ("metadata",), steps[1:]
    for step in steps:
        if type_.startswith(LIST) and _ARRAY_INDEX.fullmatch(step):
            type_, path = type_[2:], (*path, step if step == "-" else int(step))
        elif type_.startswith(MAP):
            type_, path = type_[2:], (*path, step)
        elif not is_message(type_):
            return path, "rawExtension"  # either any value is allowed here, or the patch will fail to apply
        elif member := members(type_).get(step):
            type_, path = member.type, (*path, step)
        else:
            return (*path, step), None
    return path, type_


class _Walk:
    """Checks a value field by field. This is slower than msgspec, but can say what is wrong and where."""

    def __init__(self, patching: bool) -> None:
        self._patching = patching
        self.unknown: list[Path] = []

    def root(self, obj: Obj, type_: str | None) -> Conformed:
        if type_ is not None:
            obj = self.value(obj, type_, ())
        elif obj.get("metadata") is not None:
            obj = {**obj, "metadata": self.value(obj["metadata"], OBJECT_META, ("metadata",))}
        return Conformed(obj, self.unknown)

    def value(self, value: Any, type_: str, path: Path) -> Any:
        if type_ in _SCALARS:
            return self._scalar(value, type_, path)
        if type_.startswith(LIST):
            if not isinstance(value, list):
                raise WrongTypeError(path, "a list", value)
            return [self._element(item, type_[2:], (*path, index)) for index, item in enumerate(value)]
        if not isinstance(value, dict):
            raise WrongTypeError(path, "an object", value)
        if type_.startswith(MAP):
            return {
                key: item if self._is_directive(key, item) else self._element(item, type_[2:], (*path, key))
                for key, item in value.items()
            }
        return self._message(value, members(type_), path)

    def _message(self, value: Obj, known: dict[str, Member], path: Path) -> Obj:
        kept = {}
        for key, item in value.items():
            if self._is_directive(key, item):
                kept[key] = item
            elif (member := known.get(key)) is None:
                self.unknown.append((*path, key))
            elif item is not None:
                item = self.value(item, member.type, (*path, key))
                if item or self._patching or not member.omit_empty:
                    kept[key] = item
        return kept

    def _is_directive(self, key: str, item: Any) -> bool:
        return self._patching and (item is None or key.startswith("$"))

    def _element(self, item: Any, type_: str, path: Path) -> Any:
        """Check an element of a list or a map. An element cannot be left out, so null means its zero value."""
        if item is None:
            item = {} if is_message(type_) else "0" if type_ == "quantity" else _ZEROS.get(type_)
        return self.value(item, type_, path)

    def _scalar(self, value: Any, type_: str, path: Path) -> Any:
        python_type, expected = _SCALARS[type_]
        try:
            return msgspec.convert(value, python_type)
        except msgspec.ValidationError:
            raise WrongTypeError(path, expected, value) from None


@cache
def _python_type(type_: str) -> Any:
    if type_ in _SCALARS:
        return _SCALARS[type_][0]
    if type_.startswith(LIST):
        return list[_python_type(type_[2:])]  # type: ignore[misc]
    if type_.startswith(MAP):
        return dict[str, _python_type(type_[2:])]  # type: ignore[misc]
    fields = [(member.name, _python_type(member.type), _default(member)) for member in members(type_).values()]
    return msgspec.defstruct(type_, fields, forbid_unknown_fields=True, omit_defaults=True, gc=False)


def _default(member: Member) -> Any:
    """Return the field's default, which encoding leaves out."""
    if not member.omit_empty:
        return UNSET
    return [] if member.type.startswith(LIST) else {} if member.type.startswith(MAP) else _ZEROS.get(member.type, UNSET)
