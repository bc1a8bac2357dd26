"""Stored values that cannot be read. They are moved to a prefix of their own, so that the server can start."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from msgspec import msgpack

from apiserver.model.objects import Obj

Check = Callable[[str, str, Obj], None]  # takes a resource, a key and an object; raises if it cannot be served

_LONGEST_CAUSE = 200


class Unreadable(NamedTuple):
    """A stored value, and why it cannot be read."""

    key: bytes
    value: bytes
    revision: int
    cause: str

    @classmethod
    def of(cls, item: Any, error: Exception) -> "Unreadable":
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error) or type(error).__name__
        return cls(item.key, item.value, item.mod_revision, printable(cause[:_LONGEST_CAUSE]))


def read_objects(items: Iterable[Any], prefix: bytes, check: Check) -> tuple[list[tuple[str, Obj]], list[Unreadable]]:
    """Decode the items under a prefix.

    Return the objects, oldest first and each with its resource, and the unreadable items.
    """
    versioned, unreadable = [], []
    for item in items:
        try:
            resource, _, key = item.key.removeprefix(prefix).decode().partition("/")
            obj = msgpack.decode(item.value, type=Obj)
            check(resource, key, obj)
            versioned.append((int(obj["metadata"]["resourceVersion"]), resource, obj))
        except Exception as error:  # the bytes may be anything, and so may the way in which reading them fails
            unreadable.append(Unreadable.of(item, error))
    versioned.sort(key=lambda entry: entry[0])
    return [(resource, obj) for _, resource, obj in versioned], unreadable


def printable(text: str | bytes) -> str:
    """Return the text as one line that is safe to show on a terminal."""
    text = text.decode(errors="replace") if isinstance(text, bytes) else text
    return "".join(character if character.isprintable() else "?" for character in text)
