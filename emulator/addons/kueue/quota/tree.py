"""The tree of cohorts and ClusterQueues: what each holds, lends, borrows and uses."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from apiserver.model.values.quantity import parse_amount, parse_quantity
from emulator.addons.kueue.api.specs import QuotaSpec
from emulator.addons.kueue.api.status import FlavorResource, Usage


class Quota(NamedTuple):
    """The quota for one resource of one flavor."""

    nominal: int
    borrowing_limit: int | None
    lending_limit: int | None


class Share(NamedTuple):
    """A dominant resource share, in thousandths. A borrower of weight 0 is above all that have a weight."""

    is_unbounded: bool
    value: float  # divided by the weight, unless that is 0


class QuotaNode:
    """A cohort or a ClusterQueue. Its parent holds, and is charged, only what lies beyond its local quota."""

    def __init__(self, name: str, spec: QuotaSpec) -> None:
        self.name = name
        self.parent: QuotaNode | None = None
        self.children: list[QuotaNode] = []
        self.weight = float(parse_quantity(spec.fair_sharing.weight)) if spec.fair_sharing else 1.0
        self.quotas = {
            (flavor.name, each.name): Quota(
                parse_amount(each.name, each.nominal_quota),
                None if each.borrowing_limit is None else parse_amount(each.name, each.borrowing_limit),
                None if each.lending_limit is None else parse_amount(each.name, each.lending_limit),
            )
            for group in spec.resource_groups
            for flavor in group.flavors
            for each in flavor.resources
        }
        self.held: Usage = {}  # its own quota, and what its children lend
        self.usage: Usage = {}
        self.height = 0
        self.root = self
        self._local: Usage = {}  # the quota that a lending limit keeps from the parent
        self._borrowing_limits = {key: q.borrowing_limit for key, q in self.quotas.items() if q[1] is not None}
        self._lendable: dict[str, int] | None = None

    def add_up(self) -> None:
        """Work out the subtree's quotas. Call this on the root, once the tree is linked."""
        self.held = {key: quota.nominal for key, quota in self.quotas.items()}
        for child in self.children:
            child.root = self.root
            child.add_up()
            self.height = max(self.height, child.height + 1)
            for key, amount in child.held.items():
                self.held[key] = self.held.get(key, 0) + amount - child._local.get(key, 0)
        for key, quota in self.quotas.items():
            if quota.lending_limit is not None:
                self._local[key] = max(0, self.held[key] - quota.lending_limit)

    def path_to_root(self) -> Iterator["QuotaNode"]:
        """Yield this node, and then each of its ancestors."""
        node: QuotaNode | None = self
        while node:
            yield node
            node = node.parent

    def charge(self, usage: Usage, times: int = 1) -> None:
        for key, amount in usage.items():
            self._charge(key, amount * times)

    def available(self, key: FlavorResource) -> int:
        """Return the amount that is free to use, which is negative while the tree is over its quota."""
        held, used = self.held.get(key, 0), self.usage.get(key, 0)
        if self.parent is None:
            return held - used
        local, shared = self._local.get(key, 0), self.parent.available(key)
        if (limit := self._borrowing_limits.get(key)) is not None:
            shared = min(shared, held - max(local, used) + limit)
        return max(0, local - used) + shared

    def capacity(self, key: FlavorResource) -> int:
        """Return the amount that would be available if nothing were in use."""
        if self.parent is None:
            return self.held.get(key, 0)
        most, limit = self._local.get(key, 0) + self.parent.capacity(key), self._borrowing_limits.get(key)
        return most if limit is None else min(most, self.held[key] + limit)

    def borrows(self, key: FlavorResource, more: int = 0) -> bool:
        return self.usage.get(key, 0) + more > self.held.get(key, 0)

    def beyond_local(self, key: FlavorResource, amount: int) -> int:
        """Return the part of a further amount that the parent would be charged."""
        return max(0, amount - max(0, self._local.get(key, 0) - self.usage.get(key, 0)))

    def lender_of(self, key: FlavorResource, amount: int) -> "QuotaNode":
        """Return the nearest node, from this one upwards, that has the amount without borrowing, or else the root."""
        node = self
        while node.parent and node.borrows(key, amount):
            node, amount = node.parent, node.beyond_local(key, amount)
        return node

    def share(self) -> Share:
        """Return the largest part that the node borrows of any resource, of what its parent could lend."""
        if self.parent is None:
            return Share(False, 0.0)
        borrowed: dict[str, int] = defaultdict(int)
        for key, held in self.held.items():
            borrowed[key[1]] += max(0, self.usage.get(key, 0) - held)
        lendable = self.parent.lendable()
        most = max(
            (1000 * amount / lendable[name] for name, amount in borrowed.items() if lendable.get(name)), default=0
        )
        return Share(False, most / self.weight) if self.weight else Share(most > 0, most)

    def lendable(self) -> dict[str, int]:
        """Return the capacity by resource, summed over all flavors."""
        if self._lendable is None:
            self._lendable = defaultdict(int)
            for key in self.root.held:
                self._lendable[key[1]] += self.capacity(key)
        return self._lendable

    def _charge(self, key: FlavorResource, amount: int) -> None:
        before = self.usage.get(key, 0)
        self.usage[key] = before + amount
        if self.parent:
            local = self._local.get(key, 0)
            self.parent._charge(key, max(local, before + amount) - max(local, before))
