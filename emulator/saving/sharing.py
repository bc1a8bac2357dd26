"""Prepares a result's files and figures for sharing. The run itself, and its `expect` lines, see the true objects."""

import csv
import gzip
import io
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import IO, Any

import yaml
from msgspec import Raw, Struct, json

from apiserver.model.emulation.commands import WITHHELD
from apiserver.model.input.yaml_text import format_document
from apiserver.model.objects import EMPTY, Obj
from emulator.saving.csv_text import cell_text, csv_rows
from emulator.saving.messages import QUOTES_A_COMMAND, MessageFilter
from emulator.saving.redaction import Redactor, may_be_confidential, patches_a_secret

OBJECTS, EVENTS, SCENARIO = "objects.json", "events.jsonl", "scenario.yaml"
PAST_VALUES = "past-values.json"  # the confidential values of deleted objects; this file is never saved

_WITH_MESSAGES = ("attempts.csv", "notices.csv")  # the last cell of each row is a message
_CHUNK_BYTES = 2**20
_ROWS_AT_ONCE = 5000
_MAY_QUOTE = re.compile(QUOTES_A_COMMAND.pattern.encode())
_HOLDS_OBJECTS = re.compile(r"(?:.*\.)?(?:manifests|apply|patch)(?:\..*)?")  # a key, or a path in a sweep's cases
_SET_BY_A_SERVER = ("uid", "resourceVersion", "creationTimestamp", "managedFields", "generation")
_READS_A_WITHHELD_FIELD = re.compile(
    r"(?i)\.\w*(?:env|args|arguments|command|entrypoint|httpHeaders|stringData)|\bsecrets?/\S*\.data|applied|original"
)


class _List(Struct):
    items: list[Raw]


class _Metadata(Struct):
    name: str = ""


class _Named(Struct):
    metadata: _Metadata


class Shareable:
    """A result's files and figures, with confidential values withheld. `open_file` opens each file in `names`."""

    def __init__(self, names: Iterable[str], open_file: Callable[[str], IO[bytes]]) -> None:
        self._names, self._open = list(names), open_file
        redactor = Redactor()
        items = map(bytes, json.decode(self._read(OBJECTS), type=_List).items if OBJECTS in self._names else ())
        self._objects = [
            json.encode(redactor.redacted(json.decode(item))) if may_be_confidential(item) else item for item in items
        ]
        self._scenario = self._read(SCENARIO) if SCENARIO in self._names else b""
        # A redactor of its own numbers the placeholders by the scenario alone, so a second run saves the same text.
        in_scenario = Redactor()
        document = yaml.load(self._scenario, yaml.CSafeLoader) if may_be_confidential(self._scenario) else None
        redacted = _in_objects(document, in_scenario.redacted)
        past = json.decode(self._read(PAST_VALUES)) if PAST_VALUES in self._names else ()
        values = {*redactor.values, *in_scenario.values, *past}
        self._has_values = bool(values)
        object_names = [json.decode(item, type=_Named).metadata.name for item in self._objects] if values else []
        self._messages = MessageFilter(values, object_names)
        if document and _holds_a_dump(document):
            self._scenario = _formatted(_in_objects(redacted, self._messages.within))
        elif document and (kept := _in_objects(document, _without_secrets)) != document:
            self._scenario = _formatted(kept)

    def files(self) -> dict[str, Iterable[bytes]]:
        changed = {OBJECTS: self._objects_file(), EVENTS: self._events_file(), SCENARIO: iter([self._scenario])}
        changed |= {name: _unzipped(table) for name, table in self.filtered_tables.items()}
        return {name: changed.get(name) or self._chunks(name) for name in self._names if name != PAST_VALUES}

    @cached_property
    def filtered_tables(self) -> dict[str, bytes]:
        """The tables whose messages may have changed, gzipped. A report quotes these messages too."""
        tables = {}
        for name in _WITH_MESSAGES:
            if name in self._names and (self._has_values or self._may_need_filtering(name)):
                tables[name] = b"".join(gzip.compress(chunk, 1, mtime=0) for chunk in self._table_file(name))
        return tables

    def figures(self, figures: Obj) -> Obj:
        return shareable_figures(figures, self._messages)

    def _objects_file(self) -> Iterator[bytes]:
        items = [Raw(self._messages.encoded(item)) for item in self._objects]
        yield json.encode({"apiVersion": "v1", "kind": "List", "items": items})

    def _events_file(self) -> Iterator[bytes]:
        with self._open(EVENTS) as file:
            while lines := file.readlines(_CHUNK_BYTES):
                chunk = b"".join(lines)
                if self._has_values or _MAY_QUOTE.search(chunk) or may_be_confidential(chunk):
                    chunk = b"".join(self._messages.encoded(_redacted_event(line.strip())) + b"\n" for line in lines)
                yield chunk

    def _table_file(self, name: str) -> Iterator[bytes]:
        with io.TextIOWrapper(self._open(name), encoding="utf-8", newline="") as file:
            rows, filtered = csv.reader(file), lru_cache(maxsize=_ROWS_AT_ONCE)(self._message)
            while some := list(islice(rows, _ROWS_AT_ONCE)):
                yield csv_rows([*map(cell_text, row[:-1]), filtered(cell_text(row[-1]))] for row in some if row)

    def _message(self, text: str) -> str:
        """Filter a message as that of an Event is filtered."""
        return self._messages.text(json.decode(_redacted_event(json.encode({"message": text})))["message"])

    def _may_need_filtering(self, name: str) -> bool:
        with self._open(name) as file:
            chunks = iter(lambda: file.read(_CHUNK_BYTES) + file.readline(), b"")
            return any(may_be_confidential(chunk) or _MAY_QUOTE.search(chunk) for chunk in chunks)

    def _chunks(self, name: str) -> Iterator[bytes]:
        return _chunks_of(partial(self._open, name))

    def _read(self, name: str) -> bytes:
        return b"".join(self._chunks(name))


