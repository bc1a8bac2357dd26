"""How far a scenario has been played, kept as Checkpoint objects in the cluster's own store.

A checkpoint is sent directly after the write that it records, and a client's requests take effect in order. After a
crash the store therefore holds every recorded write, and at most one more, which no controller has seen.

Times in a checkpoint are scenario time: emulated seconds that the scenario has run, summed over all starts.
"""

from collections.abc import Awaitable, Callable, Iterator
from typing import NamedTuple

from apiserver.client.context import Context
from apiserver.model.kinds import CHECKPOINTS
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import Request
from apiserver.model.values.randomness import stable_hash

CLOCK = "clock"


class Position(NamedTuple):
    """How far the scenario had come when this start began."""

    elapsed: float  # scenario time
    stored: dict[str, Obj]  # each checkpoint's spec, by its name
    steps: list[str]  # the checkpoint name of each step of the timeline
    is_restart: bool


class Checkpoints:
    """Reads and writes checkpoints for one component. Without a position, the run is not recorded."""

    def __init__(self, context: Context, position: Position | None) -> None:
        self._context, self._position = context, position or Position(0.0, {}, [], False)
        self.are_kept, self.is_restart = position is not None, self._position.is_restart

    def get(self, name: str) -> Obj:
        """Return a checkpoint's spec as this start found it."""
        return self._position.stored.get(name, EMPTY)

    def of_type(self, type_: str) -> Iterator[tuple[str, Obj]]:
        return ((name, spec) for name, spec in self._position.stored.items() if name.startswith(f"{type_}-"))

    def name_of_step(self, index: int) -> str:
        return self._position.steps[index] if self.are_kept else ""

    def now(self) -> float:
        """Return the current scenario time."""
        return self.in_scenario_time(self._context.clock.now())

    def in_scenario_time(self, time: float) -> float:
        """Convert a time on this start's clock to scenario time."""
        return self._position.elapsed + time

    def on_clock(self, time: float) -> float:
        """Convert a scenario time to this start's clock. The result is negative for a time before this start."""
        return time - self._position.elapsed

    def due(self, name: str, time: float) -> float:
        """Convert a time that the scenario's file gives for the workload or step `name` to this start's clock."""
        return self.on_clock(time + self.get(name).get("origin", 0.0))

    def save(self, name: str, **fields: object) -> None:
        """Merge the fields into a checkpoint. A refusal is ignored: a full store must not stop the cluster."""
        if self.are_kept:
            self._context.client.submit(saving(name, {**fields, "time": self.now()}), lambda _: None)

    def remove(self, name: str) -> None:
        if self.are_kept:
            self._context.client.submit(Request("delete", CHECKPOINTS, "", name, restore=True), lambda _: None)

    async def keep_time(
        self, every: float, queues: Callable[[], Awaitable[dict[str, float]]] | None = None, dated: bool = False
    ) -> None:
        """Records the time that passes between one job or step and the next, and the lengths of the metrics' queues.

        With `dated`, it also records a date somewhat past the next checkpoint. A restart goes on from that date, so
        that no stored timestamp is in its future.
        """
        while True:
            if dated:
                await self._context.client.send(saving(CLOCK, {"date": self._context.clock.unix_time() + 2 * every}))
            await self._context.clock.sleep(every, background=True)
            lengths = {"queues": await queues()} if queues else {}
            await self._context.client.send(saving(CLOCK, {"time": self.now(), **lengths}))


def checkpoint_name(type_: str, identity: str) -> str:
    return f"{type_}-{stable_hash(identity):016x}"


def saving(name: str, spec: Obj) -> Request:
    """Return the request that creates or updates a checkpoint. `restore` keeps users' webhooks from being called."""
    body = {"metadata": {"name": name}, "spec": spec}
    return Request("patch", CHECKPOINTS, "", name, body, quiet=True, patch_type="upsert", restore=True)
