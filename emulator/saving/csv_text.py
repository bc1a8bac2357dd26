"""Writes rows as CSV, and reads back a cell's text. Users' text must not become a spreadsheet's formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

from msgspec import json

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_MAY_HOLD_A_FORMULA = re.compile(r"""[\n,"]'*[-=+@\t\r]""")
_FORMULAS = {first: re.compile(re.escape(bytes((ord('"'), first)))) for first in b"-=+@'"}
_ENCODER = json.Encoder()


def csv_rows(rows: Iterable[Sequence[Any]]) -> bytes:
    """Encode rows as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    rows = list(rows)
    text = _written(rows)
    if "\r" in text or _MAY_HOLD_A_FORMULA.search(f"\n{text}"):  # one search is far quicker than a test of each cell
        text = _written([_guarded(cell) if type(cell) is str else cell for cell in row] for row in rows)
    return text.encode(errors="backslashreplace")


def plain_rows(rows: list[Sequence[Any]]) -> bytes:
    """Encode rows of text, finite numbers and None as `csv_rows` does, but for the spelling of tiny numbers.

    Rows with nothing to quote or guard are their JSON without its punctuation, which is several times quicker.
    """
    try:
        lines = _ENCODER.encode_lines(rows)
    except (TypeError, ValueError):  # such as a NumPy number, or a lone surrogate
        return csv_rows(rows)
    has_only_own_punctuation = (
        lines.count(b",") + len(rows) == sum(map(len, rows))
        and lines.count(b"[") == lines.count(b"]") == len(rows)
        and b"\\" not in lines
    )
    if not has_only_own_punctuation or None in map(itemgetter(0), rows) or _may_begin_a_formula(lines):
        return csv_rows(rows)
    return lines.replace(b",null", b",").translate(None, b'[]"')


def cell_text(cell: str) -> str:
    """Return a cell without the apostrophe that `csv_rows` gave it."""
    return cell[1:] if cell.startswith("'") and _needs_a_guard(cell) else cell


def _may_begin_a_formula(json_lines: bytes) -> bool:
    """A search for one byte is far quicker than a search for two, and most of these bytes never occur."""
    return any(first in json_lines and pattern.search(json_lines) for first, pattern in _FORMULAS.items())


def _needs_a_guard(text: str) -> bool:
    """Text that looks guarded already is guarded again, so that `cell_text` gives it back whole."""
    return text.lstrip("'").startswith(_STARTS_A_FORMULA)


def _guarded(text: str) -> str:
    """Guard a formula. A carriage return becomes a line feed, as older Pythons would let it end the row."""
    return (f"'{text}" if _needs_a_guard(text) else text).replace("\r\n", "\n").replace("\r", "\n")


def _written(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
