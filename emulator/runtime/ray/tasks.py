"""An Executor that runs each call as a Ray task."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from apiserver.model.run_errors import RunError
from emulator.runtime.executor import Calls, Executor, Failure, check_workers, in_turn, outcome_of
from emulator.runtime.ray.cluster import own_node_check, ray_cluster

__all__ = ["Executor", "Failure", "in_turn", "on_ray"]

_CHECK_SECONDS = 5


@contextmanager
def on_ray(address: str | None = None, workers: int | None = None) -> Iterator[Executor]:
    """Yield an Executor that starts Ray at its first call. By default it has a worker for each CPU of the cluster."""
    check_workers(workers)
    running: list[Any] = []

    def execute(calls: Calls) -> Iterator[tuple[int, Any]]:
        running.append(outcomes := _as_tasks(iter(calls), address, workers))
        return outcomes

    try:
        with redirect_stdout(sys.stderr):  # Ray prints to standard output that a worker has died
            yield execute
    finally:
        for outcomes in running:  # an interrupt leaves a generator open, and its Ray cluster running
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
        # Ray retries a task whose worker was killed. An exception comes back as a Failure, so it causes no retry.
        task: Any = ray.remote(num_cpus=1 if width <= cpus else 0, max_retries=1)(outcome_of)
        numbered, in_flight = enumerate(chain(first, calls)), dict[Any, int]()
        check_own_node = own_node_check()
        while True:
            in_flight |= {task.remote(call): index for index, call in islice(numbered, width - len(in_flight))}
            if not in_flight:
                return
            while not (ended := ray.wait(list(in_flight), timeout=_CHECK_SECONDS)[0]):
                check_own_node()
            yield in_flight.pop(ended[0]), outcome_of(partial(ray.get, ended[0]))
