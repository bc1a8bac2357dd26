"""The interface for running independent calls, such as a sweep's runs, and its simplest implementation."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from apiserver.model.input.fields import InputError
from apiserver.model.run_errors import RunError

T = TypeVar("T")


class Failure(NamedTuple):
    """The outcome of a call that raised an exception, or whose process died."""

    cause: str


Calls = Iterable[Callable[[], Any]]
# An Executor yields each call's index with the call's value or Failure, in the order in which the calls end.
# It takes the next call from `Calls` only when that call can start.
Executor = Callable[[Calls], Iterator[tuple[int, Any]]]


def in_turn(calls: Calls) -> Iterator[tuple[int, Any]]:
    """Run the calls one after another in this process. This function is an Executor."""
    return enumerate(map(outcome_of, calls))


def outcome_of(call: Callable[[], T]) -> T | Failure:
    """Return the call's value or, if it raises an exception, a Failure."""
    try:
        return call()
    except (InputError, RunError) as error:
        return Failure(str(error))
    except Exception as error:
        lines = str(error).strip().splitlines()
        return Failure(f"{type(error).__name__}: {lines[-1]}" if lines else type(error).__name__)


def check_workers(workers: int | None) -> None:
    if workers is not None and workers < 1:
        raise InputError("--workers: must be at least 1")
