"""Reads a saved table back, many rows at a time. A report goes through each table, so the cost of a row counts."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import IO, NamedTuple

_BLOCK = 2**15  # characters
_LONGEST_CELL = 2**24  # characters; a message may be longer than the csv module's default

Cells = list[str]


class DamagedTableError(ValueError):
    """A line of the table is not as it was saved."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line, self.cause = line, cause


class Block(NamedTuple):
    """Some rows that are not empty, and the number of each one's last line."""

    rows: list[Cells]
    lines: Sequence[int]


def read_table(file: IO[str]) -> tuple[Cells, Iterator[Block]]:
    """Return the header, and the blocks of the rows. Both raise DamagedTableError."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader = csv.reader(file)
    try:
        header = next(reader, [])
    except (csv.Error, UnicodeDecodeError) as error:
        raise DamagedTableError(1, str(error)) from None
    return header, _blocks(file, len(header), reader.line_num)


def picker(header: Cells, columns: Sequence[str]) -> Callable[[Cells], tuple[str, ...]]:
    """Return the function that gives a row's cells in two or more columns. A column that is missing is empty."""
    if all(name in header for name in columns):
        return itemgetter(*map(header.index, columns))
    places = [header.index(name) if name in header else None for name in columns]
    return lambda cells: tuple("" if place is None else cells[place] for place in places)


def _blocks(file: IO[str], width: int, done: int) -> Iterator[Block]:
    try:
        while text := _whole_rows(file):
            rows, lines = _split(text, done)
            done = lines[-1]
            if set(map(len, rows)) != {width} or not all(map(any, rows)):
                rows, lines = _without_empty(Block(rows, lines), width)
            yield Block(rows, lines)
    except (csv.Error, UnicodeDecodeError) as error:
        raise DamagedTableError(done + 1, str(error)) from None


def _whole_rows(file: IO[str]) -> str:
    parts = [file.read(_BLOCK) + file.readline()]
    quotes = parts[0].count('"')
    while quotes % 2 and (line := file.readline()):  # a quoted cell goes on over further lines
        parts.append(line)
        quotes += line.count('"')
    return "".join(parts)


def _split(text: str, done: int) -> Block:
    if '"' in text or "\r" in text:
        reader = csv.reader(io.StringIO(text, newline=""))
        numbered = [(cells, done + reader.line_num) for cells in reader]
        return Block([cells for cells, _ in numbered], [line for _, line in numbered])
    rows = [line.split(",") for line in text.removesuffix("\n").split("\n")]  # twice as quick as the csv module
    return Block(rows, range(done + 1, done + 1 + len(rows)))


def _without_empty(block: Block, width: int) -> Block:
    kept = [(cells, line) for cells, line in zip(*block, strict=True) if any(cells)]
    for cells, line in kept:
        if len(cells) != width:
            raise DamagedTableError(line, f"{len(cells)} cells in {width} columns")
    return Block([cells for cells, _ in kept], [line for _, line in kept])
