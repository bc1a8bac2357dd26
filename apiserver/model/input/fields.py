"""Users' input with its place kept, so that an error can name the file, the line and the key."""

import difflib
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

from apiserver.model.input.yaml_scalars import TRUTH, Numeral, Word, plain_scalar
from apiserver.model.values.duration import parse_duration
from apiserver.model.values.quantity import counts_bytes, parse_amount, parse_quantity

T = TypeVar("T")


class InputError(Exception):
    """Bad input. The message is complete: place, cause and, where there is one, the way out."""


def suggestion(word: str, known: Collection[str]) -> str:
    by_lowercase = {name.lower(): name for name in known}
    if close := difflib.get_close_matches(word.lower(), by_lowercase, n=1):
        return f"Did you mean {by_lowercase[close[0]]}?"
    return f"Known: {', '.join(known) or 'none'}."


_HOLD_OBJECTS = ("manifests", "apply", "with")


@dataclass(slots=True)
class Field:
    """A scalar, a list of Fields or a dict of Fields. An absent key is a Field holding None."""

    value: Any
    source: str
    line: int = 0
    path: str = ""
    for_kubectl: "dict[str, Field] | None" = None  # the mapping as kubectl reads it, if that differs from `value`

    @classmethod
    def of(cls, data: Any, source: str, line: int = 0) -> "Field":
        if isinstance(data, dict):
            return cls({str(key): cls.of(item, source, line) for key, item in data.items()}, source, line)
        if isinstance(data, list | tuple):
            return cls([cls.of(item, source, line) for item in data], source, line)
        return cls(data, source, line)

    @property
    def given(self) -> bool:
        return self.value is not None

    @property
    def place(self) -> str:
        line = f":{self.line}" if self.line else ""
        return f"{self.source}{line}: {self.path}" if self.path else f"{self.source}{line}"

    def fail(self, cause: str) -> NoReturn:
        raise InputError(f"{self.place}: {cause}")

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        return plain_scalar(self.value)

    def as_object(self) -> Any:
        """Return the value as `plain` does, but with keys and merges read as kubectl reads them."""
        if isinstance(self.value, dict):
            return {key: item.as_object() for key, item in (self.for_kubectl or self.value).items()}
        if isinstance(self.value, list):
            return [item.as_object() for item in self.value]
        return plain_scalar(self.value)

    def as_written(self) -> Any:
        """Return the value for reading again: outside Kubernetes objects, a Word is text and a Numeral is kept."""
        if isinstance(self.value, dict):
            return {k: v.as_object() if k in _HOLD_OBJECTS else v.as_written() for k, v in self.value.items()}
        if isinstance(self.value, list):
            return [item.as_written() for item in self.value]
        return str(self.value) if type(self.value) is Word else self.value

    def __getitem__(self, key: str) -> "Field":
        return self._child(self._mapping().get(key) or Field(None, self.source, self.line), key)

    def only(self, *known: str) -> "Field":
        for key in self._mapping():
            if key not in known:
                self[key].fail(f"unknown key. {suggestion(key, known)}")
        return self

    def required(self) -> "Field":
        return self if self.given else self.fail("is required")

    def items(self) -> Iterator[tuple[str, "Field"]]:
        return ((key, self[key]) for key in self._mapping())

    def entries(self) -> list["Field"]:
        """Return a list's entries. An entry's path uses its `name` if it has one, and otherwise its index."""
        if self.given and not isinstance(self.value, list):
            self.fail("expected a list")
        found = []
        for index, entry in enumerate(self.value or ()):
            name = entry.value.get("name") if isinstance(entry.value, dict) else None
            named = name is not None and isinstance(name.value, str)
            found.append(self._child(entry, name.value if name and named else str(index)))
        return found

    def read(self, parse: Callable[[Any], T], default: T | None = None) -> T:
        """Parse a scalar with `parse`, whose ValueError becomes this field's error."""
        if not self.given:
            return default if default is not None else self.fail("is required")
        if isinstance(self.value, dict | list):
            self.fail("expected a single value")
        try:
            return parse(self.value)
        except ValueError as error:
            self.fail(str(error))

    def text(self, default: str | None = None) -> str:
        return self.read(_text, default)

    def duration(self, default: float | None = None) -> float:
        return self.read(parse_duration, default)

    def flag(self, default: bool = False) -> bool:
        return self.read(_flag, default)

    def integer(self, default: int | None = None, least: int = 0, most: int = 2**63 - 1) -> int:
        number = self.read(_integer, default)
        if number < least:
            self.fail(f"must be at least {least:,}")
        return number if number <= most else self.fail(f"{number:,} is past the limit of {most:,}")

    def number(self, default: float | None = None) -> float:
        return self.read(parse_number, default)

    def amount(self, resource: str) -> int:
        return self.read(lambda value: parse_stated_amount(resource, value))

    def choice(self, known: Collection[str], default: str | None = None) -> str:
        word = self.text(default)
        return word if word in known else self.fail(f"{word!r} is unknown. {suggestion(word, known)}")

    def labels(self) -> dict[str, str]:
        return {key: item.text("") for key, item in self.items()}

    def _mapping(self) -> dict[str, "Field"]:
        if self.given and not isinstance(self.value, dict):
            self.fail("expected keys and values")
        return self.value or {}

    def _child(self, child: "Field", key: str) -> "Field":
        step = f"[{key}]" if "." in key else f".{key}" if self.path else key
        return Field(child.value, child.source, child.line, self.path + step, child.for_kubectl)


def parse_stated_amount(resource: str, value: object) -> int:
    """Parse an amount as `parse_amount` does, but refuse the mistake of `100m` for `100Mi`."""
    amount = parse_amount(resource, value)
    if counts_bytes(resource) and str(value).endswith("m") and parse_quantity(value) < 2**20:
        raise ValueError(f"{value!r} means thousandths of a byte. Did you mean {str(value)[:-1]}Mi?")
    return amount


def parse_number(value: object) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = -1
    if not 0 <= number < float("inf"):
        raise ValueError(f"{value!r} is not a number from 0 up")
    return number


def _text(value: object) -> str:
    if isinstance(value, Numeral):
        value.read_as_text = True
        return value.written
    return str(value).lower() if isinstance(value, bool) else str(value)


def _flag(value: object) -> bool:
    if _text(value) not in TRUTH:
        raise ValueError(f"{value!r} is neither true nor false")
    return TRUTH[_text(value)]


def _integer(value: object) -> int:
    """Parse a whole number. 2.0 and 1e3 count as whole, quoted or not."""
    with suppress(ValueError):
        return int(str(value))
    with suppress(ValueError):
        if (number := float(str(value))).is_integer():
            return int(number)
    raise ValueError(f"{value!r} is not a whole number")
