"""The Store protocol, with its values and errors."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, Protocol

from msgspec import Struct

from apiserver.model.change import Change
from apiserver.model.objects import Obj

TIMEOUT_SECONDS = 10
WAITING = "Waiting to take over"  # ends a store's message while another writer holds the store
ONLY_DELETES = "only reads and deletes work"  # part of a store's message when it is full
WARNING = "warning: "  # starts a store's messages about its space or its data

Tables = Mapping[str, Mapping[str, Obj]]  # the stored objects, by resource and key
Migration = Callable[[Tables], Iterable[tuple[str, Obj]]]  # yields each object that it changes, with its resource


class StoreError(Exception):
    """The store cannot be used now. A write that fails with this error may or may not have landed."""


class StoreRefusedError(StoreError):
    """The store will never serve this writer: another writer has taken over, or the data's format is too new."""


class StoreFullError(StoreError):
    """The store has reached its quota. Once it is opened again, it serves reads and deletes."""


class Snapshot(NamedTuple):
    """Everything that a store holds, and its latest resource version."""

    version: int
    objects: list[tuple[str, Obj]]  # each with its resource


class FullSnapshot(Snapshot):
    """The contents of a store that takes only deletes. After `has_room` is set, it must be opened again."""

    advice: str  # what is wrong, and how to recover
    has_room: asyncio.Event


class Group(Struct, gc=False):
    """Writes that are committed together. After a crash, each unit is all there or all absent."""

    units: list[list[Change]]
    version: int


class Store(Protocol):
    """Storage for the API server's objects, with one writer at a time."""

    async def open(self) -> Snapshot:
        """Become the one writer, and read everything. No earlier write can land afterwards."""

    def write(self, group: Group, done: Callable[[StoreError | None], None]) -> None:
        """Call `done` once the group is durable. One write is under way at a time."""

    async def close(self) -> None: ...
