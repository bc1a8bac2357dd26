"""Parses YAML (and so JSON) into Fields, with scalars read as kubectl reads them."""

import json
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import Any

import yaml

from apiserver.model.input.fields import Field, InputError
from apiserver.model.input.text_files import read_text
from apiserver.model.input.yaml_scalars import key_in_json, plain_scalar, read_scalar

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000
ALIASED_PER_CHARACTER = 2  # raises the limit for a long file, which may build 50,000 nodes from one anchor

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_TYPED = tuple(_TAG + name for name in ("int", "float", "bool", "null"))
_NO_BREAK_SPACE = "it has a no-break space, as text from a web page may. Type a plain space"
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_TEMPLATE = "it looks like a template. Render it first"
_COMMON_MISTAKES = (
    (re.compile(r"^ *\t"), "it is indented with a tab, and YAML takes only spaces"),
    (re.compile(r"^```"), "it is a Markdown fence. Delete it"),
    (re.compile(r"^(?:<{7}|={7}|>{7})"), "it is left from a merge conflict"),
    (re.compile(r"\{\{|\{%"), _TEMPLATE),
    (re.compile("\xa0"), _NO_BREAK_SPACE),
)
_BEYOND_YAML = re.compile(r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|[\x7f-\x9f\t]")
_BLANKS = re.compile(r"[ \t\n]*")


class _NotYamlError(InputError):
    pass


def read_documents(path: Path, named_by: Field | None = None) -> list[Field]:
    return documents_in(read_text(path, named_by), str(path))


def documents_in(text: str, source: str) -> list[Field]:
    """Parse a file's text, which may also be JSON objects one after another.

    `{}` is dropped if there are other documents.
    """
    most_aliased = max(MAX_ALIASED_VALUES, ALIASED_PER_CHARACTER * len(text))
    try:
        documents = _parse(text, source, 1, most_aliased)
    except _NotYamlError:
        if pieces := _json_pieces(text):
            documents = [each for line, piece in pieces for each in _parse(piece, source, line)]
        else:  # the parser refuses a trailing tab, even on an empty line
            documents = _parse("\n".join(line.rstrip(" \t") for line in text.split("\n")), source, 1, most_aliased)
    return [document for document in documents if document.value != {}] or documents[:1]


def parse_documents(text: str, source: str, first_line: int = 1) -> list[Field]:
    """Parse YAML, and return each document that is not empty."""
    return _parse(text, source, first_line)


def format_document(value: Any) -> str:
    """Return YAML that reads back as the same value, here and in kubectl."""
    return str(yaml.dump(value, None, _Dumper, sort_keys=False))


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def represent_text(self, text: str) -> Any:
        """Quote text such as `y`, `08` and `1e3`, which PyYAML would leave bare."""
        return self.represent_scalar(f"{_TAG}str", text, None if read_scalar(text) is text else "'")


_Dumper.add_representer(str, _Dumper.represent_text)


def _parse(text: str, source: str, first_line: int, most_aliased: int = MAX_ALIASED_VALUES) -> list[Field]:
    builder = _Builder(source, first_line, most_aliased)
    try:
        builder.take(yaml.parse(text, Loader=_LOADER))
    except yaml.MarkedYAMLError as error:
        index = error.problem_mark.line if error.problem_mark else 0
        if "nesting depth" in str(error.problem):  # the scanner reads ahead, and has a limit of its own
            Field(None, source, index + first_line).fail(_TOO_DEEP)
        index, cause = _mistake_near(text, index) or (index, error.problem)
        raise _NotYamlError(f"{source}:{index + first_line}: not valid YAML: {cause}") from None
    except yaml.YAMLError as error:
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = first_line + text.count("\n", 0, found.start() if found else 0)
        raise _NotYamlError(f"{source}:{line}: not valid YAML: {str(error).splitlines()[0]}") from None
    return [document for document in builder.documents if document.given]


def _mistake_near(text: str, index: int) -> tuple[int, str] | None:
    """Return the index and cause of a common mistake on this line or the one before, as the parser may be late."""
    lines = text.split("\n", index + 1)
    near = (each for each in (index, index - 1) if 0 <= each < len(lines))
    found = ((each, cause) for each in near for pattern, cause in _COMMON_MISTAKES if pattern.search(lines[each]))
    return next(found, None)


def _json_pieces(text: str) -> list[tuple[int, str]]:
    """Return each JSON value with its line, respelled where JSON is not YAML.

    The list is empty if the text is not JSON.
    """
    pieces, line, start = [], 1, 0
    try:
        while (value := _BLANKS.match(text, start).end()) < len(text):  # type: ignore[union-attr]
            if text[value] not in "{[":
                return []
            end = json.JSONDecoder().raw_decode(text, value)[1]
            pieces.append((line, _BEYOND_YAML.sub(_respelled, text[start:end])))
            line, start = line + text.count("\n", start, end), end
    except (ValueError, RecursionError):
        return []
    return pieces


def _respelled(match: re.Match[str]) -> str:
    if match[0] in ("\\\\", "\t"):
        return match[0].replace("\t", " ")
    character = json.loads(f'"{match[0]}"')
    return f"\\U{ord(character):08x}"


class _Open:
    """A mapping or a list whose end has not been read yet."""

    __slots__ = ("anchor", "depth", "field", "key", "key_line", "merges", "renamed", "values_before")

    def __init__(self, field: Field, anchor: str | None, values_before: int) -> None:
        self.field, self.anchor, self.values_before, self.depth = field, anchor, values_before, 1
        self.key: str | None = None  # the key whose value comes next
        self.key_line = 0
        self.renamed: dict[str, str] = {}  # the keys that kubectl reads differently, each with kubectl's reading
        self.merges: list[tuple[int, Field]] = []  # each with the count of keys above it


_MERGE = "\0<<"  # not a key that a file can have


class _Builder:
    """Builds Fields from parser events, so that deep nesting and alias growth are refused before they use memory."""

    def __init__(self, source: str, first_line: int, most_aliased: int) -> None:
        self.documents: list[Field] = []
        self._source, self._first_line, self._most_aliased = source, first_line, most_aliased
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Field, int, int]] = {}  # each anchor's value, size and depth
        self._values = self._aliased = 0

    def take(self, events: Iterator[Any]) -> None:
        for event in events:
            kind, line = type(event), event.start_mark.line + self._first_line
            if kind is yaml.ScalarEvent:
                self._scalar(event, line)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                here = Field({} if kind is yaml.MappingStartEvent else [], self._source, line)
                self._check_depth(here, 1)
                self._open.append(_Open(here, event.anchor, self._values))
                self._values += 1
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                done = self._open.pop()
                if done.merges or done.renamed:
                    _settle_keys(done)
                self._finish(done.field, done.anchor, self._values - done.values_before, done.depth)
            elif kind is yaml.AliasEvent:
                self._alias(Field(None, self._source, line), event.anchor)

    def _scalar(self, event: Any, line: int) -> None:
        self._values += 1
        text, is_bare = event.value, not (event.style or event.tag)
        parent = self._open[-1] if self._open else None
        if parent and parent.key is None and type(parent.field.value) is dict:
            if event.anchor:
                self._anchors[event.anchor] = Field(text, self._source, line), 1, 0
            if is_bare and (name := key_in_json(text)) != text:
                parent.renamed[text] = name
            elif is_bare and text.startswith("\xa0"):
                Field(None, self._source, line).fail(f"not valid YAML: {_NO_BREAK_SPACE}")
            self._key(parent, _MERGE if text == "<<" and not event.style else text, line)
        else:
            value = read_scalar(text) if is_bare else _tagged(text, event.tag) if event.tag else text
            self._finish(Field(value, self._source, line), event.anchor, 1, 0)

    def _key(self, parent: _Open, key: str, line: int) -> None:
        if first := parent.field.value.get(key):
            Field(None, self._source, line).fail(f"duplicate key {key!r}, first given on line {first.line}")
        parent.key, parent.key_line = key, line

    def _alias(self, here: Field, anchor: str) -> None:
        if anchor not in self._anchors:
            here.fail(f"no anchor &{anchor} is complete before this alias")
        target, size, depth = self._anchors[anchor]
        self._check_depth(here, depth)
        self._values += size
        self._aliased += size
        if self._aliased > self._most_aliased:
            here.fail(f"aliases expand past the limit of {self._most_aliased:,} values")
        here.value, here.for_kubectl = target.value, target.for_kubectl
        self._finish(here, None, size, depth)

    def _check_depth(self, here: Field, more: int) -> None:
        if len(self._open) + more > MAX_DEPTH:
            here.fail(_TOO_DEEP)

    def _finish(self, field: Field, anchor: str | None, size: int, depth: int) -> None:
        if anchor:
            self._anchors[anchor] = field, size, depth
        if not self._open:
            self.documents.append(field)
            return
        parent = self._open[-1]
        if depth >= parent.depth:
            parent.depth = depth + 1
        siblings = parent.field.value
        if type(siblings) is list:
            siblings.append(field)
        elif parent.key is None:
            if isinstance(field.value, dict):
                field.fail(f"a key is a single value, and this is not: {_TEMPLATE}")
            self._key(parent, field.text(), field.line)
        else:
            field.line = parent.key_line  # an error about the value points at its key's line
            if parent.key is _MERGE:
                parent.merges.append((len(siblings), field))
            else:
                siblings[parent.key] = field
            parent.key = None


def _tagged(text: str, tag: str) -> Any:
    if tag == f"{_TAG}binary":
        with suppress(ValueError):
            return b64decode(text).decode()
    return plain_scalar(read_scalar(text)) if tag in _TYPED else text


def _settle_keys(mapping: _Open) -> None:
    """Apply merges and renamed keys.

    In YAML a mapping's own keys win over merged keys, but in kubectl the last written wins.
    """
    own = mapping.field.value
    written = [(index, {mapping.renamed.get(key, key): item}) for index, (key, item) in enumerate(own.items())]
    merged = []
    for index, merge in mapping.merges:
        others = merge.value if type(merge.value) is list else [merge]
        for other in others:
            if type(other.value) is not dict:
                other.fail("<< takes a mapping, or a list of them")
        merged += [(index, other.for_kubectl or other.value) for other in reversed(others)]
    for _, merge in reversed(mapping.merges):
        for other in merge.value if type(merge.value) is list else [merge]:
            for key, item in other.value.items():
                own.setdefault(key, item)
    winners = {key: item for _, keys in sorted(merged + written, key=itemgetter(0)) for key, item in keys.items()}
    if winners.keys() != own.keys() or any(winners[key] is not item for key, item in own.items()):
        mapping.field.for_kubectl = winners
