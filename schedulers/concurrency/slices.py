"""The division of the nodes among the replicas."""

import re
from collections import defaultdict
from copy import copy
from itertools import count

from apiserver.model.core.node import POOL_LABEL, Node
from apiserver.model.values.randomness import stable_hash, stream
from schedulers.cell import Cell, Mask
from schedulers.settings import Replica

_ORDINAL = re.compile(r"[0-9]{1,9}$")


class Slices:
    """Who owns which node. Every replica works out the same answer, so none needs to ask."""

    def __init__(self, replicas: list[Replica], nodes: list[Node]) -> None:
        self._selectors = {replica.name: replica.scheduler.node_selector for replica in replicas}
        self._dealt: dict[str, str] = {}
        self._alike: dict[object, list[str]] = defaultdict(list)  # nodes that any of their claimants could have had
        self._shuffled: dict[int, Slices] = {}  # by seed, as the replicas in one process share this object
        # Like nodes are dealt in a row, so that every slice gets its share of each sort.
        turns: dict[tuple[str, ...], count[int]] = defaultdict(count)
        for node in sorted(nodes, key=_sort_of):
            if claimants := self._claimants(node):
                self._dealt[node.name] = claimants[next(turns[claimants]) % len(claimants)]
                self._alike[claimants, _sort_of(node)].append(node.name)

    def shuffled(self, seed: int) -> "Slices":
        """Slices of the same sizes, in which the seed decides who has which of the like nodes."""
        if seed not in self._shuffled:
            twin, random = copy(self), stream(seed, "slices")
            twin._dealt, twin._shuffled = {}, {}
            for names in self._alike.values():
                owners = [self._dealt[name] for name in names]
                random.shuffle(owners)
                twin._dealt.update(zip(names, owners, strict=True))
            self._shuffled[seed] = twin
        return self._shuffled[seed]

    def owner(self, node: Node) -> str | None:
        claimants = self._claimants(node)
        if (dealt := self._dealt.get(node.name)) in claimants or not claimants:
            return dealt if claimants else None
        ordinal = _ORDINAL.search(node.name)  # a node that came later
        return claimants[(int(ordinal[0]) if ordinal else stable_hash(node.name)) % len(claimants)]

    def nodes_of(self, replica: str, cell: Cell) -> Mask:
        return cell.per_node("slice", lambda node: self.owner(node) == replica)

    def position(self, replica: str) -> tuple[int, int]:
        """Its place among the replicas of all schedulers, and their number."""
        return list(self._selectors).index(replica), len(self._selectors)

    def _claimants(self, node: Node) -> tuple[str, ...]:
        selectors = self._selectors.items()
        chosen = tuple(name for name, labels in selectors if labels and labels.items() <= node.labels.items())
        return chosen or tuple(name for name, labels in selectors if not labels)


def _sort_of(node: Node) -> tuple[str, tuple[tuple[str, int], ...]]:
    return node.labels.get(POOL_LABEL, ""), tuple(sorted(node.allocatable.items()))
