"""Koordinator's tree of quotas, and the runtime quota: what each quota may use, given what all of them request."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from apiserver.model.apis.koordinator.quota import DEFAULT, NAME, PREEMPTIBLE, ROOT, SYSTEM, Quota
from apiserver.model.objects import Labels
from apiserver.model.values.quantity import GPU, Resources, add_resources


class Member(NamedTuple):
    """What decides how a pod counts towards the quotas."""

    namespace: str
    quota: str  # as the pod's label has it
    is_preemptible: bool


def member_of(namespace: str, labels: Labels) -> Member:
    return Member(namespace, labels.get(NAME, ""), labels.get(PREEMPTIBLE) != "false")


class Claim(NamedTuple):
    """One quota's side in the division of one resource."""

    min: int
    request: int
    weight: int
    lends: bool = True


def divide(total: int, claims: Sequence[Claim]) -> list[int]:
    """Return each claim's runtime quota: its minimum if it wants that, and its weight's share of what is left."""
    shares = [each.request if each.lends and each.request <= each.min else each.min for each in claims]
    wanting = [index for index, each in enumerate(claims) if each.request > each.min]
    left = total - sum(shares)
    while left > 0 and (weights := sum(claims[index].weight for index in wanting)):
        offered, left = left, 0
        for index in wanting:
            share = shares[index] + int(float(claims[index].weight) * offered / weights + 0.5)
            shares[index] = min(share, claims[index].request)
            left += share - shares[index]
        wanting = [index for index in wanting if shares[index] < claims[index].request]
    return shares


class QuotaTree:
    """The quotas by name. The default quota and the system quota stand beside the tree, and are served first."""

    def __init__(self, quotas: Iterable[Quota]) -> None:
        self.quotas = {each.name: each for each in quotas if each.name != ROOT}
        self._children: dict[str, list[Quota]] = defaultdict(list)
        self._by_namespace = {space: each.name for each in self.quotas.values() for space in each.namespaces}
        for each in self.quotas.values():
            if each.raw and each.raw["metadata"]["namespace"] == each.name:
                self._by_namespace[each.name] = each.name
            if each.name not in (DEFAULT, SYSTEM):
                self._children[each.parent].append(each)

    def quota_of(self, member: Member) -> Quota:
        return self.quotas.get(member.quota or self._by_namespace.get(member.namespace, "")) or self.quotas[DEFAULT]

    def path(self, quota: Quota) -> list[Quota]:
        """Return the quota and its ancestors. A missing parent or a circle ends the path."""
        found = {quota.name: quota}
        while (parent := self.quotas.get(quota.parent)) and parent.name not in found:
            quota = found[parent.name] = parent
        return list(found.values())

    def own(self, amounts: Mapping[Member, Resources]) -> dict[str, Resources]:
        """Sum the amounts by the pods' own quota, of the resources that the quota limits."""
        totals: dict[str, Resources] = defaultdict(dict)
        for member, amount in amounts.items():
            quota = self.quota_of(member)
            add_resources(totals[quota.name], masked(amount, quota))
        return totals

    def with_descendants(self, own: Mapping[str, Resources]) -> dict[str, Resources]:
        totals: dict[str, Resources] = defaultdict(dict)
        for name, amount in own.items():
            for each in self.path(self.quotas[name]):
                add_resources(totals[each.name], amount)
        return totals

    def requests(self, own: Mapping[str, Resources]) -> dict[str, Resources]:
        """Return each quota's request. A child adds at most its max, and at least its min if it does not lend."""
        found: dict[str, Resources] = defaultdict(dict, {name: dict(each) for name, each in own.items()})
        for quota in reversed(self._from_the_top()):
            request = found[quota.name]
            if not quota.lends:
                request |= {name: max(least, request.get(name, 0)) for name, least in quota.min.items()}
            add_resources(found[quota.parent], _limited(request, quota))
        return found

    def runtimes(self, total: Resources, requests: Mapping[str, Resources], scales_min: bool) -> dict[str, Resources]:
        """Divide `total` among the top quotas, and each parent's share among its children."""
        found = {name: dict.fromkeys(each.max, 0) for name, each in self.quotas.items()}
        found |= {ROOT: total, DEFAULT: self.quotas[DEFAULT].max, SYSTEM: self.quotas[SYSTEM].max}
        for parent in (ROOT, *(each.name for each in self._from_the_top())):
            children = self._children.get(parent, ())
            wanted = [_limited(requests.get(each.name, {}), each) for each in children]
            for name in {name for each in children for name in each.max}:
                unit = 1000 if name == GPU else 1  # upstream divides whole GPUs
                room, mins = found[parent].get(name, 0) // unit, [each.min.get(name, 0) // unit for each in children]
                if scales_min and (promised := sum(mins)) > max(room, 0):
                    mins = [int(float(max(room, 0)) * each / promised) for each in mins]
                claims = [
                    Claim(least, -(-request.get(name, 0) // unit), each.weight.get(name, 0), each.lends)
                    for each, least, request in zip(children, mins, wanted, strict=True)
                ]
                for each, share in zip(children, divide(room, claims), strict=True):
                    if name in each.max:
                        found[each.name][name] = share * unit
        return found

    def _from_the_top(self) -> list[Quota]:
        ordered = list(self._children[ROOT])
        for each in ordered:
            ordered += self._children.get(each.name, ())
        return ordered


def masked(amount: Resources, quota: Quota) -> Resources:
    return {name: each for name, each in amount.items() if name in quota.max and name != "pods"}


def exceeded(used: Resources, limit: Resources) -> list[str]:
    return sorted(name for name, amount in used.items() if name in limit and amount > limit[name])


def _limited(request: Resources, quota: Quota) -> Resources:
    return {name: min(amount, quota.max.get(name, amount)) for name, amount in request.items()}
