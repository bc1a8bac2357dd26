"""Reads CSV files as people save them: with any common delimiter, a title above, and columns in any order."""

import csv
import difflib
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from cachetools import FIFOCache

from apiserver.model.input.fields import Field, InputError, parse_number
from emulator.scenario.traces.notation import Notation

T = TypeVar("T")
Warn = Callable[[str], None]
LeaveOut = Callable[[str, int], None]  # is told a row's cause and line

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 100
_HEADER_WITHIN_CHARACTERS = 65536
_BETWEEN_WORDS = re.compile(r"""[\s_"'-]+""")
_NO_VALUE = frozenset(("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N", "<NA>", "NaT"))
_INVALID = frozenset(("INVALID", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NAME?"))
_TOTAL = re.compile(r"(?:grand |sub-?)?(?:totals?|totale|sum|summe|gesamt\w*)(?:[\s:(].*)?", re.IGNORECASE)
_MAX_CACHED_RESULTS = 65536
_END = "\0"  # marks the end of the file; read_text refuses files that contain it


class _Table(NamedTuple):
    """What all the rows of one file share."""

    source: str
    places: dict[str, int]  # each column's index
    figures: Mapping[str, Callable[[str], str]]  # what rewrites each column of numbers in the plain notation
    notation: Notation
    results: FIFOCache[tuple[object, ...], Any]  # of `Row.cached`


class Row:
    """One row of a table. Its cells are read by column name, and errors name the file, line and column."""

    __slots__ = ("_cells", "_table", "line")

    def __init__(self, cells: list[str], table: _Table, line: int) -> None:
        self._cells, self._table, self.line = cells, table, line

    def __getitem__(self, column: str) -> Field:
        """Return a cell as a Field. In a column of figures, `1.234,5` becomes `1234.5`, and `N/A` an empty cell."""
        field = self.text(column)
        if field.value and column in self._table.figures:
            field.value = None if field.value in _NO_VALUE else field.read(self._table.figures[column])
        return field

    def text(self, column: str) -> Field:
        """Return a cell as it is written."""
        return Field(self.cell(column) or None, self._table.source, self.line, column)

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
        return self.text(column).read(self._table.notation.instant)


def read_rows(
    text: str,
    path: Path,
    required: Sequence[str],
    quoted: bool = True,
    *,
    optional: Sequence[str] = (),
    figures: Sequence[str] | None = None,
    counts: Sequence[str] = (),
    unescaped: Sequence[str] = (),
    warn: Warn = lambda _: None,
    leave_out: LeaveOut | None = None,
) -> Iterator[Row]:
    """Yield the rows below the header.

    `figures` names the columns of numbers and dates, and `counts` those of them that hold whole numbers. Without
    `quoted`, a lone quote between bars is plain text, and the first column of `unescaped` that the table has may hold
    bars. A total is not yielded. With `leave_out`, nor is a row with `INVALID`.
    """
    _, skipped, delimiter = _best_header(text, required)
    figures = required if figures is None else figures

    def lines() -> Iterator[tuple[int, list[str]]]:
        return _lines(text, path, skipped, delimiter, quoted or delimiter != "|")

    def cells_of(columns: Sequence[str]) -> Iterator[tuple[int, str]]:
        chosen = [places[name] for name in columns if name in places]
        return ((line, cells[at]) for line, cells in islice(lines(), 1, None) for at in chosen if at < len(cells))

    rows = lines()
    header = next(rows, (0, []))[1]
    places = _places(header, required, optional, Field(None, str(path), skipped + 1))
    # Locales that write 1234 as `1.234` do not delimit with commas.
    is_suspect = delimiter != ","
    notation = Notation(
        partial(cells_of, figures), warn if is_suspect else None, partial(cells_of, counts) if is_suspect else None
    )
    readers = dict.fromkeys(figures, notation.figure) | dict.fromkeys(counts, notation.count)
    table = _Table(str(path), places, readers, notation, FIFOCache(_MAX_CACHED_RESULTS))
    width, needed = len(header), max(places[name] for name in required) + 1
    numeric = [places[name] for name in readers if name in places]
    spills = next((places[name] for name in unescaped if name in places and delimiter == "|" and not quoted), None)
    for (line, cells), following in pairwise(chain(rows, [(0, [])])):
        if _TOTAL.fullmatch(label := cells[0] or next(filter(None, cells))):
            # A job may be named `total`, but it then has its figures, and is unlikely to be the last.
            vital = [cells[at] if at < len(cells) else "" for at in map(places.__getitem__, required)]
            if not (following[1] and all(vital)) or cells.index(label) in numeric:
                leave_out("total", line) if leave_out else warn(f"line {line} is a total, and is left out")
                continue
        if len(cells) != width:
            if cells[0].startswith("#") and len(cells) < needed:
                continue
            if spills is not None and len(cells) > width:
                end = spills + len(cells) - width + 1
                cells[spills:end] = ["|".join(cells[spills:end])]
            if len(cells) < needed or any(cells[width:]):
                hint = ". Quote a cell that has a comma" if delimiter == "," and len(cells) > width else ""
                raise InputError(f"{path}:{line}: has {len(cells)} columns, but the header has {width}{hint}")
            cells += [""] * (width - len(cells))
        if leave_out and not _INVALID.isdisjoint(cells) and any(cells[at] in _INVALID for at in numeric):
            leave_out("invalid", line)
        elif cells != header:  # files that were concatenated repeat the header
            yield Row(cells, table, line)


def possible_headers(text: str) -> Iterator[list[str]]:
    """Yield the names in each line that may be the header, in lower case, once for each delimiter that it has."""
    for cells, _, _ in _split_head(text[:_HEADER_WITHIN_CHARACTERS]):
        yield [cell.strip().strip('"').strip().lower() for cell in cells]


def has_columns(text: str, required: Sequence[str]) -> bool:
    return not _best_header(text, required)[0]


def warn_of_misspelt(row: Row, optional: Sequence[str], warn: Warn) -> list[str]:
    """Warn of columns that nearly match an optional one. Return the other unknown columns."""
    unknown = [name for name in row.columns if name and name not in optional]
    for name in optional:
        if name not in row.columns and (close := difflib.get_close_matches(name, unknown, 1, 0.8)):
            warn(f"the column {close[0]} has no effect. Did you mean {name}?")
            unknown.remove(close[0])
    return unknown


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
    by_letters, places = {letters_of(name): name for name in known}, dict[str, int]()
    exact = {cell.lower() for cell in header}
    for index, cell in enumerate(header):
        name = by_letters.get(letters_of(cell), cell.lower())
        name = cell.lower() if name in exact else name
        if places.setdefault(name, index) != index and name in known:
            place.fail(f"the column {name} appears twice. Remove or rename one of them")
    if missing := [name for name in required if name not in places]:
        place.fail(f"the header lacks the column(s) {', '.join(missing)}. Add them, or correct their names")
    return places


def letters_of(name: str) -> str:
    """Normalise a column's name, so that `CPU Milli`, `cpuMilli` and `cpu_milli` are equal."""
    return _BETWEEN_WORDS.sub("", name).lower()


def _best_header(text: str, required: Sequence[str]) -> tuple[list[str], int, str]:
    """Find the line that looks most like the header. Return its missing columns, its index and its delimiter."""
    wanted = {letters_of(name) for name in required}
    names, index, delimiter = max(_candidates(text[:_HEADER_WITHIN_CHARACTERS]), key=lambda each: len(each[0] & wanted))
    return [name for name in required if letters_of(name) not in names], index, delimiter


@lru_cache(maxsize=4)
def _candidates(head: str) -> list[tuple[frozenset[str], int, str]]:
    return [(frozenset(map(letters_of, cells)), index, delimiter) for cells, index, delimiter in _split_head(head)]


def _split_head(head: str) -> list[tuple[list[str], int, str]]:
    return [
        (line.split(delimiter), index, delimiter)
        for index, line in enumerate(head.split("\n", _HEADER_WITHIN_LINES)[:_HEADER_WITHIN_LINES])
        for delimiter in _DELIMITERS
        if delimiter == "," or delimiter in line
    ]
