"""What a plugin answers. "Does not fit" is a Status; a fault is an exception."""

from enum import Enum
from typing import NamedTuple

from schedulers.extensions import describe


class Code(Enum):
    UNSCHEDULABLE = "Unschedulable"
    UNRESOLVABLE = "UnschedulableAndUnresolvable"  # preemption cannot help
    PENDING = "Pending"  # as unschedulable, but the next attempt serves no backoff
    SKIP = "Skip"

    __hash__ = object.__hash__  # Enum's own is written in Python, and statuses are keys


class Status(NamedTuple):
    code: Code
    reasons: tuple[str, ...] = ()

    @property
    def message(self) -> str:
        return ", ".join(self.reasons)


SKIP = Status(Code.SKIP)


class Wait(NamedTuple):
    """Permit's answer when the pod is to keep its room and wait."""

    seconds: float
    background: bool = False  # its timeout does not keep a run going


def unschedulable(*reasons: str) -> Status:
    return Status(Code.UNSCHEDULABLE, reasons)


def unresolvable(*reasons: str) -> Status:
    return Status(Code.UNRESOLVABLE, reasons)


class AttemptError(Exception):
    """Fails one attempt, which is made again after backoff."""


def plugin_error(plugin: str, point: str, error: BaseException) -> AttemptError:
    cause = str(error) if isinstance(error, AttemptError) else describe(error)
    return AttemptError(f'running {point} plugin "{plugin}": {cause}')


def checked(answer: object) -> Status | None:
    if answer is None or (type(answer) is Status and {str}.issuperset(map(type, answer.reasons))):
        return answer
    raise AttemptError(f"it returned {answer!r:.80}, and not None or a Status such as unschedulable(reason)")
