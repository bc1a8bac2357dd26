"""Files that grow during a run. They wait on disk, gzipped, so that memory follows live pods."""

import csv
import gzip
import io
import re
import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

_ROWS_IN_MEMORY = 2000
_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_MAY_HOLD_A_FORMULA = re.compile(r'[\n,"][-=+@\t\r]')


class Spool:
    def __init__(self, encode: Callable[[list[Any]], bytes], first: Iterable[Any] = ()) -> None:
        self._encode = encode
        self._rows = list(first)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, row: Any) -> None:
        self._rows.append(row)
        if len(self._rows) >= _ROWS_IN_MEMORY:
            self._file.write(packed(self._encode(self._rows)))
            self._rows = []

    def contents(self, unfinished: Iterable[Any] = ()) -> bytes:
        self._file.seek(0)
        return self._file.read() + packed(self._encode([*self._rows, *unfinished]))


def packed(data: bytes) -> bytes:
    return gzip.compress(data, compresslevel=1, mtime=0)


def csv_rows(rows: Iterable[Sequence[Any]]) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    rows = list(rows)
    text = _written(rows)
    if _MAY_HOLD_A_FORMULA.search(f"\n{text}"):  # rare, and far quicker than a look at each cell
        text = _written(
            [f"'{c}" if type(c) is str and c.startswith(_STARTS_A_FORMULA) else c for c in row] for row in rows
        )
    return text.encode()


def _written(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
