"""Requirements on a node's labels, as sets of values that can be intersected."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

from apiserver.model.core.node import ZONE_LABEL
from apiserver.model.objects import Labels, Obj
from apiserver.model.values.selectors import Selector

NODE_POOL_LABEL, CAPACITY_TYPE = "karpenter.sh/nodepool", "karpenter.sh/capacity-type"
INSTANCE_TYPE, ARCH, OS = "node.kubernetes.io/instance-type", "kubernetes.io/arch", "kubernetes.io/os"
REGISTERED, INITIALIZED = "karpenter.sh/registered", "karpenter.sh/initialized"
SPOT, ON_DEMAND = "spot", "on-demand"
BOUNDS = ("Gt", "Lt", "Gte", "Lte")
OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", *BOUNDS)

_REGION = "topology.kubernetes.io/region"
_WELL_KNOWN = {
    *(NODE_POOL_LABEL, CAPACITY_TYPE, INSTANCE_TYPE, ARCH, OS, ZONE_LABEL, _REGION),
    "node.kubernetes.io/windows-build",
}
OLD_NAMES = {
    "failure-domain.beta.kubernetes.io/zone": ZONE_LABEL,
    "failure-domain.beta.kubernetes.io/region": _REGION,
    "beta.kubernetes.io/arch": ARCH,
    "beta.kubernetes.io/os": OS,
    "beta.kubernetes.io/instance-type": INSTANCE_TYPE,
}
_INTEGER = re.compile(r"[+-]?[0-9]+")


class Values(NamedTuple):
    """The values that a label may have: those listed or, for a complement, all others within the bounds."""

    listed: frozenset[str] = frozenset()
    is_complement: bool = False
    least: float = -math.inf
    most: float = math.inf

    def has(self, value: str) -> bool:
        if not self.is_complement:
            return value in self.listed
        if value in self.listed:
            return False
        return not self.is_bounded or (bool(_INTEGER.fullmatch(value)) and self.least <= int(value) <= self.most)

    def __and__(self, other: "Values") -> "Values":
        if not self.is_complement:
            return Values(frozenset(filter(other.has, self.listed)))
        if not other.is_complement:
            return other & self
        least, most = max(self.least, other.least), min(self.most, other.most)
        return Values(self.listed | other.listed, True, least, most) if least <= most else Values()

    @property
    def is_bounded(self) -> bool:
        return self.least > -math.inf or self.most < math.inf

    @property
    def is_empty(self) -> bool:
        return not (self.is_complement or self.listed)

    @property
    def allows_absence(self) -> bool:
        """Whether the operator is NotIn or DoesNotExist."""
        return self.is_complement == bool(self.listed)

    @property
    def members(self) -> list[str]:
        """The values, if they can be listed."""
        return [] if self.is_complement else sorted(self.listed)

    def sample(self) -> str | None:
        """Return the first value, where upstream takes one at random."""
        if not self.is_complement:
            return min(self.listed, default=None)
        number = next(n for n in count(int(max(self.least, 0))) if str(n) not in self.listed)
        return str(number) if number <= self.most else None


Requirements = dict[str, Values]  # by label; never changed in place
ANY = Values(is_complement=True)


def one_of(*values: str) -> Values:
    return Values(frozenset(values))


def _values_of(operator: str, values: tuple[str, ...]) -> Values:
    if operator in ("Gt", "Gte"):
        return ANY._replace(least=int(values[0]) + (operator == "Gt"))
    if operator in ("Lt", "Lte"):
        most = int(values[0]) - (operator == "Lt")
        return ANY._replace(most=most) if most >= 0 else Values()  # no label's value is negative
    return Values(frozenset(values if operator in ("In", "NotIn") else ()), operator in ("NotIn", "Exists"))


def requirements_of(selector: Selector) -> Requirements:
    return narrowed({}, *({OLD_NAMES.get(key, key): _values_of(op, values)} for key, op, values in selector))


def of_labels(labels: Labels) -> Requirements:
    return {OLD_NAMES.get(key, key): one_of(value) for key, value in labels.items()}


def narrowed(own: Requirements, *more: Requirements) -> Requirements:
    result = dict(own)
    for each in more:
        for key, values in each.items():
            result[key] = result[key] & values if key in result else values
    return result


def is_providers(key: str) -> bool:
    """Whether a cloud provider defines the label, as AWS does `karpenter.k8s.aws/instance-family`."""
    return key.startswith(("karpenter.", "eks.amazonaws.com/instance-")) and not key.startswith("karpenter.sh/")


def is_well_known(key: str) -> bool:
    return key in _WELL_KNOWN or is_providers(key)


def is_custom(key: str) -> bool:
    """Whether the label is none of those that Karpenter or the kubelet gives a node."""
    return not (key in _WELL_KNOWN or key in OLD_NAMES or is_restricted(key))


def is_restricted(key: str) -> bool:
    """Whether neither a NodePool nor a pod that waits for a node may ask for the label."""
    domain = f".{key.partition('/')[0]}" if "/" in key else ""
    return key == "kubernetes.io/hostname" or (domain.endswith(".karpenter.sh") and key not in _WELL_KNOWN)


def conflict(own: Requirements, wanted: Requirements, is_open: bool = False) -> str:
    """Return a label on which `own` cannot meet `wanted`, or "".

    A node that `is_open` has yet to be launched, and may get any well-known label.
    """
    for key, values in wanted.items():
        if (mine := own.get(key)) is None:
            if not (values.allows_absence or (is_open and is_well_known(key))):
                return key
        elif (mine & values).is_empty and not (mine.allows_absence and values.allows_absence):
            return key
    return ""


def as_written(requirements: Iterable[tuple[str, Values]]) -> Iterator[Obj]:
    """Yield the entries of a NodeClaim's `spec.requirements`."""
    for key, values in requirements:
        for operator, bound in (("Gte", values.least), ("Lte", values.most)):
            if math.isfinite(bound):
                yield {"key": key, "operator": operator, "values": [str(int(bound))]}
        if values.listed:
            yield {"key": key, "operator": "NotIn" if values.is_complement else "In", "values": sorted(values.listed)}
        elif not values.is_bounded:
            yield {"key": key, "operator": "Exists" if values.is_complement else "DoesNotExist"}
