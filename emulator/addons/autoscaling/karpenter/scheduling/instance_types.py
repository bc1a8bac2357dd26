"""The instance types that can be launched, and those that a NodePool leaves open."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from apiserver.model.core.gpus.values import WHOLE
from apiserver.model.core.node import ZONE_LABEL, Node, parse_node, tolerated
from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import HostPort
from apiserver.model.objects import Labels
from apiserver.model.values.quantity import GPU, Resources, add_resources, format_resources
from emulator.addons.autoscaling.karpenter.api.kinds import NodePool
from emulator.addons.autoscaling.karpenter.api.requirements import (
    ANY,
    ARCH,
    CAPACITY_TYPE,
    INITIALIZED,
    INSTANCE_TYPE,
    NODE_POOL_LABEL,
    ON_DEMAND,
    OS,
    REGISTERED,
    SPOT,
    Requirements,
    conflict,
    is_providers,
    narrowed,
    of_labels,
    one_of,
    requirements_of,
)
from emulator.addons.autoscaling.karpenter.scheduling.preferences import ANY_SOFT_TAINT, alternatives_of
from emulator.addons.autoscaling.supply import InstanceType, Supply

_SIZE_PREFIXES = ("karpenter.k8s.aws/instance-", "karpenter.azure.com/sku-")


@dataclass(eq=False, slots=True)
class Offer:
    """An instance type as the cloud offers it."""

    name: str
    node: Node  # a sample, which has no name
    prices: dict[str, float]  # by capacity type, in the order in which a launch prefers them
    labels: Requirements  # what its nodes' labels can be

    def meets(self, requirements: Requirements, keys: Iterable[str]) -> bool:
        return not conflict(self.labels, {key: requirements[key] for key in keys if key in requirements})

    def deals(self, requirements: Requirements) -> list[tuple[float, str]]:
        """Return the price of each capacity type that the requirements allow."""
        allowed = requirements.get(CAPACITY_TYPE, ANY)
        return [(price, capacity) for capacity, price in self.prices.items() if allowed.has(capacity)]

    def price(self, requirements: Requirements) -> float:
        return min(self.deals(requirements), default=(math.inf,))[0]


def offers_of(supply: Supply, zones: Sequence[str]) -> list[Offer]:
    return [_offer(each, supply, zones) for each in supply.instance_types] if zones else []


def _offer(type_: InstanceType, supply: Supply, zones: Sequence[str]) -> Offer:
    labels = {INSTANCE_TYPE: type_.name, ARCH: type_.arch, OS: "linux"} | _size_labels(type_.capacity)
    labels |= {key: value for key, value in type_.labels.items() if value is not None}
    prices = ({} if type_.spot_price is None else {SPOT: type_.spot_price}) | {ON_DEMAND: type_.price}
    status = dict.fromkeys(("capacity", "allocatable"), format_resources(type_.capacity)) | supply.node_status
    node = parse_node(
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "", "labels": labels}, "status": status}
    )
    open_ = {ZONE_LABEL: one_of(*zones), CAPACITY_TYPE: one_of(*prices)}
    absent = dict.fromkeys((*type_.labels, *(f"{prefix}gpu-count" for prefix in _SIZE_PREFIXES)), one_of())
    return Offer(type_.name, node, prices, absent | of_labels(labels) | open_)


def _size_labels(capacity: Resources) -> Labels:
    """Return the labels by which AWS's and Azure's NodePools choose a size. Memory is in MiB."""
    sizes = {
        "cpu": capacity["cpu"] // 1000,
        "memory": capacity["memory"] >> 20,
        "gpu-count": capacity.get(GPU, 0) // WHOLE,
    }
    return {prefix + name: str(size) for prefix in _SIZE_PREFIXES for name, size in sizes.items() if size}


def unmet_min_values(offers: Sequence[Offer], min_values: dict[str, int]) -> dict[str, int]:
    """Return how many values the offers have of each label of which they have too few.

    A provider's label that the catalogue lacks cannot be counted, and passes.
    """
    counts = {
        key: len({value for offer in offers for value in offer.labels.get(key, ANY).listed}) for key in min_values
    }
    return {key: n for key, n in counts.items() if n < min_values[key] and (n or not is_providers(key))}


def what_none_has(requirements: Requirements, offers: Sequence[Offer]) -> str:
    """Return a sentence on the first requirement that no offer meets, such as a real cloud's zone, or nothing."""
    for key in requirements:
        if offers and all(key in offer.labels and not offer.meets(requirements, [key]) for offer in offers):
            values = sorted({value for offer in offers for value in offer.labels[key].listed})
            return (
                f". For {key}, the scenario's `karpenter` offers {', '.join(values[:8])}{', ...' * (len(values) > 8)}"
            )
    return ""


class Option(NamedTuple):
    """An offer, with what the DaemonSets would take of one pool's node of that type."""

    offer: Offer
    overhead: Resources
    room: Resources
    ports: tuple[HostPort, ...]


class Template(NamedTuple):
    """A NodePool, with the requirements of its NodeClaims and the instance types that meet them."""

    pool: NodePool
    requirements: Requirements
    options: list[Option]
    domains: dict[str, set[str]]  # the values that its nodes could have of each label


def template_of(pool: NodePool, offers: list[Offer], daemons: list[Pod], relaxes_min_values: bool) -> Template:
    spec = pool.template
    declared = narrowed(spec.requirements, of_labels(spec.labels))
    domains = {key: set(values.members) for key, values in declared.items()}
    for key, values in {pair for offer in offers for pair in offer.labels.items()}:
        domains.setdefault(key, set()).update((values & declared.get(key, ANY)).members)
    requirements = narrowed(declared, of_labels({NODE_POOL_LABEL: pool.name, REGISTERED: "true", INITIALIZED: "true"}))
    offers = [each for each in offers if each.meets(requirements, each.labels)]
    if unmet_min_values(offers, spec.min_values) and not relaxes_min_values:
        offers = []
    wishes = [
        (pod, [w for w in map(requirements_of, alternatives_of(pod.shape)) if not conflict(requirements, w, True)])
        for pod in daemons
        if all(tolerated(taint, (*pod.shape.tolerations, ANY_SOFT_TAINT)) for taint in spec.taints)
    ]
    options = [
        _option(offer, [pod for pod, own in wishes if any(offer.meets(each, offer.labels) for each in own)])
        for offer in offers
    ]
    return Template(pool, requirements, options, domains)


def _option(offer: Offer, daemons: list[Pod]) -> Option:
    overhead, whole = requests_of(daemons), offer.node.allocatable
    room = {name: whole.get(name, 0) - overhead.get(name, 0) for name in whole | overhead}
    return Option(offer, overhead, room, tuple(port for pod in daemons for port in pod.shape.ports))


def requests_of(pods: Iterable[Pod]) -> Resources:
    total: Resources = {}
    for pod in pods:
        add_resources(total, pod.shape.requests)
    return total


def fits(requests: Resources, room: Resources) -> bool:
    """As upstream, nothing fits where any resource is overdrawn."""
    return all(amount <= room.get(name, 0) for name, amount in requests.items()) and min(room.values(), default=0) >= 0
