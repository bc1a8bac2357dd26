"""Files that grow during a run. They are kept on disk, gzipped, so that memory use depends only on the live pods."""

import gzip
import tempfile
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import IO, Any

from emulator.saving.csv_text import plain_rows
from emulator.spec.result import TABLES

_ROWS_IN_MEMORY = 500
_UNCOMPRESSED_BYTES = 8_000_000  # of each file. Compressing them would save little room, and cost a short run 2%


class Spool:
    """A growing file. Once the disk is full, further rows stay in memory, so that the run still gives its figures."""

    def __init__(self, encode: Callable[[list[Any]], bytes], first: Iterable[Any] = ()) -> None:
        self._encode = encode
        self._rows = list(first)
        self._file: IO[bytes] | None = None
        self._on_disk = 0  # bytes
        self._in_memory: list[bytes] = []

    def add(self, row: Any) -> None:
        self._rows.append(row)
        if len(self._rows) >= _ROWS_IN_MEMORY:
            self._spill()

    def extend(self, rows: Iterable[Any]) -> None:
        self._rows += rows
        if len(self._rows) >= _ROWS_IN_MEMORY:
            self._spill()

    def contents(self, unfinished: Iterable[Any] = ()) -> bytes:
        on_disk = b""
        if self._file:
            self._file.seek(0)
            on_disk = self._file.read()[: self._on_disk]
        return b"".join([on_disk, *self._in_memory, packed(self._encode([*self._rows, *unfinished]))])

    def _spill(self) -> None:
        level = 0 if self._on_disk < _UNCOMPRESSED_BYTES and not self._in_memory else 1
        chunk, self._rows = packed(self._encode(self._rows), level), []
        if self._in_memory or not self._write(chunk):
            self._in_memory.append(chunk)

    def _write(self, chunk: bytes) -> bool:
        """Append a chunk to the file, and return whether all of the chunk was written."""
        with suppress(OSError):
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            if self._file.write(chunk) == len(chunk):
                self._on_disk += len(chunk)
                return True
        return False


def spooled_table(name: str) -> Spool:
    """Return one of the result's CSV files, with its header."""
    return Spool(plain_rows, [TABLES[name]])


def packed(data: bytes, level: int = 1) -> bytes:
    return gzip.compress(data, compresslevel=level, mtime=0)
