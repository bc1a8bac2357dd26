"""Turns what a user wrote into a Kubernetes object, so that a number is the same quoted or not."""

import json
import re
from typing import Any

from apiserver.model.input.fields import Field, parse_stated_amount
from apiserver.model.input.yaml_scalars import TRUTH, Numeral, Word, plain_scalar
from apiserver.model.kinds import Kind
from apiserver.model.objects import Obj
from apiserver.model.schema.conformance import Path
from apiserver.model.values.quantity import counts_bytes
from emulator.scenario.objects.field_types import POD_TEMPLATE, Type, object_type, type_within
from emulator.scenario.source import Source

_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]{0,18}))(?:\.0*)?")
_WHOLE_TYPES = ("int32", "int64", "intOrString")
_THOUSANDTHS = re.compile(r"[0-9]{1,9}m")


def typed_manifest(field: Field, api_version: str, kind: Kind, source: Source) -> Obj:
    """Read a manifest as kubectl does. The manifest may be only a part of an object, as a patch is."""
    obj: Obj = _Converter(field, source, as_kubectl=True).value(field, object_type(kind, source.rules, api_version), ())
    return obj


def typed_template(field: Field, source: Source) -> Obj:
    """Read a workload's `template` by the scenario's rules, so `no` and `010` are text where text is wanted."""
    return _Converter(field, source, as_kubectl=False).value(field, POD_TEMPLATE, ()) or {}


def field_at(field: Field, path: Path) -> Field:
    """Return the Field at a path into the object, for the place in a message."""
    for step in path:
        if isinstance(step, int):
            field = next(iter(field.entries()[step:]), field)  # a template may have kept a list that << replaces
        else:
            field = Field(field.for_kubectl or field.value, field.source, field.line, field.path)[step]
    return field


class _Converter:
    """Converts each value to its field's type. A value that does not fit is left for the API server's own check."""

    def __init__(self, root: Field, source: Source, as_kubectl: bool) -> None:
        self._root, self._source, self._as_kubectl = root, source, as_kubectl

    def value(self, field: Field, type_: Type, path: Path) -> Any:
        value = field.value
        if isinstance(value, dict):
            if self._as_kubectl and field.for_kubectl:
                self._warn_of_keys(value, field.for_kubectl, path)
                value = field.for_kubectl
            return {key: self.value(item, type_within(type_, key), (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            element = type_within(type_, "*")
            return [self.value(item, element, (*path, index)) for index, item in enumerate(value)]
        if value is None or (type_ == "string" and type(value) is str):
            return value
        if type_ == "string":
            return self._text(field, path)
        return self._quoted(value, type_, path) if type(value) is str else plain_scalar(value)

    def _text(self, field: Field, path: Path) -> str:
        if self._as_kubectl and isinstance(field.value, Word | Numeral):
            written, read = field.text(), json.dumps(field.plain())
            cause = f'kubectl reads {written} as {read}, and a string is expected. Quote it: "{written}"'
            field_at(self._root, path).fail(cause)
        self._warn_of_quotes(path, f'{field.text()} is read as "{field.text()}"')
        return field.text()

    def _quoted(self, text: str, type_: Type, path: Path) -> Any:
        if type_ == "quantity" and _THOUSANDTHS.fullmatch(text) and counts_bytes(str(path[-1])):
            try:
                parse_stated_amount("memory", text)
            except ValueError as error:  # an API server accepts the value, so a cluster's dump may have it
                self._source.warn(field_at(self._root, path), str(error))
        if type_ in _WHOLE_TYPES and (whole := _WHOLE.fullmatch(text)):
            meant = int(whole[1])
        elif type_ == "bool" and text in TRUTH:
            meant = TRUTH[text]
        else:
            return text
        self._warn_of_quotes(path, f'"{text}" is read as {json.dumps(meant)}')
        return meant

    def _warn_of_quotes(self, path: Path, reading: str) -> None:
        if self._as_kubectl and self._source.is_first(f"quotes in {self._root.source}"):
            text = f"{reading}, and so are similar values in this file. A real API server would refuse it"
            self._source.warn(field_at(self._root, path), text)

    def _warn_of_keys(self, written: dict[str, Field], read: dict[str, Field], path: Path) -> None:
        mapping = field_at(self._root, path)
        names = {id(item): key for key, item in read.items()}
        for key, item in written.items():
            if id(item) in names and names[id(item)] != key:
                cause = f'kubectl reads this key as "{names[id(item)]}", and so does schedlab. Quote it to keep it'
            elif key not in read:
                mapping[key].fail("duplicate key: kubectl reads it as equal to another key here. Quote it")
            elif read[key] is not item:
                cause = f"has no effect: kubectl lets line {read[key].line} win, as it comes later. Put << first"
            else:
                continue
            self._source.warn(mapping[key], cause)
