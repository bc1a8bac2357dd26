"""What a meter declares about its part of the result: figures and tables."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from emulator.measure.statistics.estimates import AT_LEAST, Reading
from emulator.measure.styles import STYLES, Style, number, seconds

ANY_NAME = "*"
LAST = 1000  # the position of a meter, row or table that states none


class Headline(NamedTuple):
    """A figure's value in one result, with the way to write it."""

    value: float | None
    style: Style
    is_lower_bound: bool = False

    @classmethod
    def of(cls, group: Mapping[str, Any], name: str, style: Style = seconds) -> "Headline":
        """Read one figure of a group, such as `p99` of a workload's `toStart`."""
        reading = Reading.of(group, name)
        return cls(reading.value, style, reading.is_lower_bound)

    def __str__(self) -> str:
        return AT_LEAST * self.is_lower_bound + self.style(self.value)


class Figure(Struct, frozen=True):
    """A figure of the result, or a group of figures that share a style."""

    path: str  # keys joined by dots; `*` stands for any name
    label: str = ""  # makes the figure a row of the main table; `{}` is replaced by the name that `*` stands for
    style: Style = number
    position: int = LAST  # orders the rows
    when: Callable[[Mapping[str, Any]], object] | None = None  # the row is left out of a result that fails this test
    hides_zero: bool = False  # the row is left out if the figure is 0
    is_mean_over_time: bool = False  # the figure keeps the value that it had when the cooldown began

    def __post_init__(self) -> None:
        if self.style not in STYLES.values():
            raise ValueError(f"the style of the figure {self.path} must be one of: {', '.join(STYLES)}")

    @property
    def steps(self) -> list[str]:
        return self.path.split(".")

    def covers(self, steps: Sequence[str]) -> bool:
        """Return whether the path `steps` is this figure or lies under it."""
        own = self.steps
        return len(own) <= len(steps) and all(a in (ANY_NAME, b) for a, b in zip(own, steps, strict=False))

    def find(self, result: Mapping[str, Any]) -> Iterator[tuple[list[str], Any]]:
        """Yield each path of the result that matches, with the dict that holds the path's last key."""
        return _matches(result, self.steps, [])


class FigureTable(Struct, frozen=True):
    """A table of one result, for the terminal and the report. A table without rows is left out."""

    title: str  # of the report's section; a table without a title is only for the terminal
    header: Sequence[str]
    rows: Callable[[Mapping[str, Any]], Iterable[Sequence[str]]]
    caption: str = ""
    position: int = LAST  # orders the tables
    most_rows: int | None = None  # the terminal shows only the last rows of a longer table


def time_summary(path: str) -> tuple[Figure, Figure]:
    """Declare a group of figures that `summarize` has made from times."""
    return Figure(path, style=seconds), Figure(f"{path}.censored")


def _matches(group: Any, steps: list[str], taken: list[str]) -> Iterator[tuple[list[str], Any]]:
    if not isinstance(group, Mapping):
        return
    step, *rest = steps
    for key in list(group) if step == ANY_NAME else [step] * (step in group):
        if rest:
            yield from _matches(group[key], rest, [*taken, key])
        else:
            yield [*taken, key], group
