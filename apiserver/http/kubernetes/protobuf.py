"""Kubernetes' protobuf encoding, read into the shapes that JSON has."""

import struct
from base64 import b64encode
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import DecodeError, json

from apiserver.model.objects import Obj
from apiserver.model.schema.api_types import DELETE_OPTIONS, INLINE, LIST, MAP, numbered, type_of

MAGIC = b"k8s\0"
MAX_VALUES = 200_000  # more than fit in an object that can be stored; each costs a microsecond or two

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_WHOLE_NUMBERS = ("bool", "int32", "int64")
_EPOCH = datetime.fromtimestamp(0, UTC)

Raw = int | float | bytes  # a value as the wire has it, before its type is known


class ProtobufError(ValueError):
    """A body is not a valid Kubernetes protobuf message."""


def decode(data: bytes) -> Obj:
    """Decode a request's body.

    Zero values are kept as protobuf sends them, and `conformance` drops the optional ones.
    """
    if not data.startswith(MAGIC):
        raise ProtobufError("it does not begin with the prefix of a Kubernetes protobuf message")
    try:
        return _Reader().envelope(data[len(MAGIC) :])
    except (UnicodeDecodeError, OverflowError, DecodeError, RecursionError) as error:
        raise ProtobufError(f"a value cannot be read: {error}") from None


class _Reader:
    def __init__(self) -> None:
        self._values = 0
        self._own_encodings: dict[str, Callable[[dict[int, Raw]], Any]] = {
            "time": lambda parts: _time(parts, "seconds"),
            "microTime": lambda parts: _time(parts, "microseconds"),
            "duration": lambda parts: f"{_signed(parts.get(1, 0))}ns",
            "quantity": lambda parts: _text(parts.get(1, b"0")),
            "intOrString": lambda parts: _text(parts.get(3, b"")) if parts.get(1) else _signed(parts.get(2, 0)),
            "fieldsV1": _embedded_json,
            "rawExtension": _embedded_json,
        }

    def envelope(self, data: bytes) -> Obj:
        """Decode a runtime.Unknown, which holds an object's kind and then its bytes."""
        parts = dict(self._fields(data))
        if 1 not in parts or 2 not in parts:
            raise ProtobufError("unexpected EOF")
        names = dict(self._fields(parts[1]))
        api_version, kind = _text(names.get(1, b"")), _text(names.get(2, b""))
        type_ = DELETE_OPTIONS if kind == "DeleteOptions" else type_of(api_version, kind)
        if type_ is None:
            raise ProtobufError(f'no kind "{kind}" is registered for version "{api_version}"')
        return {"apiVersion": api_version, "kind": kind, **self._message(parts[2], type_)}

    def _message(self, data: Raw, type_: str) -> Obj:
        known = numbered(type_)
        obj: Obj = {}
        for number, raw in self._fields(data):
            if (member := known.get(number)) is None:
                continue  # an unknown field, from a newer client
            if member.type.startswith(LIST):
                obj.setdefault(member.name, []).extend(self._items(raw, member.type[2:]))
            elif member.type.startswith(MAP):
                entry, element = dict(self._fields(raw)), member.type[2:]
                value = self._value(entry.get(2, 0 if element in _WHOLE_NUMBERS else b""), element)
                obj.setdefault(member.name, {})[_text(entry.get(1, b""))] = value
            elif member.name == INLINE:
                obj.update(self._message(raw, member.type))
            elif (value := self._value(raw, member.type)) is not None:
                obj[member.name] = value
        return obj

    def _items(self, raw: Raw, type_: str) -> Iterator[Any]:
        if type_ in _WHOLE_NUMBERS and isinstance(raw, bytes):  # packed
            position = 0
            while position < len(raw):
                self._count()
                number, position = _varint(raw, position)
                yield self._value(number, type_)
        else:
            yield self._value(raw, type_)

    def _value(self, raw: Raw, type_: str) -> Any:
        if type_ == "string":
            return _text(raw)
        if type_ in _WHOLE_NUMBERS:
            return bool(_signed(raw)) if type_ == "bool" else _signed(raw)
        if type_ == "bytes":
            return b64encode(_bytes(raw)).decode()
        if type_ in self._own_encodings:
            return self._own_encodings[type_](dict(self._fields(raw)))
        if type_.startswith(LIST):  # as a map's value, a list is wrapped in a message
            return [self._value(item, type_[2:]) for _, item in self._fields(raw)]
        return self._message(raw, type_)

    def _fields(self, raw: Raw) -> Iterator[tuple[int, Raw]]:
        data, position = _bytes(raw), 0
        while position < len(data):
            self._count()
            tag, position = _varint(data, position)
            number, wire_type = tag >> 3, tag & 7
            if number == 0 or wire_type not in (_VARINT, _FIXED64, _DELIMITED, _FIXED32):
                raise ProtobufError(f"illegal tag {number} (wire type {wire_type})")
            if wire_type in (_FIXED64, _FIXED32):
                length = 8 if wire_type == _FIXED64 else 4
            else:
                length, position = _varint(data, position)
            if wire_type == _VARINT:
                yield number, length
                continue
            start, position = position, position + length
            if position > len(data):
                raise ProtobufError("unexpected EOF")
            if wire_type == _DELIMITED:
                yield number, data[start:position]
            else:
                yield number, struct.unpack_from("<d" if length == 8 else "<f", data, start)[0]

    def _count(self) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            raise ProtobufError(f"it holds more than the limit of {MAX_VALUES:,} values")


def _varint(data: bytes, position: int) -> tuple[int, int]:
    """Return the varint at `position`, and the position after it."""
    if position < len(data) and data[position] < 0x80:
        return data[position], position + 1
    number = 0
    for index, byte in enumerate(data[position : position + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number % 2**64, position + index + 1
    raise ProtobufError("unexpected EOF" if position + 10 > len(data) else "integer overflow")


def _signed(raw: Raw) -> int:
    if not isinstance(raw, int):
        raise ProtobufError("wrong wire type for a number")
    return raw - 2**64 if raw >= 2**63 else raw


def _bytes(raw: Raw) -> bytes:
    if not isinstance(raw, bytes):
        raise ProtobufError("wrong wire type for a string or a message")
    return raw


def _text(raw: Raw) -> str:
    return _bytes(raw).decode()


def _time(parts: dict[int, Raw], precision: str) -> str | None:
    if not parts:
        return None
    moment = _EPOCH + timedelta(seconds=_signed(parts.get(1, 0)), microseconds=_signed(parts.get(2, 0)) // 1000)
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")


def _embedded_json(parts: dict[int, Raw]) -> Any:
    return json.decode(_bytes(parts[1])) if parts.get(1) else None
