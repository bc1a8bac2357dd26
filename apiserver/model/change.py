"""One change to one object, as the store, the watchers and the recorder all receive it."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

from msgspec import Struct

from apiserver.model.objects import Obj

T = TypeVar("T")

ChangeType = Literal["ADDED", "MODIFIED", "DELETED"]


class Change(Struct, gc=False):
    """It caches its encodings and its parsed form, so each is made once however many watch."""

    type: ChangeType
    resource: str
    key: str
    object: Obj
    version: int
    time: float = 0.0
    previous: Obj | None = None
    as_msgpack: bytes = b""
    as_json: bytes = b""
    parser: Any = None
    value: Any = None

    def parsed(self, parse: Callable[[Obj], T]) -> T:
        if self.parser is not parse:
            self.value, self.parser = parse(self.object), parse
        value: T = self.value
        return value
