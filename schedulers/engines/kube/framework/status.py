"""A plugin's answers. A pod that does not fit gets a Status, and a failure is an exception."""

from enum import Enum
from functools import lru_cache
from typing import NamedTuple, Protocol

from apiserver.model.run_errors import RunError, attributed, is_users_class, users_error
from schedulers.extensions import describe


class Code(Enum):
    """The kind of a Status, by upstream's name."""

    UNSCHEDULABLE = "Unschedulable"
    UNRESOLVABLE = "UnschedulableAndUnresolvable"  # preemption cannot help
    PENDING = "Pending"  # like UNSCHEDULABLE, but the next attempt needs no backoff
    SKIP = "Skip"

    __hash__ = object.__hash__  # Enum's own hash is slow, and statuses are often keys


class Status(NamedTuple):
    """A plugin's refusal with its reasons, or SKIP. Success is None."""

    code: Code
    reasons: tuple[str, ...] = ()

    @property
    def message(self) -> str:
        return ", ".join(self.reasons)


SKIP = Status(Code.SKIP)
MAX_PERMIT_WAIT_SECONDS = 900.0


class Wait(NamedTuple):
    """Permit's answer for a pod that must wait, and keep its room meanwhile."""

    seconds: float
    background: bool = False  # if True, the pending timeout does not keep a run going


def unschedulable(*reasons: str) -> Status:
    """Return a refusal that preemption might overcome."""
    return Status(Code.UNSCHEDULABLE, reasons)


def unresolvable(*reasons: str) -> Status:
    """Return a refusal that preemption cannot overcome."""
    return Status(Code.UNRESOLVABLE, reasons)


def merged(statuses: list[Status]) -> Status | None:
    """Combine one plugin's refusals of one node into a single status."""
    if len(statuses) < 2:
        return statuses[0] if statuses else None
    return _merged(*statuses)


@lru_cache(maxsize=1024)
def _merged(*statuses: Status) -> Status:
    is_unresolvable = any(status.code is Code.UNRESOLVABLE for status in statuses)
    reasons = tuple(reason for status in statuses for reason in status.reasons)
    return Status(Code.UNRESOLVABLE if is_unresolvable else statuses[0].code, reasons)


class AttemptError(Exception):
    """Upstream's Error status. It fails one attempt, and the pod is tried again after a backoff."""


class Named(Protocol):
    """A plugin, as far as an error message needs to know it."""

    name: str


def plugin_error(plugin: Named, point: str, error: BaseException) -> AttemptError | RunError:
    """Return the error to raise for a plugin's exception.

    Any exception from a user's plugin other than an AttemptError is a bug in that plugin, and fails the run.
    """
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
    """Return a plugin's answer if it is None or a valid Status, and otherwise raise TypeError."""
    if answer is None or (type(answer) is Status and {str}.issuperset(map(type, answer.reasons))):
        return answer
    raise TypeError(f"it returned {answer!r:.80}, and not None or a Status such as unschedulable(reason)")
