"""How a figure is written, going by its path in the result."""

import re

from emulator.measure.headlines import Style, number, percent, seconds

_TIME = re.compile(r"\.(wait|toStart|toFinish)\.|[sS]econds$|^lag\.")
_SHARE = re.compile(r"^(utilization|usage|fairness\.dominantShares)\b|\.(rate|busyness|fruitless|packing)$")


def style_of(path: str) -> Style:
    return seconds if _TIME.search(path) else percent if _SHARE.search(path) else number


def with_interval(mean: float, half_width: float | None, style: Style, known_by: int | None = None) -> str:
    """`known_by` is how many runs have the figure, if not all do."""
    return style(mean) + (f" ± {style(half_width)}" if half_width else "") + (f" (of {known_by})" if known_by else "")


def without_unit(label: str) -> str:
    """For a place where each value carries its own."""
    return label.removesuffix(" (s)")
