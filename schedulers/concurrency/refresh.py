"""A view that is refreshed on an interval, whole or in staggered parts, and not by each event."""

import math

from apiserver.client.clocks.clock import Clock
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.values.randomness import stable_hash
from schedulers.cell import Mask
from schedulers.feed import CellFeed
from schedulers.settings import Remedies


class Refresh:
    """Refreshes the parts of the nodes in turn, each once an interval. `offset` staggers the replicas."""

    def __init__(self, clock: Clock, feed: CellFeed, remedies: Remedies, offset: int, seed: int) -> None:
        self._clock, self._feed, self._offset, self._seed = clock, feed, offset, seed
        self._parts, self._step = remedies.refresh_parts, remedies.refresh_interval / remedies.refresh_parts
        self._kept: dict[int, dict[str, Pod | None]] = {}  # by part and UID: the latest change held back
        self._seen: dict[int, int] = {}  # by part: the version before the first change held back

    def part_of(self, node: str) -> int:
        return stable_hash(f"{self._seed}/part/{node}") % self._parts

    def seen(self) -> dict[int, int]:
        """Return the parts that are behind the watch, each with the last version that it shows."""
        return dict(self._seen)

    def freshest(self) -> Mask | None:
        """Return the nodes of the part that was refreshed last, or None if there is only one part."""
        if self._parts == 1:
            return None
        mask: Mask = self._feed.cell.per_node("part", self._part_of_node, int) == self._part_at(self._ticks())
        return mask

    def holds_back(self, pod: Pod, gone: bool) -> bool:
        """Return whether the change is kept for its part's next refresh. A replica's own placements never are."""
        if not pod.node:
            return False
        part = self.part_of(pod.node)
        if pod.uid in self._feed.cell.assumed:
            self._kept.get(part, {}).pop(pod.uid, None)
            return False
        if part not in self._kept:
            self._kept[part], self._seen[part] = {}, int(pod.raw["metadata"]["resourceVersion"]) - 1
            following = self._ticks() + 1
            tick = following + (part - self._part_at(following)) % self._parts
            self._clock.call_at(tick * self._step, self._show, part)
        self._kept[part][pod.uid] = None if gone else pod
        return True

    def _part_of_node(self, node: Node) -> int:
        return self.part_of(node.name)

    def _ticks(self) -> int:
        return math.floor(self._clock.now() / self._step + 1e-6)

    def _part_at(self, tick: int) -> int:
        return (tick + self._offset) % self._parts

    def _show(self, part: int) -> None:
        del self._seen[part]
        for uid, pod in self._kept.pop(part).items():
            self._feed.show(uid, pod)
