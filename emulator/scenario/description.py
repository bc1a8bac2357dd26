"""A scenario's description: its key `description`, or else the comment with which its file opens."""

import re
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from apiserver.model.input.fields import Field
from apiserver.model.input.text_files import read_text

_FOR_TOOLS = re.compile(r"!|-\*-|(?:yaml-language-server|yamllint|vim|SPDX-[\w-]+)\b|Copyright\b")


def with_description(document: Field, path: Path) -> Field:
    """Give a file's document the opening comment as its description, so that the saved scenario keeps it."""
    may_lack_one = isinstance(document.value, dict) and "description" not in document.value and path.is_file()
    if may_lack_one and (comment := _opening_comment(path)):  # a pipe cannot be read a second time
        return replace(document, value=document.value | {"description": Field.of(comment, document.source)})
    return document


def _opening_comment(path: Path) -> str:
    """Return the first paragraph of comment, without the lines that are meant for tools or only name the file."""
    lines = read_text(path).lstrip().removeprefix("---\n").split("\n", 100)[:100]
    comment = (line.lstrip("#").strip() for line in takewhile(lambda line: line.startswith("#"), lines))
    prose = "\n".join(line for line in comment if line != path.name and not _FOR_TOOLS.match(line))
    return " ".join(prose.strip().partition("\n\n")[0].split())
