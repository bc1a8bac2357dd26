"""A panel is a part of the dashboard that shows the cluster as it is now."""

from collections.abc import Sequence

from msgspec import Struct

MOST_ROWS = 50
MOST_FOLDED_ROWS = 200


class Row(Struct, frozen=True):
    """A row of a listing. Across refreshes it is known by `key`, or else by its first cell."""

    cells: Sequence[str]
    tone: str = ""  # "bad", "warn" or none
    key: str = ""


class Listing(Struct, frozen=True):
    """A table that the reader can fold. It is left out if it has no rows."""

    title: str
    header: Sequence[str]
    rows: Sequence[Row]
    total: int  # with the rows that are left out
    folded: bool = False


class Panel(Struct, frozen=True):
    """A panel, and its entry in the bar that stays in view."""

    name: str
    title: str
    brief: str  # for the bar
    tone: str
    summary: str
    listings: Sequence[Listing] = ()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def span(seconds: float) -> str:
    """Return a length of time as `45 s`, `3 min 5 s` or `2 h 10 min`."""
    minutes, rest = divmod(int(max(seconds, 0)), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