def _unzipped(table: bytes) -> Iterator[bytes]:
    return _chunks_of(lambda: gzip.GzipFile(fileobj=io.BytesIO(table)))


def _chunks_of(open_file: Callable[[], IO[bytes] | gzip.GzipFile]) -> Iterator[bytes]:
    with open_file() as file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


def shareable_figures(figures: Obj, messages: MessageFilter) -> Obj:
    """Return the figures with notes and `expect` findings filtered. A finding may be any field, or a whole object."""
    lines = [
        line | {"found": WITHHELD if _shows_withheld(line) else messages.text(line["found"])}
        for line in figures.get("expect", ())
    ]
    notes = [messages.text(note) for note in figures.get("notes", ())]
    return {**figures, **{key: each for key, each in (("expect", lines), ("notes", notes)) if each}}


def _redacted_event(event: bytes) -> bytes:
    return json.encode(Redactor().redacted(json.decode(event))) if may_be_confidential(event) else event


def _shows_withheld(line: Obj) -> bool:
    names_an_object = "/" in line["line"]
    return names_an_object and ("{'" in line["found"] or bool(_READS_A_WITHHELD_FIELD.search(line["line"])))


def _formatted(document: Obj) -> bytes:
    return format_document(document).encode()


def _in_objects(value: Any, change: Callable[[Any], Any]) -> Any:
    """Return a copy of a scenario, with `change` applied to each section that holds Kubernetes objects."""
    if isinstance(value, list):
        return [_in_objects(each, change) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: change(each) if _HOLDS_OBJECTS.fullmatch(str(key)) else _in_objects(each, change)
        for key, each in value.items()
    }


def _without_secrets(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_secrets(each) for each in value]
    if not isinstance(value, dict):
        return value
    if value.get("kind") in ("Secret", "SecretList") or patches_a_secret(value):
        return Redactor().redacted(value)
    return {key: _without_secrets(each) for key, each in value.items()}


def _holds_a_dump(document: Obj) -> bool:
    """Return whether the scenario holds objects that were dumped from a cluster.

    Objects that the scenario's author wrote are the scenario itself, and stay as they were written.
    """
    sections: list[Any] = []
    _in_objects(document, sections.append)
    return _is_dumped(sections)


def _is_dumped(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_is_dumped, value))
    if not isinstance(value, dict) or "target" in value:  # a status in a patch was written by the scenario's author
        return False
    if isinstance(metadata := value.get("metadata"), dict) and "items" not in value:
        is_applied = any("last-applied" in str(key) for key in metadata.get("annotations") or EMPTY)
        # Authors write a Node's status, to give its capacity.
        has_status = bool(value.get("status")) and value.get("kind") != "Node"
        return is_applied or has_status or any(metadata.get(key) for key in _SET_BY_A_SERVER)
    return "items" in value or any(map(_is_dumped, value.values()))
