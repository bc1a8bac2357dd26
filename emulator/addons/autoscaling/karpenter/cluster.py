"""What Karpenter's controllers know in common: the NodePools, and the state of each NodeClaim."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from apiserver.model.core.node import UNSCHEDULABLE_TAINT, Node, Taint
from apiserver.model.core.pod import Pod
from apiserver.model.objects import Obj
from emulator.addons.autoscaling.karpenter.api.kinds import NODE_CLAIMS, NODE_POOLS, NodePool, NodeSpec
from emulator.addons.autoscaling.karpenter.api.requirements import NODE_POOL_LABEL
from emulator.addons.autoscaling.karpenter.evictability import blocking_budgets, is_reschedulable, protected_until
from emulator.addons.autoscaling.karpenter.scheduling.daemons import Daemons
from emulator.addons.autoscaling.karpenter.scheduling.instance_types import Offer, Template, offers_of, template_of
from emulator.addons.autoscaling.karpenter.scheduling.preferences import refusal
from emulator.addons.autoscaling.karpenter.scheduling.view import ExistingNode, View
from emulator.addons.autoscaling.karpenter.scheduling.volumes import Volumes
from emulator.addons.autoscaling.nodes.cloud import Cloud

_PASSING_TAINTS = (
    *("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable", "karpenter.sh/unregistered"),
    *("node.cloudprovider.kubernetes.io/uninitialized", "readiness.k8s.io/"),
)


@dataclass(eq=False)
class Machine:
    """A NodeClaim that has been launched. It has the name of its node. Times are the clock's."""

    name: str
    spec: NodeSpec
    node: Node  # as it was launched
    price: float
    created: float
    is_initialized: bool = False
    last_pod_event: float = -math.inf  # or its initialization, if that was later
    nominated_until: float = -math.inf
    drift: str = ""
    drifted_at: float = math.inf
    disruption: str = ""  # the reason of the command that has chosen it
    is_terminating: bool = False

    @property
    def pool(self) -> str:
        return self.node.labels.get(NODE_POOL_LABEL, "")

    @property
    def is_deleting(self) -> bool:
        return self.is_terminating or bool(self.disruption)

    def is_passing(self, taint: Taint) -> bool:
        """Whether the node is expected to lose the taint as it starts."""
        starting = ((each.key, each.effect) for each in self.spec.startup_taints)
        return taint.key.startswith(_PASSING_TAINTS) or (taint.key, taint.effect) in starting


