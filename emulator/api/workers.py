"""Chooses where the runs of a Python caller's sweep or search go."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any

from apiserver.client.clocks.running_loop import outside_running_loop
from apiserver.model.input.fields import Field
from emulator.api.arguments import plain, refuse_local_code
from emulator.runtime.executor import Calls, Executor, in_turn, outcome_of
from emulator.runtime.options import split_ray_address
from emulator.runtime.virtual.side_by_side import CAN_FORK


@contextmanager
def executor(workers: object, ray_address: str | None, inputs: object) -> Iterator[Executor]:
    """Yield an Executor. `inputs` is the plain data that the runs are made from.

    Forks start at once and have the caller's classes, so Ray is used only if its address is given.
    """
    width = None if workers is None else Field(plain(workers, "workers"), "workers").integer(least=1)
    with outside_running_loop(), ExitStack() as stack:
        if ray_address is not None:
            from emulator.runtime.ray.tasks import on_ray

            split_ray_address(ray_address)
            refuse_local_code(inputs, "the workers of a Ray cluster")
            yield stack.enter_context(on_ray(ray_address, width))
        elif width == 1 or not CAN_FORK:
            yield in_turn
        else:
            from emulator.runtime.system.forks import in_forks

            def execute(calls: Calls) -> Iterator[tuple[int, Any]]:
                guarded = (partial(outcome_of, call) for call in calls)
                return stack.enter_context(closing(in_forks(guarded, width, lambda: None)))

            yield execute
