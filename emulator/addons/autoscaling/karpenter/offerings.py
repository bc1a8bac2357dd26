"""The nodes that Karpenter could launch, and its packing of pods onto the cheapest of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import NamedTuple

from msgspec.structs import replace

from apiserver.model.core.gpu_allocation import choose
from apiserver.model.core.gpus.values import WHOLE
from apiserver.model.core.node import ZONE_LABEL, Node, parse_node
from apiserver.model.core.pod import Pod
from apiserver.model.emulation.named_metrics import PRICE
from apiserver.model.objects import Labels
from apiserver.model.values.quantity import GPU, Resources, add_resources, format_resources
from apiserver.model.values.selectors import matches
from emulator.addons.autoscaling.karpenter.kinds import NODE_POOL_LABEL, NodePool, NodeSpec
from emulator.addons.autoscaling.nodes.cloud import Cloud
from emulator.addons.autoscaling.nodes.cluster_snapshot import largest_first
from emulator.addons.autoscaling.supply import Supply

CAPACITY_TYPE, INSTANCE_TYPE = "karpenter.sh/capacity-type", "node.kubernetes.io/instance-type"
_MOST_LABEL_CHOICES = 16


class Offering(NamedTuple):
    """A node that can be bought, in one zone and of one capacity type."""

    price: float
    node: Node  # a template of the node, which has no name yet


def offerings_of(spec: NodeSpec, supply: Supply) -> list[Offering]:
    """Return the offerings that meet the spec, cheapest first. Spot capacity counts only if the spec mentions it."""
    asks_capacity = any(each.key == CAPACITY_TYPE for each in spec.requirements) or CAPACITY_TYPE in spec.labels
    found = []
    for type_, zone in product(supply.instance_types, supply.zones):
        sizes = dict.fromkeys(("capacity", "allocatable"), format_resources(type_.capacity))
        for capacity, price in (("on-demand", type_.price), ("spot", type_.spot_price if asks_capacity else None)):
            own = {INSTANCE_TYPE: type_.name, ZONE_LABEL: zone, CAPACITY_TYPE: capacity}
            own |= {"kubernetes.io/arch": type_.arch, "kubernetes.io/os": "linux"}
            for labels in _with_choices(spec, spec.labels | own) if price is not None else ():
                if price is not None and spec.labels.items() <= labels.items() and matches(spec.requirements, labels):
                    metadata = {"name": "", "labels": labels, "annotations": spec.annotations | {PRICE: str(price)}}
                    parts = {"spec": {"taints": spec.taints}, "status": sizes | supply.node_status}
                    found.append(
                        Offering(price, parse_node({"apiVersion": "v1", "kind": "Node", "metadata": metadata, **parts}))
                    )
    return sorted(found, key=lambda offering: offering.price)


def _with_choices(spec: NodeSpec, labels: Labels) -> Iterator[Labels]:
    """A requirement on a label that the catalogue does not know is met by giving the node that label."""
    open_: dict[str, tuple[str, ...]] = {}
    for key, operator, values in spec.requirements:
        if key not in labels and operator in ("In", "Gt", "Lt", "Exists"):
            step = {"Gt": 1, "Lt": -1}.get(operator)
            open_.setdefault(key, (str(int(values[0]) + step),) if step else values or ("any",))
    for chosen in islice(product(*open_.values()), _MOST_LABEL_CHOICES):
        yield labels | dict(zip(open_, chosen, strict=True))


def has_room(node: Node, requests: Resources) -> bool:
    return all(node.allocatable.get(name, 0) >= amount for name, amount in requests.items())


def _has_gpus(node: Node, pods: list[Pod]) -> bool:
    """Return whether the devices of an empty node hold the pods, when they come in this order."""
    if node.gpus is None:
        return True
    free = [WHOLE] * len(node.gpus.healthy)
    for request in filter(None, (pod.shape.gpu for pod in pods)):
        if not (shares := choose(request, node.gpus, free)):
            return False
        for device, milli in shares:
            free[device] -= milli
    return True


def has_claims(pod: Pod) -> bool:
    """Whether the pod has ResourceClaims. By default, upstream's Karpenter finds no place for such a pod."""
    return "resourceClaims" in pod.shape.spec


