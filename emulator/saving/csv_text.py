"""Writes rows as CSV, and reads back a cell's text. Users' text must not become a spreadsheet's formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_MAY_HOLD_A_FORMULA = re.compile(r'[\n,"][-=+@\t\r]')


def csv_rows(rows: Iterable[Sequence[Any]]) -> bytes:
    """Encode rows as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    rows = list(rows)
    text = _written(rows)
    if "\r" in text or _MAY_HOLD_A_FORMULA.search(f"\n{text}"):  # one search is far quicker than a test of each cell
        text = _written([_guarded(cell) if type(cell) is str else cell for cell in row] for row in rows)
    return text.encode(errors="backslashreplace")


def cell_text(cell: str) -> str:
    """Return a cell without the apostrophe that `csv_rows` gave it."""
    return cell[1:] if cell.startswith("'") and cell.startswith(_STARTS_A_FORMULA, 1) else cell


def _guarded(text: str) -> str:
    """Guard a formula. A carriage return becomes a line feed, as older Pythons would let it end the row."""
    return (f"'{text}" if text.startswith(_STARTS_A_FORMULA) else text).replace("\r\n", "\n").replace("\r", "\n")


def _written(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
