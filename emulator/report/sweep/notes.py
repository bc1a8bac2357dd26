"""The notes of many runs, with each kind of note said once."""

import re
from collections import defaultdict
from collections.abc import Iterable

_NUMBER = re.compile(r"\d[\d,.]*")


def gathered(notes: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Keep the first (run, note) pair of each kind. Notes that differ only in their numbers are of one kind."""
    kinds: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for run, note in notes:
        kinds[_NUMBER.sub("", note)].append((run, note))
    said = []
    for (run, note), *rest in kinds.values():
        others = len({name for name, _ in rest} - {run})
        likewise = f" {others:,} more {'run has' if others == 1 else 'runs have'} such a note." if others else ""
        said.append((run, note + likewise))
    return said
