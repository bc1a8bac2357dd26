"""Reads a saved table back, many rows at a time. A report goes through each table, so the cost of a row counts."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

_BLOCK = 2**15  # characters
_LONGEST_CELL = 2**24  # characters; a message may be longer than the csv module's default
_END = "\n"

Cells = list[str]


class DamagedTableError(ValueError):
    """A line of the table is not as it was saved."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line, self.cause = line, cause


class Block(NamedTuple):
    """Some rows that are not empty. Their cells are in one list, from which a column is a slice."""

    header: Cells
    cells: Cells  # each row's, followed by `_END`
    lines: Sequence[int]  # the number of each row's last line

    def pick(self, columns: Sequence[str]) -> Iterator[tuple[str, ...]]:
        """Return each row's cells in these columns. A column that is missing is empty."""
        header, step = self.header, len(self.header) + 1
        empty = [""] * len(self.lines)
        picked = (self.cells[header.index(name) :: step] if name in header else empty for name in columns)
        return zip(*picked, strict=True)

    def row(self, index: int) -> Cells:
        start = index * (len(self.header) + 1)
        return self.cells[start : start + len(self.header)]


def read_table(file: IO[str]) -> tuple[Cells, Iterator[Block]]:
    """Return the header, and the blocks of the rows. Both raise DamagedTableError."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader = csv.reader(file)
    try:
        header = next(reader, [])
    except (csv.Error, UnicodeDecodeError) as error:
        raise DamagedTableError(1, str(error)) from None
    return header, _blocks(file, header, reader.line_num)


def _blocks(file: IO[str], header: Cells, done: int) -> Iterator[Block]:
    try:
        while text := _whole_rows(file):
            block, done = _plain_block(text, header, done) or _any_block(text, header, done)
            yield block
    except (csv.Error, UnicodeDecodeError) as error:
        raise DamagedTableError(done + 1, str(error)) from None


def _whole_rows(file: IO[str]) -> str:
    parts = [file.read(_BLOCK) + file.readline()]
    quotes = parts[0].count('"')
    while quotes % 2 and (line := file.readline()):  # a quoted cell goes on over further lines
        parts.append(line)
        quotes += line.count('"')
    return "".join(parts)


def _plain_block(text: str, header: Cells, done: int) -> tuple[Block, int] | None:
    """Split whole, unquoted rows all at once, which is several times quicker than the csv module."""
    width, count = len(header), text.count("\n")
    if '"' in text or "\r" in text or "," * (width - 1) + "\n" in text:  # the last may be an empty row
        return None
    cells = text.replace("\n", f",{_END},").split(",")
    if cells.pop() or len(cells) != count * (width + 1) or cells[width :: width + 1].count(_END) != count:
        return None
    return Block(header, cells, range(done + 1, done + 1 + count)), done + count


def _any_block(text: str, header: Cells, done: int) -> tuple[Block, int]:
    reader, cells, lines = csv.reader(io.StringIO(text, newline="")), Cells(), []
    for row in filter(any, reader):
        if len(row) != len(header):
            raise DamagedTableError(done + reader.line_num, f"{len(row)} cells in {len(header)} columns")
        cells += *row, _END
        lines.append(done + reader.line_num)
    return Block(header, cells, lines), done + reader.line_num
