"""Makes a table of figures fit a narrow terminal without breaking a word or a number."""

import re
from dataclasses import replace
from itertools import takewhile

from rich.cells import cell_len
from rich.table import Column, Table

_GAP, _EDGES = 2, 2
_CAUSE = re.compile(r"[a-z ]+ \(\d+%\)")  # such as "the scheduler (97%)"


def fitted(table: Table, width: int) -> list[Table]:
    """Return the table, or several tables, that fit in `width` columns.

    Headings break at their hyphens, and causes between their words. If neither that nor a narrower gap is enough, the
    figures go into several tables, each led by the left-aligned columns that name the rows. A table of text is left to
    wrap.
    """
    names = list(takewhile(lambda column: column.justify == "left", table.columns))
    figures = [_narrowed(each) for each in table.columns[len(names) :]]
    if _width(table.columns) + _EDGES <= width or not figures or any(each.justify == "left" for each in figures):
        return [table]
    gap = 1 if _width([*names, *figures], 1) <= width < _width([*names, *figures]) else _GAP
    groups: list[list[Column]] = [[]]
    for column in figures:
        if groups[-1] and _width([*names, *groups[-1], column], gap) > width:
            groups.append([])
        groups[-1].append(column)
    parts = [_like(table, [*names, *group], gap) for group in groups]
    parts[0].title, parts[-1].caption = table.title, table.caption
    return parts


def _narrowed(column: Column) -> Column:
    cells = [str(cell).replace(" ", "\n") if _CAUSE.fullmatch(str(cell)) else cell for cell in column.cells]
    return replace(column, header=str(column.header).replace("-", "-\n"), _cells=cells)


def _width(columns: list[Column], gap: int = _GAP) -> int:
    widths = [
        max(cell_len(line) for cell in (column.header, *column.cells) for line in str(cell).split("\n"))
        for column in columns
    ]
    return sum(widths) + gap * (len(widths) - 1)


def _like(table: Table, columns: list[Column], gap: int) -> Table:
    """Return a table in the style of `table`, with only these columns."""
    part = Table(box=table.box, show_edge=False, pad_edge=False, collapse_padding=True, caption_justify="left")
    part.padding = (0, gap - 1)
    for column in columns:
        part.add_column(column.header, justify=column.justify, overflow="fold")
    for row in zip(*(column.cells for column in columns), strict=True):
        part.add_row(*row)
    return part
