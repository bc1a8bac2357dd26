"""The cluster at one moment, which any number of simulations may share."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from apiserver.model.core.node import HOSTNAME_LABEL, Node, Taint, tolerated
from apiserver.model.core.pod import Pod, held, is_daemon
from apiserver.model.core.shape import PodTerm, Shape
from apiserver.model.core.topology_index import PodTopologyIndex
from apiserver.model.values.quantity import Resources, add_resources
from emulator.addons.autoscaling.karpenter.api.requirements import NODE_POOL_LABEL, Requirements, of_labels
from emulator.addons.autoscaling.karpenter.scheduling.instance_types import Template, fits, requests_of
from emulator.addons.autoscaling.karpenter.scheduling.volumes import Volumes
from emulator.addons.autoscaling.supply import KarpenterOptions

Run = list[Pod]  # pods that follow each other in the queue, and are so alike that if one fails, the rest would too


@dataclass(eq=False)
class ExistingNode:
    """A node of the cluster, or one that is launching."""

    node: Node
    taints: tuple[Taint, ...]  # without those that a starting node will lose
    pods: list[Pod]
    free_gpus: tuple[int, ...] | None  # None if no pod can have come yet
    is_initialized: bool = True
    is_deleting: bool = False
    is_settling: bool = False  # its pool's consolidateAfter has not passed since its pods last changed

    @cached_property
    def labels(self) -> Requirements:
        return of_labels({HOSTNAME_LABEL: self.node.name} | self.node.labels)

    def room(self, daemons: list[Pod]) -> Resources:
        """Return what is free once the DaemonSets' pods that are still missing have come."""
        used: Resources = {}
        for pod in self.pods:
            add_resources(used, held(pod))
        expected = requests_of(
            pod
            for pod in daemons
            if pod.shape.node_affinity.matches(self.node)
            and all(tolerated(taint, pod.shape.tolerations) for taint in self.taints)
        )
        present = requests_of(filter(is_daemon, self.pods)) if expected else {}
        add_resources(used, {name: max(0, amount - present.get(name, 0)) for name, amount in expected.items()})
        return {name: amount - used.get(name, 0) for name, amount in self.node.allocatable.items()}


@dataclass(eq=False)
class View:
    """What the scheduler reads."""

    options: KarpenterOptions
    templates: list[Template]  # of the dynamic pools, heaviest first
    nodes: dict[str, ExistingNode]
    daemons: list[Pod]
    index: PodTopologyIndex
    volumes: Volumes
    reaches: Callable[[Pod, Node], bool]  # whether the pod's scheduler can see the node
    is_sliced: bool  # whether that depends on the pod's job
    new_node: Callable[[str, Node, Pod, list[str]], Node]  # names a pool's sample for a pod, avoiding some names
    _roomy: dict[Shape, list[ExistingNode]] = field(default_factory=dict)

    def particulars(self, pod: Pod) -> Hashable:
        """Return what bears on where the pod can go, apart from its shape, its namespace and its labels."""
        return pod.node, self.is_sliced and pod.job, pod.shape.may_have_claims and pod.uid

    def runs_of(self, pods: list[Pod]) -> list[Run]:
        """Sort the pods into runs, which make a long backlog cheap to simulate."""
        is_repelled = bool(self.repelling) or any(pod.shape.anti_affinity for pod in pods)

        def likeness(pod: Pod) -> object:
            labels_matter = is_repelled or pod.node or pod.shape.spread or "affinity" in pod.shape.spec
            return pod.shape, pod.namespace, labels_matter and pod.labels, self.particulars(pod)

        return [list(run) for _, run in groupby(sorted(pods, key=largest_first), likeness)]

    @cached_property
    def rooms(self) -> dict[ExistingNode, Resources]:
        """The room on each node that stays, in the order in which the nodes are tried."""
        ordered = sorted(self.nodes.values(), key=lambda each: (not each.is_initialized, each.node.name))
        return {each: each.room(self.daemons) for each in ordered if not each.is_deleting}

    def with_room_for(self, shape: Shape) -> list[ExistingNode]:
        if shape not in self._roomy:
            self._roomy[shape] = [each for each, room in self.rooms.items() if fits(shape.requests, room)]
        return self._roomy[shape]

    @cached_property
    def usage(self) -> dict[str, Resources]:
        """The capacity of each pool's nodes that stay."""
        totals: dict[str, Resources] = defaultdict(dict)
        for each in self.rooms:
            add_resources(totals[each.node.labels.get(NODE_POOL_LABEL, "")], counted(each.node))
        return totals

    @cached_property
    def repelling(self) -> dict[PodTerm, list[Pod]]:
        """The placed pods that carry each term of required anti-affinity."""
        found = defaultdict(list)
        for each in self.nodes.values():
            for pod in each.pods:
                for term in pod.shape.anti_affinity:
                    found[term.seen_from(pod.namespace)].append(pod)
        return dict(found)


def counted(node: Node) -> Resources:
    """Return what a node counts for against its pool's limits."""
    return node.allocatable | {"nodes": 1}


def largest_first(pod: Pod) -> tuple[int, int, str]:
    requests = pod.shape.requests
    return -requests.get("cpu", 0), -requests.get("memory", 0), pod.raw["metadata"].get("creationTimestamp", "")
