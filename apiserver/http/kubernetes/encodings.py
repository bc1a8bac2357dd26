"""The encodings that a body can have. Each is turned into JSON, so that all are checked by one piece of code."""

import json as standard_json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import yaml
from msgspec import DecodeError, EncodeError, json, msgpack

from apiserver.http.kubernetes import protobuf
from apiserver.http.protocol.body import too_large
from apiserver.http.responses import JSON, unreadable
from apiserver.model import errors
from apiserver.model.input.fields import Field, InputError
from apiserver.model.input.yaml_text import parse_documents
from apiserver.model.schema.conformance import Path
from apiserver.model.wire import framing

YAML = "application/yaml"
PROTOBUF = "application/vnd.kubernetes.protobuf"
MAX_YAML_EVENTS = 200_000


def from_yaml(data: bytes) -> bytes:
    """Convert the first YAML document to JSON."""
    if _is_json(data):  # as kubectl's server-side apply is
        return data
    if len(data) > MAX_YAML_EVENTS and _has_too_many_events(data):
        raise errors.too_large(f"the body holds more than the limit of {MAX_YAML_EVENTS:,} YAML keys and values")
    try:
        documents = parse_documents(data.decode(), "body")
        return json.encode(_Expansion().plain(documents[0]) if documents else None)
    except (InputError, UnicodeError) as error:
        raise unreadable(error) from None


def _from_protobuf(data: bytes) -> bytes:
    try:
        return json.encode(protobuf.decode(data))
    except protobuf.ProtobufError as error:
        raise unreadable(f"not valid protobuf: {error}") from None


def _from_msgpack(data: bytes) -> bytes:
    try:
        return json.encode(msgpack.decode(data))
    except (DecodeError, EncodeError, TypeError, UnicodeError) as error:
        raise unreadable(error) from None


TO_JSON: dict[str, Callable[[bytes], bytes]] = {
    JSON: bytes,
    YAML: from_yaml,
    PROTOBUF: _from_protobuf,
    framing.MSGPACK: _from_msgpack,
}


def duplicate_keys(data: bytes, decoded: Any) -> list[Path]:
    """Return the paths of the keys that valid JSON gives twice.

    Decoding loses a colon with each duplicate, so counting colons is a quick first check.
    """
    if json.encode(decoded).count(b":") >= data.count(b":"):
        return []
    return list(_repeated(standard_json.loads(data, object_pairs_hook=tuple, parse_int=str), ()))


def _repeated(value: Any, path: Path) -> Iterator[Path]:
    """Yield the paths of duplicate keys in a value whose objects are tuples of pairs."""
    if isinstance(value, tuple):
        yield from ((*path, key) for key, times in Counter(key for key, _ in value).items() if times > 1)
    if isinstance(value, tuple | list):
        for step, item in value if isinstance(value, tuple) else enumerate(value):
            yield from _repeated(item, (*path, step))


def _has_too_many_events(data: bytes) -> bool:
    """Whether the YAML has more parser events than the limit. Counting costs a fraction of building."""
    events = yaml.parse(data, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    with suppress(yaml.YAMLError):  # the full parse says what is wrong, and where
        return next(islice(events, MAX_YAML_EVENTS, None), None) is not None
    return False


def _is_json(data: bytes) -> bool:
    try:
        json.decode(data)
    except (DecodeError, UnicodeDecodeError):
        return False
    return True


class _Expansion:
    """Expands aliases within the limit on a body's size. Aliases take no space until they are written out."""

    def __init__(self) -> None:
        self._room = framing.MAX_BODY_BYTES

    def plain(self, field: Field) -> Any:
        value = field.for_kubectl or field.value
        self._room -= 3 + (len(value) if type(value) is str else sum(map(len, value)) if type(value) is dict else 0)
        if self._room < 0:
            raise too_large()
        if type(value) is dict:
            return {key: self.plain(item) for key, item in value.items()}
        return [self.plain(item) for item in value] if type(value) is list else field.plain()
