"""The numbers in a result, each by its path."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from apiserver.model.input.fields import Field, suggestion
from apiserver.model.objects import Obj
from emulator.measure.statistics.estimates import Reading
from emulator.spec.paths import path_to, split_path

_NOT_FIGURES = ("format", "seed", "expect")


def figures_of(result: Mapping[str, Any]) -> dict[str, float | None]:
    return {path: reading.value for path, reading in readings_of(result).items()}


def readings_of(result: Mapping[str, Any]) -> dict[str, Reading]:
    """Return the result's figures by path. Those of single replicas are left out, as a grid may vary their number."""
    return dict(_flattened({key: value for key, value in result.items() if key not in _NOT_FIGURES}, ""))


def check_figure(named: Field) -> str:
    """Check a figure's path, and return it spelled as `figures_of` spells it."""
    path = ""
    for step in named.read(lambda text: split_path(str(text))):
        path = path_to(path, step)
    return path


def unknown_figures(wanted: Iterable[str], results: Iterable[Mapping[str, Any]]) -> list[str]:
    """Return a warning for each wanted figure that no result has."""
    known = dict.fromkeys(path for result in results for path in figures_of(result))
    return [
        f"no run has the figure {path}. {suggestion(path, known)}" for path in wanted if known and path not in known
    ]


def _flattened(figures: Obj, parent: str) -> Iterator[tuple[str, Reading]]:
    for key, value in figures.items():
        if isinstance(value, dict):
            yield from _flattened(value, path_to(parent, key))
        elif value is None or type(value) in (int, float):
            yield path_to(parent, key), Reading.of(figures, key)
