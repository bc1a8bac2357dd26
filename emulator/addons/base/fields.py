"""The types with which operators' kinds declare their fields."""

from datetime import datetime
from typing import TypeVar

from msgspec import Struct, convert

from apiserver.model.objects import EMPTY, Obj

T = TypeVar("T")

MALFORMED = (LookupError, TypeError, ValueError, AttributeError)  # what reading an unchecked object may raise
MAX_PODS = 100_000  # of one object


class Fields(Struct, rename="camel", kw_only=True):
    """The fields of a spec or a status that have an effect. An object may have others, which are kept."""


class Condition(Fields):
    """A condition in a status."""

    type: str
    status: str = ""
    reason: str | None = None
    message: str | None = None
    last_transition_time: datetime | None = None


class Status(Fields):
    """The base of a status."""

    conditions: list[Condition] | None = None

    def condition(self, *types: str) -> Condition | None:
        """Return the first condition that holds and has one of these types."""
        return next((each for each in self.conditions or () if each.type in types and each.status == "True"), None)


def status_as(obj: Obj, type_: type[T]) -> T:
    return convert(obj.get("status") or {}, type_)


def labels_of(obj: Obj) -> Obj:
    """Return the labels of an object or of a template."""
    return (obj.get("metadata") or EMPTY).get("labels") or {}


def annotations_of(obj: Obj) -> Obj:
    return (obj.get("metadata") or EMPTY).get("annotations") or {}