class Cluster:
    """Holds the state, and makes views of it for the scheduler."""

    def __init__(self, cloud: Cloud) -> None:
        self.cloud, self.context, self.options = cloud, cloud.context.named("karpenter"), cloud.supply.karpenter
        self.clock, self.caches = cloud.context.clock, cloud.caches
        self.raw_pools, self.claims = self.caches.watch(NODE_POOLS), self.caches.watch(NODE_CLAIMS)
        self.pools: dict[str, NodePool] = {}
        self.machines: dict[str, Machine] = {}
        self.listeners: list[Callable[[], None]] = []
        self._daemons, self._volumes = Daemons(self.caches), Volumes(cloud.snapshot.catalog)
        self._offers: dict[tuple[str, ...], list[Offer]] = {}  # by the zones that are up
        self._templates: tuple[object, list[Pod], dict[str, Template]] = None, [], {}
        self._reported: dict[str, dict[str, str]] = defaultdict(dict)  # the last message, by UID and reason

    def changed(self) -> None:
        for listener in self.listeners:
            listener()

    def event(self, about: Obj, reason: str, message: str, type_: str = "Normal") -> None:
        """Report an event, unless it repeats the object's last one with that reason."""
        if (reported := self._reported[about["metadata"]["uid"]]).get(reason) != message:
            reported[reason] = message
            self.context.emit_event(about, type_, reason, message, "karpenter")

    def forget(self, gone: Obj) -> None:
        self._reported.pop(gone["metadata"]["uid"], None)

    def clock_time(self, unix_time: float) -> float:
        return self.clock.now() + unix_time - self.clock.unix_time()

    def machines_of(self, pool: str) -> list[Machine]:
        return [each for each in self.machines.values() if each.pool == pool]

    def pods_on(self, name: str) -> list[Pod]:
        """Return the node's pods that have not finished."""
        return self.cloud.snapshot.pods_on(name) if name in self.caches.nodes else []

    def settled_at(self, machine: Machine) -> float:
        """Return when its pool's consolidateAfter will have passed, if the machine's pods stay as they are."""
        pool = self.pools.get(machine.pool)
        return machine.last_pod_event + pool.consolidate_after if pool and machine.is_initialized else math.inf

    def pending_pods(self, waiting: list[tuple[Pod, float]]) -> list[Pod]:
        """Return the waiting pods that a new node could help."""
        found = []
        for pod, _ in waiting:
            if why := refusal(pod.shape) or (pod.shape.may_have_claims and self._volumes.refusal(pod)):
                self.event(pod.raw, "FailedScheduling", f"Failed to schedule pod, {why}", "Warning")
            else:
                found.append(pod)
        return found

    def movable_pods(self, name: str) -> Iterator[Pod]:
        """Yield the pods that need a place if the node goes. A pod that cannot be evicted needs none yet."""
        now, budgets = self.clock.unix_time(), self.cloud.budgets.values()
        for pod in filter(is_reschedulable, self.pods_on(name)):
            if protected_until(pod) <= now and not blocking_budgets(pod, budgets, for_ever=True):
                yield pod

    def displaced_pods(self) -> list[Pod]:
        return [pod for each in self.machines.values() if each.is_deleting for pod in self.movable_pods(each.name)]

    def offers(self) -> list[Offer]:
        lost = self.cloud.lost_zones
        if (zones := tuple(zone for zone in self.cloud.supply.zones if zone not in lost)) not in self._offers:
            self._offers[zones] = offers_of(self.cloud.supply, zones)
        return self._offers[zones]

    def templates(self) -> dict[str, Template]:
        """Return each pool's template, by weight and then by name, both descending."""
        pools = sorted(self.pools.values(), key=lambda pool: (pool.weight, pool.name), reverse=True)
        if (inputs := (pools, offers := self.offers(), self._daemons.version)) != self._templates[0]:
            daemons, relaxes = self._daemons.pods(), self.options.relaxes_min_values
            self._templates = (
                inputs,
                daemons,
                {each.name: template_of(each, offers, daemons, relaxes) for each in pools},
            )
        return self._templates[2]

    def view(self) -> View:
        cloud, dynamic = self.cloud, [each for each in self.templates().values() if each.pool.replicas is None]
        nodes = {name: self._existing(node) for name, node in (cloud.upcoming | self.caches.nodes).items()}
        index, daemons = cloud.snapshot.cell.topology_index, self._templates[1]
        return View(
            self.options,
            dynamic,
            nodes,
            daemons,
            index,
            self._volumes,
            cloud.reaches,
            bool(cloud.supply.partitions),
            self.new_node,
        )

    def new_node(self, pool: str, sample: Node, pod: Pod | None, taken: list[str]) -> Node:
        labels = self.pools[pool].template.labels | {NODE_POOL_LABEL: pool}
        return self.cloud.new_node(pool, sample.raw, labels, pod, {*taken})

    def _existing(self, node: Node) -> ExistingNode:
        taints = (*node.taints, UNSCHEDULABLE_TAINT) if node.unschedulable else node.taints
        is_there = node.name in self.caches.nodes
        gpus = self.cloud.snapshot.cell.by_name[node.name].free_gpus() if is_there and node.gpus else None
        existing = ExistingNode(node, taints, self.pods_on(node.name), gpus, is_there)
        if machine := self.machines.get(node.name):
            existing.is_initialized, existing.is_deleting = machine.is_initialized, machine.is_deleting
            existing.is_settling = self.clock.now() < self.settled_at(machine) < math.inf
            if not machine.is_initialized:
                existing.taints = tuple(each for each in taints if not machine.is_passing(each))
        return existing
