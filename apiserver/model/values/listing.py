"""Names a few of many things in a message."""

from collections.abc import Collection
from itertools import islice


def first_few(names: Collection[str], most: int = 3) -> str:
    """Return a text such as `a, b, c and 2 more`."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(islice(names, most)) + more
