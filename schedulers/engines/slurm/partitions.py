"""Reads the PartitionName lines, and the keys that a partition shares with the whole cluster."""

from dataclasses import dataclass, field, replace
from math import inf
from typing import NamedTuple

from schedulers.engines.batch.keys import Hosts, Keys, parse_slurm_time
from schedulers.engines.batch.session import CANCEL, REQUEUE, SUSPEND
from schedulers.engines.slurm.conf import PARTITION, choice, count_or_unlimited
from schedulers.engines.slurm.nodes import NodeSets
from schedulers.engines.slurm.tres import MEGABYTE, read_weights

OFF, GANG, WITHIN = "OFF", "GANG", "WITHIN"
UP, DOWN, DRAIN, INACTIVE = STATES = "UP", "DOWN", "DRAIN", "INACTIVE"
NO, YES, FORCE, EXCLUSIVE = "NO", "YES", "FORCE", "EXCLUSIVE"

_DEFAULT_DEPTH = 4


class Memory(NamedTuple):
    """The DefMemPer… or the MaxMemPer… keys, in bytes. 0 is unset."""

    per_cpu: int = 0
    per_node: int = 0
    per_gpu: int = 0

    @classmethod
    def read(cls, keys: Keys, prefix: str, cluster: "Memory | None" = None) -> "Memory":
        """Read the keys. A partition that sets neither the amount for a CPU nor that for a node has the cluster's."""
        counts = (count_or_unlimited(keys[f"{prefix}MemPer{each}"]) for each in ("CPU", "Node", "GPU"))
        own, cluster = cls(*(0 if each == inf else int(each) * MEGABYTE for each in counts)), cluster or cls()
        return (own if own.per_cpu or own.per_node else cluster)._replace(per_gpu=own.per_gpu or cluster.per_gpu)


class Access(NamedTuple):
    """The Allow… and Deny… lists of accounts or of QOSs. The second counts only without the first."""

    allowed: tuple[str, ...] = ()
    denied: tuple[str, ...] = ()

    @classmethod
    def read(cls, keys: Keys, kind: str) -> "Access":
        allowed = (name for name in keys.words(f"Allow{kind}") if name.upper() != "ALL")
        return cls(tuple(allowed), tuple(keys.words(f"Deny{kind}")))

    def admits(self, name: str) -> bool:
        return name in self.allowed if self.allowed else name not in self.denied


@dataclass(frozen=True, eq=False)
class Partition:
    """One PartitionName record. Times are in seconds, and `hosts` is None for all nodes."""

    name: str
    hosts: Hosts | None = None
    state: str = UP
    alternate: str = ""
    tier: int = 1
    job_factor: int = 1
    max_time: float = inf
    default_time: float = inf
    min_nodes: int = 1
    max_nodes: float = inf
    max_cpus_per_node: float = inf
    default_memory: Memory = field(default_factory=Memory)
    max_memory: Memory = field(default_factory=Memory)
    accounts: Access = field(default_factory=Access)
    qoses: Access = field(default_factory=Access)
    root_only: bool = False
    qos: str = ""
    preempt_mode: str = ""
    grace: float = 0.0
    oversubscribe: str = NO
    depth: int = 1  # jobs that may share a CPU
    exclusive_user: bool = False
    least_loaded: bool = False
    billing_weights: dict[str, float] = field(default_factory=dict)


def read_partition(keys: Keys, cluster: Partition, node_sets: NodeSets, qoses: list[str]) -> Partition:
    """Read a line. `cluster` has the defaults that the global keys give."""
    max_time, priority = keys["MaxTime"].read(parse_slurm_time, inf), keys["Priority"].integer(1)
    shared = keys["OverSubscribe"] if keys["OverSubscribe"].given else keys["Shared"]
    word, _, count = shared.text(NO).partition(":")
    oversubscribe = choice(replace(shared, value=word), (NO, YES, FORCE, EXCLUSIVE))
    depth = replace(shared, value=count or _DEFAULT_DEPTH).integer(least=1) if oversubscribe in (YES, FORCE) else 1
    state = keys["State"].text(UP).upper()
    return Partition(
        name=keys[PARTITION].text(),
        hosts=node_sets.read(keys["Nodes"]),
        state=state if state in STATES else UP,
        alternate=keys["Alternate"].text(""),
        tier=keys["PriorityTier"].integer(priority),
        job_factor=keys["PriorityJobFactor"].integer(priority),
        max_time=max_time,
        default_time=inf
        if keys["DefaultTime"].text("").upper() == "NONE"
        else keys["DefaultTime"].read(parse_slurm_time, inf) or inf,
        min_nodes=max(1, keys["MinNodes"].integer(1)),
        max_nodes=count_or_unlimited(keys["MaxNodes"]),
        max_cpus_per_node=count_or_unlimited(keys["MaxCPUsPerNode"]),
        default_memory=Memory.read(keys, "Def", cluster.default_memory),
        max_memory=Memory.read(keys, "Max", cluster.max_memory),
        accounts=Access.read(keys, "Accounts"),
        qoses=Access.read(keys, "Qos"),
        root_only=keys.flag("RootOnly"),
        qos=_read_qos_name(keys, qoses),
        preempt_mode=read_preempt_mode(keys),
        grace=keys["GraceTime"].integer(0),
        oversubscribe=oversubscribe,
        depth=depth,
        exclusive_user=keys.flag("ExclusiveUser"),
        least_loaded=keys.flag("LLN") or cluster.least_loaded,
        billing_weights=read_weights(keys, "TRESBillingWeights"),
    )


def read_preempt_mode(keys: Keys) -> str:
    """Return what happens to a victim, or an empty string if that is not set. YAML reads a bare OFF as false."""
    modes = [OFF if word == "false" else word.upper() for word in keys.words("PreemptMode")]
    for mode in modes:
        if mode not in (OFF, CANCEL, REQUEUE, SUSPEND, GANG, WITHIN, "CLUSTER"):
            keys["PreemptMode"].fail(f"{mode!r} is unknown. Known: OFF, CANCEL, REQUEUE, SUSPEND, GANG, WITHIN.")
    return next((mode for mode in modes if mode in (OFF, CANCEL, REQUEUE, SUSPEND)), "")


def _read_qos_name(keys: Keys, qoses: list[str]) -> str:
    """Return the partition's QOS. A site's slurm.conf names QOSs that only its database defines, so those may lack."""
    return keys["QOS"].choice(qoses) if keys["QOS"].text("N/A") != "N/A" and qoses else ""
