"""A file with all of the recorder's input, so that the figures outlive a killed API server."""

import asyncio
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal

from msgspec import Raw, Struct, json, msgpack

from apiserver.model import fast_paths
from apiserver.model.change import Change, ChangeType
from apiserver.model.samples import Sample
from apiserver.model.wire.framing import WatchEvent
from apiserver.model.wire.sharing import decode_changes
from apiserver.registry.commit.commits import Commit
from apiserver.registry.read.watch_cache import WatchCache
from apiserver.registry.registry import Observer
from emulator.spec.plan import Plan

FORMAT_VERSION = 1
MAX_BYTES = 512 * 2**20  # a larger journal is dropped, and a restarted server then measures anew

_LENGTH_BYTES = 4
_SLICE_SECONDS = 0.01  # a replay pauses this often, so that the server can answer requests

_Kind = Literal["observed", "missed", "everything", "sample"]


class Heading(Struct):
    """The plan of the journal's run, and the Unix time at which the run's clock started."""

    plan: Plan
    epoch: float
    format: int = FORMAT_VERSION


class _Change(Struct, array_like=True, gc=False):
    type: ChangeType
    resource: str
    key: str
    version: int
    time: float
    object: Raw


class _Entry(Struct, array_like=True, gc=False):
    kind: _Kind
    changes: list[_Change] = []
    commits: list[Commit] = []
    sample: Sample | None = None


_encode, _decode = msgpack.Encoder().encode, msgpack.Decoder(_Entry).decode


class Journal:
    """Observes the registry and appends to the file. Nothing is synced, as the process may die but not the machine."""

    def __init__(self, folder: Path) -> None:
        self._heading, self._path = folder / "heading.json", folder / "entries"
        self._file: BinaryIO | None = None
        self._size = 0
        self._unwritten: list[bytes] = []
        self._replaying = self._awaits_everything = False

    def heading(self) -> Heading | None:
        """Return the heading of the run that an earlier server was serving, if there was one."""
        return json.decode(self._heading.read_bytes(), type=Heading) if self._heading.exists() else None

    @property
    def is_kept(self) -> bool:
        return self._file is not None

    def begin(self) -> None:
        self._file, self._size = self._path.open("wb", buffering=0), 0
        self._unwritten.clear()

    def head(self, heading: Heading) -> None:
        draft = self._heading.with_suffix(".new")
        draft.write_bytes(json.encode(heading))
        draft.replace(self._heading)

    def resume(self) -> bool:
        """Reopen the file after its last whole entry. Return False if the journal has been dropped."""
        if not self._path.exists():
            return False
        with self._path.open("rb") as file:
            size = self._path.stat().st_size
            while (end := self._size + _LENGTH_BYTES + int.from_bytes(file.read(_LENGTH_BYTES))) <= size:
                self._size = file.seek(end)
        os.truncate(self._path, self._size)
        self._file, self._replaying, self._awaits_everything = self._path.open("ab", buffering=0), True, True
        return True

    async def replay(self, recorder: Observer) -> bool:
        """Feed the recorder every entry, and return at once after the last. Return False if the journal was dropped."""
        known, pause_at = WatchCache(history=0), 0.0
        with self._path.open("rb") as file:
            while self._file:
                if self._unwritten:
                    self._write()
                elif time.monotonic() > pause_at:
                    await asyncio.sleep(0)
                    pause_at = time.monotonic() + _SLICE_SECONDS
                elif length := file.read(_LENGTH_BYTES):
                    replay_entry(recorder, file.read(int.from_bytes(length)), known)
                elif self._awaits_everything:  # the store is not open yet
                    await asyncio.sleep(_SLICE_SECONDS)
                else:
                    break
        self._replaying = False
        return self.is_kept

    def observe(self, commits: list[Commit], changes: list[Change]) -> None:
        if self._file and (commits or changes):
            self._append(encode_entry("observed", changes, commits))

    def catch_up(self, missed: list[Change]) -> None:
        """Append changes that were missed. The first call on a new server lists every stored object."""
        self._append(encode_entry("everything" if self._awaits_everything else "missed", missed))
        self._awaits_everything = False

    def record(self, sample: Sample) -> None:
        """Samples come by the hundred, and share one write, in the loop's next turn."""
        if not self._unwritten:
            asyncio.get_running_loop().call_soon(self._write)
        self._queue(encode_entry("sample", sample=sample))

    def _append(self, data: bytes) -> None:
        self._queue(data)
        self._write()

    def _queue(self, data: bytes) -> None:
        self._unwritten += len(data).to_bytes(_LENGTH_BYTES), data

    def _write(self) -> None:
        frames, self._unwritten = b"".join(self._unwritten), []
        if self._file is None or not frames:
            return
        self._size += len(frames)
        with suppress(OSError):
            if (self._size <= MAX_BYTES or self._replaying) and self._file.write(frames) == len(frames):
                return
        self._file.close()
        self._file = None
        self._path.unlink(missing_ok=True)


def encode_entry(
    kind: _Kind, changes: Iterable[Change] = (), commits: list[Commit] | None = None, sample: Sample | None = None
) -> bytes:
    packed = [_Change(c.type, c.resource, c.key, c.version, c.time, Raw(c.as_msgpack)) for c in changes]
    return _encode(_Entry(kind, packed, commits or [], sample))


def replay_entry(recorder: Observer, data: bytes, known: WatchCache) -> None:
    """Apply an entry to `known`, which holds the objects as they were before it, and pass it to the recorder."""
    if (entry := _decode(data)).sample:
        return recorder.record(entry.sample)
    shares_parts = fast_paths.are_on()
    changes = [
        decode_changes(c.resource, [WatchEvent(c.type, c.key, c.version, c.time, c.object)], shares_parts)[0]
        for c in entry.changes
    ]
    if entry.kind == "everything":
        if changes:
            objects = [(change.resource, change.object) for change in changes]
            recorder.catch_up(known.load(changes[-1].version, objects, changes[-1].time))
        return None
    for change in changes:
        change.previous = known.objects(change.resource).get(change.key)
        known.publish([change])
    return recorder.observe(entry.commits, changes) if entry.kind == "observed" else recorder.catch_up(changes)
