"""Independent calls, such as a sweep's runs: as Ray tasks, or one after another."""

import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from apiserver.model.input.fields import InputError
from apiserver.model.run_errors import RunError
from emulator.runtime.ray.cluster import ray_cluster

T = TypeVar("T")


class Failure(NamedTuple):
    cause: str


Calls = Iterable[Callable[[], Any]]
# Gives each call's number with its value or its Failure, as they end. Calls are taken only as they can start.
Executor = Callable[[Calls], Iterator[tuple[int, Any]]]


def in_turn(calls: Calls) -> Iterator[tuple[int, Any]]:
    return enumerate(map(_guarded, calls))


@contextmanager
def on_ray(address: str | None = None, workers: int | None = None) -> Iterator[Executor]:
    """Ray starts with the first call. By default there is a worker for each CPU of the cluster."""
    if workers is not None and workers < 1:
        raise InputError("--workers: must be at least 1")
    running: list[Any] = []

    def execute(calls: Calls) -> Iterator[tuple[int, Any]]:
        running.append(outcomes := _as_tasks(iter(calls), address, workers))
        return outcomes

    try:
        with redirect_stdout(sys.stderr):  # Ray prints there that a worker has died
            yield execute
    finally:
        for outcomes in running:  # an interrupt leaves one open, with its cluster
            outcomes.close()


def _as_tasks(
    calls: Iterator[Callable[[], Any]], address: str | None, workers: int | None
) -> Iterator[tuple[int, Any]]:
    if not (first := list(islice(calls, 1))):
        return
    with tempfile.TemporaryDirectory(prefix="schedlab-") as folder, ray_cluster(Path(folder), address):
        import ray

        if not (cpus := int(ray.cluster_resources().get("CPU", 0))) and workers is None:
            raise RunError(f"the Ray cluster at {address} offers no CPU. Say with --workers how many runs it may hold")
        width = workers or cpus
        # A second try is for a worker that was killed. An exception is a value, and is not tried again.
        task: Any = ray.remote(num_cpus=1 if width <= cpus else 0, max_retries=1)(_guarded)
        numbered, flying = enumerate(chain(first, calls)), dict[Any, int]()
        while True:
            flying |= {task.remote(call): index for index, call in islice(numbered, width - len(flying))}
            if not flying:
                return
            (ended,), _ = ray.wait(list(flying))
            yield flying.pop(ended), _guarded(partial(ray.get, ended))


def _guarded(call: Callable[[], T]) -> T | Failure:
    try:
        return call()
    except (InputError, RunError) as error:
        return Failure(str(error))
    except Exception as error:
        lines = str(error).strip().splitlines()
        return Failure(f"{type(error).__name__}: {lines[-1]}" if lines else type(error).__name__)