class PoolOfferings(NamedTuple):
    """A NodePool, with what it may launch and what its limits have left."""

    name: str
    pool: NodePool
    offerings: list[Offering]
    left: Resources


@dataclass
class PlannedNode:
    """A node to be launched, whose instance type is still open."""

    source: PoolOfferings
    name: str
    options: list[Offering]
    requests: Resources
    pods: list[Pod]

    def narrowed(self, pod: Pod) -> list[Offering]:
        add_resources(requests := dict(self.requests), pod.shape.requests)
        return [
            each
            for each in self.options
            if has_room(each.node, requests)
            and (not pod.shape.gpu or _has_gpus(each.node, [*self.pods, pod]))
            and pod.shape.node_affinity.matches(each.node)
        ]


def pack(cloud: Cloud, sources: list[PoolOfferings], pods: list[Pod]) -> tuple[list[PlannedNode], list[Pod]]:
    """Return the nodes to launch, and the pods that no node would take. Call this within a snapshot's trial."""
    plans: dict[str, PlannedNode] = {}
    left, unplaceable = [], set()
    for pod in largest_first(pods):
        open_ = [plans[name] for name in cloud.snapshot.places_for(pod) if name in plans] if plans else []
        plan = next((each for each in sorted(open_, key=lambda each: len(each.pods)) if each.narrowed(pod)), None)
        if plan is None and (pod.shape, pod.job) not in unplaceable:
            plan = next(filter(None, (_open(cloud, source, pod, plans) for source in sources)), None)
        if plan is None:
            unplaceable.add((pod.shape, pod.job))
            left.append(pod)
            continue
        plans[plan.name], plan.options = plan, plan.narrowed(pod)
        plan.pods.append(pod)
        add_resources(plan.requests, pod.shape.requests)
        cloud.snapshot.put(pod, plan.name)
    return list(plans.values()), left


def _open(cloud: Cloud, source: PoolOfferings, pod: Pod, plans: dict[str, PlannedNode]) -> PlannedNode | None:
    """Plan a node for the pod, in the first zone and capacity type that passes the filters.

    The node counts against the pool's limits as its largest possible type.
    """
    within = [
        o for o in source.offerings if all(o.node.allocatable.get(k, k == "nodes") <= n for k, n in source.left.items())
    ]
    if not (zones := [zone for zone in cloud.supply.zones if zone not in cloud.lost_zones]):
        return None
    turn = (len(plans) + len(cloud.caches.nodes)) % len(zones)
    for offerings, zone in product(_by_capacity_type(within), zones[turn:] + zones[:turn]):
        plan = PlannedNode(source, "", [each for each in offerings if each.node.labels[ZONE_LABEL] == zone], {}, [])
        for daemon in cloud.daemons_for(fitting[0].node) if (fitting := plan.narrowed(pod)) else ():
            add_resources(plan.requests, {} if has_claims(daemon) else daemon.shape.requests)
        if not (options := plan.narrowed(pod)):
            continue
        keys = dict.fromkeys(key for each in options for key in each.node.allocatable)
        largest = {key: max(each.node.allocatable.get(key, 0) for each in options) for key in keys}
        gpus = max(options, key=lambda each: each.node.allocatable.get(GPU, 0)).node.gpus
        node = cloud.new_node(source.name, options[0].node.raw, {NODE_POOL_LABEL: source.name}, pod, plans)
        with cloud.snapshot.trial() as undo:
            cloud.add_to_snapshot(replace(node, allocatable=largest, gpus=gpus))
            if cloud.snapshot.fits(pod, node.name):
                undo.clear()
                source.left.update({key: n - largest.get(key, key == "nodes") for key, n in source.left.items()})
                plan.name = node.name
                return plan
    return None


def _by_capacity_type(offerings: list[Offering]) -> list[list[Offering]]:
    """Return all the offerings, then those of each type alone, as the filters see only a list's cheapest node."""
    types = dict.fromkeys(each.node.labels[CAPACITY_TYPE] for each in offerings)
    alone = [[each for each in offerings if each.node.labels[CAPACITY_TYPE] == type_] for type_ in types]
    return [offerings, *alone] if len(alone) > 1 else alone
