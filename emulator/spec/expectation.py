"""The parsed form of an `expect` line."""

from dataclasses import dataclass
from typing import Any

from emulator.spec.timeline import Target


@dataclass(frozen=True)
class Literal:
    """A value that is written in the line itself."""

    value: Any


@dataclass(frozen=True)
class ResultPath:
    """A path to a figure of the result, such as `pods.succeeded`."""

    steps: list[str]


@dataclass(frozen=True)
class ObjectPath:
    """A path into an object, such as `pod/web.status.phase`.

    Names may contain dots, so the end of the name is settled only when the object is looked up.
    """

    target: Target
    steps: list[str]
    goes_by_owner: bool = False  # the name may also be that of the object's owner


@dataclass(frozen=True)
class Aggregate:
    """A function over a table's rows, such as `max(pods.started where workload == web)`."""

    function: str
    table: str
    column: str
    where: list[tuple[str, str, Any]]


Term = Literal | ResultPath | ObjectPath | Aggregate


@dataclass(frozen=True)
class Expectation:
    """One `expect` line: two terms and a comparison, optionally for one model or at one time."""

    text: str
    place: str
    model: str | None
    at: float | None
    left: Term
    operator: str
    right: Term
