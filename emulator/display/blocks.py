"""Renders sentences and tables as HTML for a notebook, or as plain text. Users' text stays text in both."""

import io
from collections.abc import Iterable
from html import escape

from rich.console import Console
from rich.table import Table

Block = str | Table

_TEXT_WIDTH = 160
# These classes keep Jupyter from typesetting what stands between two dollar signs.
_NO_MATH = "tex2jax_ignore mathjax_ignore"


def as_html(blocks: Iterable[Block]) -> str:
    parts = (_paragraph(block) if isinstance(block, str) else _table(block) for block in blocks)
    return f'<div class="{_NO_MATH}">{"".join(parts)}</div>'


def as_text(blocks: Iterable[Block]) -> str:
    text = io.StringIO()
    console = Console(
        file=text, markup=False, emoji=False, highlight=False, width=_TEXT_WIDTH, color_system=None, force_jupyter=False
    )
    for block in blocks:
        console.print(block, soft_wrap=isinstance(block, str))
    return "\n".join(printable(line.rstrip()) for line in text.getvalue().split("\n")).strip("\n")


def printable(text: str) -> str:
    """Escape line breaks and control codes, so that users' text cannot act on the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _paragraph(text: object) -> str:
    return f'<p style="white-space: pre-wrap">{escape(str(text))}</p>' if text else ""


def _table(table: Table) -> str:
    def row(tag: str, cells: Iterable[object]) -> str:
        aligned = zip(table.columns, cells, strict=True)
        inner = (f'<{tag} style="text-align: {at.justify}">{escape(str(cell))}</{tag}>' for at, cell in aligned)
        return f"<tr>{''.join(inner)}</tr>"

    head = row("th", (str(column.header).replace("\n", "") for column in table.columns))
    body = "".join(row("td", cells) for cells in zip(*(column.cells for column in table.columns), strict=True))
    whole = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return f'{_paragraph(table.title)}<div style="overflow-x: auto">{whole}</div>{_paragraph(table.caption)}'
