"""One change to one object, as the store, the watchers and the recorder all receive it."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

from msgspec import Struct

from apiserver.model.encoding import to_msgpack
from apiserver.model.objects import Obj

T = TypeVar("T")

ChangeType = Literal["ADDED", "MODIFIED", "DELETED"]


class Change(Struct, gc=False):
    """A change to an object. Its encodings and its parsed form are made on first use, and shared by all watchers."""

    type: ChangeType
    resource: str
    key: str
    object: Obj
    version: int
    time: float = 0.0
    previous: Obj | None = None
    encoded: bytes = b""  # empty until `as_msgpack` is read, unless the writer had to encode the object anyway
    as_json: bytes = b""
    parser: Any = None
    value: Any = None

    @property
    def as_msgpack(self) -> bytes:
        if not self.encoded:
            self.encoded = to_msgpack(self.object)
        return self.encoded

    def parsed(self, parse: Callable[[Obj], T]) -> T:
        if self.parser is not parse:
            self.value, self.parser = parse(self.object), parse
        value: T = self.value
        return value
