"""How a figure is written, going by its path in the result."""

import re

from emulator.measure.headlines import UNKNOWN, Style, number, percent, seconds
from emulator.measure.statistics.estimates import Estimate

_TIME = re.compile(r"\.(wait|toStart|toFinish)\.(?!censored)|[sS]econds$|^lag\.")
_SHARE = re.compile(r"^(utilization|usage|bottleneck|fairness\.dominantShares)\b|\.(rate|busyness|fruitless|packing)$")


def style_of(path: str) -> Style:
    return seconds if _TIME.search(path) else percent if _SHARE.search(path) else number


def with_interval(found: Estimate | None, style: Style, signed: bool = False) -> str:
    """`(of 3)` says that only so many of the runs have the figure."""
    if found is None:
        return UNKNOWN
    sign = "-" if found.mean < 0 else "+" if signed and found.mean else ""
    spread = f" ± {style(found.half_width)}" if found.half_width else ""
    runs = f" (of {found.known})" if found.known < found.runs else ""
    return f"{found.bound}{sign}{style(abs(found.mean))}{spread}{runs}"


def without_unit(label: str) -> str:
    """For a place where each value carries its own."""
    return label.removesuffix(" (s)")
