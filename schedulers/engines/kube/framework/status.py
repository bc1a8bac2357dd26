"""What a plugin answers. "Does not fit" is a Status; a fault is an exception."""

from enum import Enum
from functools import lru_cache
from typing import NamedTuple, Protocol

from apiserver.model.run_errors import RunError, attributed, is_users_class, users_error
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
MAX_PERMIT_WAIT_SECONDS = 900.0


class Wait(NamedTuple):
    """Permit's answer when the pod is to keep its room and wait."""

    seconds: float
    background: bool = False  # its timeout does not keep a run going


def unschedulable(*reasons: str) -> Status:
    return Status(Code.UNSCHEDULABLE, reasons)


def unresolvable(*reasons: str) -> Status:
    return Status(Code.UNRESOLVABLE, reasons)


def merged(statuses: list[Status]) -> Status | None:
    """One node's several refusals by one plugin."""
    if len(statuses) < 2:
        return statuses[0] if statuses else None
    return _merged(*statuses)


@lru_cache(maxsize=1024)
def _merged(*statuses: Status) -> Status:
    is_unresolvable = any(status.code is Code.UNRESOLVABLE for status in statuses)
    reasons = tuple(reason for status in statuses for reason in status.reasons)
    return Status(Code.UNRESOLVABLE if is_unresolvable else statuses[0].code, reasons)


class AttemptError(Exception):
    """Upstream's Error status: it fails one attempt, which is made again after backoff."""


class Named(Protocol):
    name: str


def plugin_error(plugin: Named, point: str, error: BaseException) -> AttemptError | RunError:
    """Anything but an AttemptError from a user's plugin is a bug in it, and fails the run."""
    if isinstance(error, RunError):  # this plugin has called another, as preemption calls the filters
        return error
    if not isinstance(error, AttemptError):
        if is_users_class(type(plugin)):
            return users_error(f"the plugin {plugin.name} failed in {point}", error)
        if isinstance(failure := attributed(error), RunError):
            return failure
    cause = str(error) if isinstance(error, AttemptError) else describe(error)
    return AttemptError(f'running {point} plugin "{plugin.name}": {cause}')


def checked(answer: object) -> Status | None:
    if answer is None or (type(answer) is Status and {str}.issuperset(map(type, answer.reasons))):
        return answer
    raise TypeError(f"it returned {answer!r:.80}, and not None or a Status such as unschedulable(reason)")
