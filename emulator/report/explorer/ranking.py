"""Chooses the rows of a table that are most worth keeping, in one pass and in bounded memory."""

from collections.abc import Hashable
from heapq import heappush, heapreplace
from itertools import chain, islice, zip_longest
from zlib import crc32

_MOST_KINDS, _MOST_OF_A_KIND = 500, 20

Cells = tuple[str, ...]
_Entry = tuple[float, int, Cells]  # a score, and the row's number negated so that the earlier of two equals wins


class _Highest:
    """The entries with the highest scores. A score must be above `floor` to get in."""

    __slots__ = ("_heap", "_size", "floor")

    def __init__(self, size: int) -> None:
        self._heap: list[_Entry] = []
        self._size, self.floor = size, float("-inf")

    def add(self, entry: _Entry) -> None:
        if len(self._heap) < self._size:
            heappush(self._heap, entry)
        else:
            heapreplace(self._heap, max(entry, self._heap[0]))
            self.floor = self._heap[0][0]

    def in_order(self) -> list[_Entry]:
        return sorted(self._heap, reverse=True)


class Ranking:
    """Keeps up to `most` rows: the slowest, those that were asked for, a sample, and the slowest of each kind.

    The four take turns in `best`, so its first rows are such a mixture too.
    """

    def __init__(self, most: int) -> None:
        self.count, self._most = 0, most
        self._slowest, self._wanted, self._sample = _Highest(most // 4 + 1), _Highest(most // 4 + 1), _Highest(most)
        self._kinds: dict[Hashable, _Highest] = {}

    def add(self, row: Cells, name: str, waited: float, kind: Hashable, is_wanted: bool = False) -> None:
        """The sample goes by a hash of `name`, so the same table always gives the same rows."""
        self.count += 1
        if waited > self._slowest.floor:
            self._slowest.add((waited, -self.count, row))
        if (drawn := crc32(name.encode())) > self._sample.floor:
            self._sample.add((drawn, -self.count, row))
        if (alike := self._kinds.get(kind)) is None and len(self._kinds) < _MOST_KINDS:
            alike = self._kinds[kind] = _Highest(_MOST_OF_A_KIND)
        if alike and waited > alike.floor:
            alike.add((waited, -self.count, row))
        if is_wanted:
            self._wanted.add((waited, -self.count, row))

    def best(self) -> list[Cells]:
        lanes = [each.in_order() for each in (self._slowest, self._wanted, self._sample)]
        kinds = _in_turn([each.in_order() for each in self._kinds.values()])
        rows = {number: row for _, number, row in _in_turn([*lanes, kinds])}
        return list(islice(rows.values(), self._most))


def _in_turn(lanes: list[list[_Entry]]) -> list[_Entry]:
    return list(filter(None, chain.from_iterable(zip_longest(*lanes))))
