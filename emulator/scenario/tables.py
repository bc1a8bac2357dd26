"""CSV files as people save them: any common delimiter, a title above, columns in any order."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from apiserver.model.fields import Field, InputError, parse_number

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 20
_DECIMAL_COMMA = re.compile(r"[0-9]+,[0-9]+")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")


class Row:
    def __init__(self, cells: dict[str, str], source: str, line: int) -> None:
        self._cells, self._source, self._line = cells, source, line

    def __getitem__(self, column: str) -> Field:
        return Field(self._cells.get(column) or None, self._source, self._line, column)

    @property
    def columns(self) -> list[str]:
        return list(self._cells)

    def number(self, column: str, default: float | None = None) -> float:
        return self[column].read(_number, default)


def read_rows(text: str, path: Path, required: Sequence[str], quoted: bool = True) -> Iterator[Row]:
    skipped, delimiter = _find_header(text, path, required)
    stream = io.StringIO(text)
    for _ in range(skipped):
        stream.readline()
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, quotechar='"' if quoted else None)
    try:
        header = _names(next(reader))
        if repeated := [name for name in header if name and header.count(name) > 1]:
            raise InputError(f"{path}:{skipped + 1}: the column {repeated[0]} appears twice")
        needed = max(index for index, name in enumerate(header) if name in required) + 1
        for cells in reader:
            line, cells = skipped + reader.line_num, [cell.strip() for cell in cells]
            if not any(cells):
                continue
            if len(cells) < needed or any(cells[len(header) :]):
                raise InputError(f"{path}:{line}: has {len(cells)} columns, and the header {len(header)}")
            yield Row(dict(zip(header, cells, strict=False)), str(path), line)
    except csv.Error as error:
        raise InputError(f"{path}:{skipped + reader.line_num}: {error}") from None


def has_columns(text: str, required: Sequence[str]) -> bool:
    return not _best_header(text, required)[0]


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().strip('"').lower() for cell in cells]


def _best_header(text: str, required: Sequence[str]) -> tuple[list[str], int, str]:
    """The missing columns, line index and delimiter of the line that looks most like the header."""
    lines = text[:65536].split("\n")[:_HEADER_WITHIN_LINES]
    candidates = (
        ([name for name in required if name not in _names(line.split(delimiter))], index, delimiter)
        for index, line in enumerate(lines)
        for delimiter in _DELIMITERS
    )
    return min(candidates, key=lambda candidate: len(candidate[0]))


def _find_header(text: str, path: Path, required: Sequence[str]) -> tuple[int, str]:
    missing, index, delimiter = _best_header(text, required)
    if missing:
        raise InputError(f"{path}:{index + 1}: the header lacks the column(s) {', '.join(missing)}")
    return index, delimiter


def _number(value: object) -> float:
    text = str(value)
    if _THOUSANDS.fullmatch(text):
        raise ValueError(f"{text!r} is ambiguous: the comma may mark thousands or decimals")
    return parse_number(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)
