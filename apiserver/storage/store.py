"""What a store promises."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple, Protocol

from apiserver.model.change import Change
from apiserver.model.objects import Obj

TIMEOUT_SECONDS = 10
WAITING = "Waiting to take over"  # ends what a store says while another writer has it
ONLY_DELETES = "only reads and deletes work"  # part of what a store says when it is full
WARNING = "warning: "  # starts what a store says about its space or its data


class StoreError(Exception):
    """The store cannot be used now. A write that ends so may have landed, or not."""


class StoreRefusedError(StoreError):
    """The store will never serve this writer: it is deposed, or the data is too new for it."""


class StoreFullError(StoreError):
    """The store has reached its quota. Once it is opened again, it serves reads and deletes."""


class Snapshot(NamedTuple):
    version: int
    objects: list[tuple[str, Obj]]  # each with its resource


class FullSnapshot(Snapshot):
    """The contents of a store that takes only deletes. After `has_room` is set, it must be opened again."""

    advice: str  # what is wrong, and how to recover
    has_room: asyncio.Event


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
