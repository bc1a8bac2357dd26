"""An `expect` line, parsed."""

from dataclasses import dataclass
from typing import Any

from emulator.spec.timeline import Target


@dataclass(frozen=True)
class Literal:
    value: Any


@dataclass(frozen=True)
class ResultPath:
    steps: list[str]


@dataclass(frozen=True)
class ObjectPath:
    """Where the name ends is settled when it is looked up, as names may hold dots."""

    target: Target
    steps: list[str]


@dataclass(frozen=True)
class Aggregate:
    function: str
    table: str
    column: str
    where: list[tuple[str, str, Any]]


Term = Literal | ResultPath | ObjectPath | Aggregate


@dataclass(frozen=True)
class Expectation:
    text: str
    place: str
    model: str | None
    at: float | None
    left: Term
    operator: str
    right: Term
