"""What a store promises."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from apiserver.model.change import Change
from apiserver.model.objects import Obj

TIMEOUT_SECONDS = 10
WAITING = "Waiting to take over"  # ends what a store says while another writer has it


class StoreError(Exception):
    """The store cannot be used now. A write that ends so may have landed, or not."""


class StoreRefusedError(StoreError):
    """The store will never serve this writer: it is deposed, or the data is too new for it."""


class Snapshot(NamedTuple):
    version: int
    objects: list[tuple[str, Obj]]  # each with its resource


class Group(NamedTuple):
    """Writes that are committed together. After a crash, each unit is all there or all absent."""

    units: list[list[Change]]
    version: int


class Store(Protocol):
    async def open(self) -> Snapshot:
        """Become the one writer, and read everything. No earlier write can land afterwards."""

    def write(self, group: Group, done: Callable[[StoreError | None], None]) -> None:
        """Call `done` once the group is durable. One write is under way at a time."""

    async def close(self) -> None: ...
