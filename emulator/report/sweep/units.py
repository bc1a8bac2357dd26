"""How a sweep writes a figure: its style, its label and its interval."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

from emulator.measure.declarations import figures_of, stored_figures
from emulator.measure.headlines import rows_of
from emulator.measure.meter import Meters
from emulator.measure.statistics.estimates import Estimate
from emulator.measure.styles import UNKNOWN, Style, number, seconds
from emulator.spec.paths import path_to, split_path

_ROUNDING = 1e-9  # of a mean; a narrower interval comes only of subtracting floats


def style_of(path: str, results: Iterable[Mapping[str, Any]], meters: Meters) -> Style:
    """Return the style of the most specific declaration that covers the path. An undeclared figure goes by its name."""
    steps = split_path(path)
    for result in results:
        if covering := [figure for figure in figures_of(result, meters) if figure.covers(steps)]:
            return max(covering, key=lambda figure: len(figure.steps)).style
    return seconds if path.lower().endswith("seconds") else number


def outside_headlines(results: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Return the label of each main-table row that comes from a meter outside schedlab, by the figure's path."""
    return {
        reduce(path_to, row.steps, ""): row.label
        for result in results
        for row in rows_of(result, stored_figures(result))
    }


def with_interval(found: Estimate | None, style: Style, signed: bool = False) -> str:
    """Write a mean with its interval. A suffix such as `(of 3)` says that only three of the runs have the figure."""
    if found is None:
        return UNKNOWN
    sign = "-" if found.mean < 0 else "+" if signed and found.mean else ""
    spread = f" ± {style(found.half_width)}" if (found.half_width or 0) > _ROUNDING * abs(found.mean) else ""
    runs = f" (of {found.known})" if found.known < found.runs else ""
    return f"{found.bound}{sign}{style(abs(found.mean))}{spread}{runs}"


def without_unit(label: str) -> str:
    """Remove the unit from a label, for places where each value is written with its unit."""
    return label.removesuffix(" (s)")
