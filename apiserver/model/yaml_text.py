"""YAML (and so JSON) to Fields, with scalars read as kubectl reads them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from apiserver.model.fields import TRUTH, Field, InputError, Word
from apiserver.model.text_files import read_text

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,18}|0x[0-9a-fA-F]{1,16}|0o[0-7]{1,22}|0b[01]{1,64})")
_OCTAL = re.compile(r"[-+]?0[0-7]{1,22}")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]{1,2})?")


def read_documents(path: Path, named_by: Field | None = None) -> list[Field]:
    return parse_documents(read_text(path, named_by), str(path))


def parse_documents(text: str, source: str) -> list[Field]:
    """Each document that is not empty."""
    builder = _Builder(source)
    try:
        for event in yaml.parse(text, Loader=_LOADER):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{source}:{line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from None
    return [document for document in builder.documents if document.given]


def _scalar(text: str) -> Any:
    if text in _NULLS:
        return None
    if text in TRUTH:
        return TRUTH[text] if text.lower() in ("true", "false") else Word(text)
    if text[0] not in "0123456789+-.":
        return text
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    if _FLOAT.fullmatch(digits):
        number = float(digits)
        return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return text


@dataclass(slots=True)
class _Open:
    """A mapping or a list whose end has not been read yet."""

    field: Field
    anchor: str | None
    values_before: int
    depth: int = 1
    key: Field | None = None


class _Builder:
    """Builds from parser events, so that depth and alias growth are refused before they cost."""

    def __init__(self, source: str) -> None:
        self.documents: list[Field] = []
        self._source = source
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Field, int, int]] = {}  # with its size and depth
        self._values = self._aliased = 0

    def take(self, event: Any) -> None:
        here = Field(None, self._source, event.start_mark.line + 1)
        if isinstance(event, yaml.ScalarEvent):
            is_key = self._open and type(self._open[-1].field.value) is dict and not self._open[-1].key
            literal = is_key or event.style or event.tag == "tag:yaml.org,2002:str"
            here.value = event.value if literal else _scalar(event.value)
            self._values += 1
            self._finish(here, event.anchor, 1, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            self._check_depth(here, 1)
            here.value = {} if isinstance(event, yaml.MappingStartEvent) else []
            self._open.append(_Open(here, event.anchor, self._values))
            self._values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            done = self._open.pop()
            _merge_keys(done.field)
            self._finish(done.field, done.anchor, self._values - done.values_before, done.depth)
        elif isinstance(event, yaml.AliasEvent):
            self._alias(here, event.anchor or "")

    def _alias(self, here: Field, anchor: str) -> None:
        if anchor not in self._anchors:
            here.fail(f"no anchor &{anchor} is complete before this alias")
        target, size, depth = self._anchors[anchor]
        self._check_depth(here, depth)
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            here.fail(f"aliases expand past the limit of {MAX_ALIASED_VALUES:,} values")
        here.value = target.value
        self._finish(here, None, size, depth)

    def _check_depth(self, here: Field, more: int) -> None:
        if len(self._open) + more > MAX_DEPTH:
            here.fail(f"nested deeper than the limit of {MAX_DEPTH} levels")

    def _finish(self, field: Field, anchor: str | None, size: int, depth: int) -> None:
        if anchor:
            self._anchors[anchor] = field, size, depth
        if not self._open:
            self.documents.append(field)
            return
        parent = self._open[-1]
        parent.depth = max(parent.depth, depth + 1)
        siblings = parent.field.value
        if type(siblings) is list:
            siblings.append(field)
        elif parent.key is None:
            if (key := field.text()) in siblings:
                field.fail(f"duplicate key {key!r}, first given on line {siblings[key].line}")
            parent.key = field
        else:
            # A value is blamed on its key's line: that is the line that a reader looks for.
            siblings[parent.key.text()] = Field(field.value, field.source, parent.key.line)
            parent.key = None


def _merge_keys(field: Field) -> None:
    if type(field.value) is not dict or "<<" not in field.value:
        return
    merged = field.value.pop("<<")
    for other in merged.value if type(merged.value) is list else [merged]:
        if type(other.value) is not dict:
            other.fail("<< takes a mapping, or a list of them")
        for key, item in other.value.items():
            field.value.setdefault(key, item)
