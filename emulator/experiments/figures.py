"""The numbers in a result, each by its path, and their means over seeds."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from apiserver.model.fields import Field, suggestion
from apiserver.model.objects import Obj
from emulator.measure.intervals import interval
from emulator.scenario.overrides import split_path

_NOT_FIGURES = ("format", "seed", "expect")


class Estimate(NamedTuple):
    mean: float
    half_width: float | None  # of the 95% interval
    known: int  # the runs that have the figure
    runs: int


def estimate(values: Iterable[float | None]) -> Estimate | None:
    """None if no run knows the figure."""
    sample = list(values)
    known = [value for value in sample if value is not None]
    return Estimate(*interval(known), len(known), len(sample)) if known else None


def figures_of(result: Mapping[str, Any]) -> dict[str, float | None]:
    """Replicas are left out: a grid may vary their number."""
    return dict(_flattened({key: value for key, value in result.items() if key not in _NOT_FIGURES}, ""))


def check_figure(named: Field) -> str:
    """The path, spelled as `figures_of` spells it."""
    path = ""
    for step in named.read(lambda text: split_path(str(text))):
        path = path_to(path, step)
    return path


def unknown_figures(wanted: Iterable[str], results: Iterable[Mapping[str, Any]]) -> list[str]:
    known = dict.fromkeys(path for result in results for path in figures_of(result))
    return [
        f"no run has the figure {path}. {suggestion(path, known)}" for path in wanted if known and path not in known
    ]


def path_to(parent: str, key: str) -> str:
    return f"{parent}[{key}]" if "." in key else f"{parent}.{key}" if parent else key


def _flattened(figures: Obj, parent: str) -> Iterator[tuple[str, float | None]]:
    for key, value in figures.items():
        if isinstance(value, dict):
            yield from _flattened(value, path_to(parent, key))
        elif value is None or type(value) in (int, float):
            yield path_to(parent, key), value
