"""Files that grow during a run. They are kept on disk, gzipped, so that memory use depends only on the live pods."""

import csv
import gzip
import io
import re
import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import IO, Any

_ROWS_IN_MEMORY = 2000
_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_MAY_HOLD_A_FORMULA = re.compile(r'[\n,"][-=+@\t\r]')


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
            chunk, self._rows = packed(self._encode(self._rows)), []
            if self._in_memory or not self._write(chunk):
                self._in_memory.append(chunk)

    def contents(self, unfinished: Iterable[Any] = ()) -> bytes:
        on_disk = b""
        if self._file:
            self._file.seek(0)
            on_disk = self._file.read()[: self._on_disk]
        return b"".join([on_disk, *self._in_memory, packed(self._encode([*self._rows, *unfinished]))])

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


def packed(data: bytes) -> bytes:
    return gzip.compress(data, compresslevel=1, mtime=0)


def csv_rows(rows: Iterable[Sequence[Any]]) -> bytes:
    """Encode rows as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    rows = list(rows)
    text = _written(rows)
    if _MAY_HOLD_A_FORMULA.search(f"\n{text}"):  # one search is far quicker than a test of each cell
        text = _written(
            [f"'{c}" if type(c) is str and c.startswith(_STARTS_A_FORMULA) else c for c in row] for row in rows
        )
    return text.encode()


def _written(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
