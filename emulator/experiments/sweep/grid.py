"""A sweep's axes, and the points of the grid that they span."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from apiserver.model.input.fields import Field, InputError
from apiserver.model.input.yaml_scalars import Numeral, Word
from apiserver.model.input.yaml_text import parse_documents
from apiserver.model.objects import Obj
from emulator.report.sweep.grid import label, point_folders
from emulator.scenario.overrides import ScenarioOverride
from emulator.spec.paths import split_path
from schedulers.given_code import short_name

_NOT_OF_A_RUN = ("apiVersion", "kind", "metadata", "sweep")


@dataclass(frozen=True)
class Axis:
    """One axis of the grid: a path with its values, or a name with cases that each set several paths."""

    name: str
    given: list[Field]
    cases: dict[str, dict[str, Field]] | None = None

    @property
    def values(self) -> list[Any]:
        return [each.plain() for each in self.given]


@dataclass(frozen=True)
class Point:
    """One point of the grid: a value on each axis, the overrides that set them, and the folder of its runs."""

    set: Obj  # the point's value on each axis
    overrides: list[str]
    folder: str

    def __str__(self) -> str:
        return " ".join(f"{name}={label(value)}" for name, value in self.set.items())

    def on(self, axes: Sequence[str]) -> list[Any]:
        """Return the point's value on each axis, or "" on an axis that its grid lacks."""
        return [self.set.get(name, "") for name in axes]


def assignment(path: str, value: Any) -> str:
    """Return PATH=VALUE as `--set` takes it."""
    text = f"{path}={_spelt(value)}"
    return ScenarioOverride(text) if isinstance(value, Field) and not value.source.startswith("--") else text


def read_value(text: str, source: str) -> Field:
    documents = parse_documents(text, source)
    return documents[0] if documents else Field(None, source)


def parse_vary(text: str) -> Axis:
    source = Field(None, f"--vary {text}")
    path, equals, values = text.partition("=")
    if not equals:
        source.fail("expected PATH=A,B,…")
    pieces = list(_split_at_commas(values))
    if not all(piece.strip() for piece in pieces):
        source.fail("a value is empty")
    return checked(Axis(path.strip(), [read_value(piece, source.source) for piece in pieces]), source)


def read_axis(name: str, given: Field) -> Axis:
    """Read an entry of a scenario's `sweep.vary`."""
    if not isinstance(given.value, dict):
        return checked(Axis(name, given.entries()), given)
    cases = {case: dict(sets.items()) for case, sets in given.items()}
    return checked(Axis(name, [Field(case, given.source) for case in cases], cases), given)


def checked(axis: Axis, source: Field) -> Axis:
    try:
        first = split_path(axis.name)[0]
    except ValueError as error:
        source.fail(str(error))
    if first == "seed":
        source.fail("the seed cannot be an axis. Use --seeds N, and --seed for the first of them")
    if first in _NOT_OF_A_RUN:
        source.fail(f"{first} has no effect on a run")
    labels = [label(value) for value in axis.values]
    if not labels:
        source.fail("needs at least one value")
    if len(set(labels)) < len(labels):
        source.fail(f"{next(each for each in labels if labels.count(each) > 1)} is given twice")
    return axis


def points_of(*grids: Sequence[Axis]) -> list[Point]:
    """Return every combination of the values of each grid's axes. The last axis varies fastest."""
    sets, overrides = [], []
    for axes, given in ((grid, values) for grid in grids for values in product(*(axis.given for axis in grid))):
        chosen = {axis.name: each for axis, each in zip(axes, given, strict=True)}
        sets.append({axis.name: _shown(chosen[axis.name].plain(), axis) for axis in axes})
        overrides.append([each for axis in axes for each in _overrides(axis, chosen)])
    return list(map(Point, sets, overrides, point_folders(sets)))


def _shown(value: Any, axis: Axis) -> Any:
    """Return the value as a point shows it. A class that was given in Python goes by its name."""
    return short_name(value, (str(each.value) for each in axis.given)) if isinstance(value, str) else value


def _overrides(axis: Axis, chosen: dict[str, Field]) -> Iterator[str]:
    if axis.cases is None:
        yield assignment(axis.name, chosen[axis.name])
        return
    for path, given in axis.cases[chosen[axis.name].text()].items():
        if isinstance(value := given.value, str) and value.startswith("$"):  # the value of another axis
            if value[1:] not in chosen:
                raise InputError(f"sweep.vary.{axis.name}: {value} names no axis. Known: {', '.join(chosen)}")
            given = chosen[value[1:]]
        yield assignment(path, given)


def _spelt(value: Any) -> str:
    """Return YAML that reads as the original did: `1.10` and `no` may be names, and not 1.1 and false."""
    if isinstance(value, Field):
        return _spelt(value.value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_spelt(str(key))}: {_spelt(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_spelt, value))}]"
    if isinstance(value, Numeral):
        return value.written
    return value if type(value) is Word else json.dumps(value, ensure_ascii=False)


def _split_at_commas(text: str) -> Iterator[str]:
    """Split the text at the commas that are outside brackets and quotes."""
    depth = start = 0
    for token in re.finditer(r""""(?:[^"\\]|\\.)*"|'[^']*'|[][{},]""", text):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if token[0] == "," and not depth:
            yield text[start : token.start()]
            start = token.end()
    yield text[start:]
