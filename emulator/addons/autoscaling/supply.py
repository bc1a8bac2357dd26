"""The node autoscalers' settings from a scenario: node groups, instance types and flags."""

from collections.abc import Sequence
from typing import NamedTuple

from apiserver.model.core.gpus.values import WHOLE
from apiserver.model.core.node import Node
from apiserver.model.objects import Obj
from apiserver.model.values.quantity import GPU, Resources
from emulator.spec.node_group import PROVISION_SECONDS, NodeGroup
from schedulers.settings import Replica

VERDICT = "schedlab/scale-down"  # on a Node: why it is not removed, as the Cluster Autoscaler last saw it
EXPANDERS = ("least-waste", "most-pods", "least-nodes", "price", "priority", "random")
ZONES = ("a", "b", "c")
STORAGE, DISK_BYTES = "ephemeral-storage", 20 * 2**30  # the disk of a node whose instance type names none


class ScalingRules(NamedTuple):
    """The Cluster Autoscaler's flags, with its defaults."""

    expanders: tuple[str, ...] = ("least-waste",)
    scales_down: bool = True
    threshold: float = 0.5
    unneeded_time: float = 600.0
    delay_after_add: float = 600.0
    spares_local_storage: bool = True
    spares_system_pods: bool = True
    most_nodes: int = 0  # 0 means no limit
    totals: dict[str, tuple[int, int]] = {}  # the least and the most of each limited resource in the whole cluster


class KarpenterOptions(NamedTuple):
    """Karpenter's flags, with the defaults of a standard install."""

    batch_idle: float = 1.0
    batch_most: float = 10.0
    respects_preferences: bool = True
    relaxes_min_values: bool = False
    spot_to_spot: bool = False
    static_capacity: bool = False


class InstanceType(NamedTuple):
    """A kind of machine that Karpenter may launch. Prices are by the hour."""

    name: str
    capacity: Resources
    price: float
    spot_price: float | None = None
    arch: str = "amd64"
    labels: dict[str, str | None] = {}  # None for a label that only other types have


def _made_up(family: str, cores: int, gib_per_core: int, gpus: int = 0) -> InstanceType:
    price = round(cores * (0.03 + 0.004 * gib_per_core) + gpus * 0.9, 4)
    capacity = {"cpu": cores * 1000, "memory": cores * gib_per_core * 2**30, "pods": 110, STORAGE: DISK_BYTES} | (
        {GPU: gpus * WHOLE} if gpus else {}
    )
    return InstanceType(f"{family}-{cores}", capacity, price, round(price * 0.35, 4))


CATALOGUE = (
    *(
        _made_up(family, cores, gib)
        for family, gib in (("compute", 2), ("general", 4), ("memory", 8))
        for cores in (2, 4, 8, 16, 32)
    ),
    *(_made_up("gpu", 8 * gpus, 4, gpus) for gpus in (1, 4)),
)


class Supply(NamedTuple):
    """The node groups and instance types that the node autoscalers may use, and their settings."""

    groups: Sequence[NodeGroup] = ()
    rules: ScalingRules = ScalingRules()
    instance_types: tuple[InstanceType, ...] = CATALOGUE
    zones: tuple[str, ...] = ZONES
    launch_time: float = PROVISION_SECONDS
    karpenter: KarpenterOptions = KarpenterOptions()
    node_status: Obj = {}  # a new Node's status, without its capacity
    bypassed: tuple[str, ...] = ()  # schedulers that may leave a pod waiting without calling it unschedulable
    told_by_job: tuple[str, ...] = ()  # schedulers that call a whole job unschedulable on its first pod
    partitions: tuple[list[Replica], list[Node]] | None = None  # the replicas and the first nodes, if nodes are sliced
