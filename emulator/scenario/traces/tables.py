"""Reads CSV files as people save them: with any common delimiter, a title above, and columns in any order."""

import csv
import difflib
import io
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from cachetools import FIFOCache

from apiserver.model.input.fields import Field, InputError, parse_number
from emulator.scenario.traces.notation import Notation

T = TypeVar("T")
Warn = Callable[[str], None]

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 100
_HEADER_WITHIN_CHARACTERS = 65536
_BETWEEN_WORDS = re.compile(r"""[\s_"'-]+""")
_NO_VALUE = frozenset(("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N", "<NA>", "NaT"))
_MAX_CACHED_RESULTS = 65536
_END = "\0"  # marks the end of the file; read_text refuses files that contain it


class _Table(NamedTuple):
    """What all the rows of one file share."""

    source: str
    places: dict[str, int]  # each column's index
    figures: frozenset[str]
    notation: Notation
    results: FIFOCache[tuple[object, ...], Any]  # of `Row.cached`


class Row:
    """One row of a table. Its cells are read by column name, and errors name the file, line and column."""

    __slots__ = ("_cells", "_table", "line")

    def __init__(self, cells: list[str], table: _Table, line: int) -> None:
        self._cells, self._table, self.line = cells, table, line

    def __getitem__(self, column: str) -> Field:
        """Return a cell as a Field. In a column of figures, `1.234,5` becomes `1234.5`, and `N/A` an empty cell."""
        field = Field(self.cell(column) or None, self._table.source, self.line, column)
        if field.value and column in self._table.figures:
            field.value = None if field.value in _NO_VALUE else field.read(self._table.notation.figure)
        return field

    @property
    def columns(self) -> list[str]:
        return list(self._table.places)

    def cell(self, column: str) -> str:
        place = self._table.places.get(column)
        return "" if place is None else self._cells[place]

    def word(self, column: str) -> str:
        """Return a cell's text, or an empty string for `N/A`, `NULL` and the like."""
        return "" if (cell := self.cell(column)) in _NO_VALUE else cell

    def number(self, column: str, default: float | None = None) -> float:
        if (cell := self.cell(column)).isdecimal() and len(cell) < 20:
            return float(cell)
        return self[column].read(parse_number, default)

    def cached(self, read: Callable[["Row"], T], *columns: str) -> T:
        """Return `read(self)`, which must look only at `columns`. Rows with equal cells there share one result."""
        results, key = self._table.results, (read, *map(self.cell, columns))
        try:
            result: T = results[key]
        except KeyError:
            result = results[key] = read(self)
        return result

    def instant(self, column: str) -> float:
        return Field(self.cell(column) or None, self._table.source, self.line, column).read(
            self._table.notation.instant
        )


def read_rows(
    text: str,
    path: Path,
    required: Sequence[str],
    quoted: bool = True,
    *,
    optional: Sequence[str] = (),
    figures: Sequence[str] | None = None,
    warn: Warn = lambda _: None,
) -> Iterator[Row]:
    """Yield the rows below the header.

    `figures` names the columns of numbers and dates. Without `quoted`, a lone quote between bars is plain text.
    """
    _, skipped, delimiter = _best_header(text, required)
    figures = required if figures is None else figures

    def lines() -> Iterator[tuple[int, list[str]]]:
        return _lines(text, path, skipped, delimiter, quoted or delimiter != "|")

    def cells_of_figures() -> Iterator[tuple[int, str]]:
        chosen = [places[name] for name in figures if name in places]
        return ((line, cells[at]) for line, cells in islice(lines(), 1, None) for at in chosen if at < len(cells))

    rows = lines()
    header = next(rows, (0, []))[1]
    places = _places(header, required, optional, Field(None, str(path), skipped + 1))
    # Only a file with semicolons or tabs is suspect: locales that write 1234 as `1.234` do not delimit with commas.
    notation = Notation(cells_of_figures, warn if delimiter in ";\t" else None)
    table = _Table(str(path), places, frozenset(figures), notation, FIFOCache(_MAX_CACHED_RESULTS))
    width, needed = len(header), max(places[name] for name in required) + 1
    for line, cells in rows:
        if len(cells) != width:
            if cells[0].startswith("#") and len(cells) < needed:
                continue
            if len(cells) < needed or any(cells[width:]):
                hint = ". Quote a cell that has a comma" if delimiter == "," and len(cells) > width else ""
                raise InputError(f"{path}:{line}: has {len(cells)} columns, but the header has {width}{hint}")
            cells += [""] * (width - len(cells))
        if cells != header:  # files that were concatenated repeat the header
            yield Row(cells, table, line)


def has_columns(text: str, required: Sequence[str]) -> bool:
    return not _best_header(text, required)[0]


def warn_of_misspelt(row: Row, optional: Sequence[str], warn: Warn) -> None:
    """Warn of columns that nearly match an optional one, for formats that silently ignore unknown columns."""
    unknown = [name for name in row.columns if name not in optional]
    for name in optional:
        if name not in row.columns and (close := difflib.get_close_matches(name, unknown, 1, 0.8)):
            warn(f"the column {close[0]} has no effect. Did you mean {name}?")


def _lines(text: str, path: Path, skipped: int, delimiter: str, quoted: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that are not empty, each with the line where it starts."""
    stream = chain(islice(io.StringIO(text), skipped, None), [_END])
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, quotechar='"' if quoted else None)
    line = skipped + 1
    try:
        for cells in reader:
            if cells and cells[-1].endswith(_END):
                if cells != [_END]:
                    raise InputError(f"{path}:{line}: a quote opens here and is never closed. Close or remove it")
            elif any(cells := list(map(str.strip if quoted else _unquoted, cells))):
                yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}:{line}: {error}. Is a quote left open?") from None


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _places(header: list[str], required: Sequence[str], optional: Sequence[str], place: Field) -> dict[str, int]:
    known = (*required, *optional)
    by_letters, places = {_letters(name): name for name in known}, dict[str, int]()
    exact = {cell.lower() for cell in header}
    for index, cell in enumerate(header):
        name = by_letters.get(_letters(cell), cell.lower())
        name = cell.lower() if name in exact else name
        if places.setdefault(name, index) != index and name in known:
            place.fail(f"the column {name} appears twice. Remove or rename one of them")
    if missing := [name for name in required if name not in places]:
        place.fail(f"the header lacks the column(s) {', '.join(missing)}. Add them, or correct their names")
    return places


def _letters(name: str) -> str:
    """Normalise a column's name, so that `CPU Milli`, `cpuMilli` and `cpu_milli` are equal."""
    return _BETWEEN_WORDS.sub("", name).lower()


def _best_header(text: str, required: Sequence[str]) -> tuple[list[str], int, str]:
    """Find the line that looks most like the header. Return its missing columns, its index and its delimiter."""
    wanted = {_letters(name) for name in required}
    names, index, delimiter = max(_candidates(text[:_HEADER_WITHIN_CHARACTERS]), key=lambda each: len(each[0] & wanted))
    return [name for name in required if _letters(name) not in names], index, delimiter


@lru_cache(maxsize=4)
def _candidates(head: str) -> list[tuple[frozenset[str], int, str]]:
    return [
        (frozenset(map(_letters, line.split(delimiter))), index, delimiter)
        for index, line in enumerate(head.split("\n", _HEADER_WITHIN_LINES)[:_HEADER_WITHIN_LINES])
        for delimiter in _DELIMITERS
        if delimiter == "," or delimiter in line
    ]
