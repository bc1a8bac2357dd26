"""The configurations that the lab compares, each with the kinds of job that are drawn for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

STEP = 10  # seconds between two events of a job set
REQUEUE_STEPS = 4  # how long a requeued job waits, which cred_expire sets
JOBS = 16

# Jobs run as these users, which every Debian system has. Each is listed with its account and its shares.
USERS = {"daemon": ("physics", 1), "bin": ("physics", 3), "sys": ("biology", 1)}
ACCOUNTS = {"physics": "Fairshare=3", "biology": "Fairshare=2"}
QOSES = {
    "spot": "Priority=10",
    "plain": "Priority=40",
    "urgent": "Priority=100 Preempt=spot",
    "narrow": "MaxTRESPerUser=node=2",
    "few": "MaxJobsPerUser=1 MaxSubmitJobsPerUser=2",
    "pooled": "GrpTRES=cpu=8 MaxTRESPerJob=cpu=6",
    "strict": "MaxTRESPerAccount=cpu=6 MaxWall=20 Flags=DenyOnLimit",
}

Options = dict[str, str | int]  # sbatch's long options, and `user`


@dataclass(frozen=True)
class Site:
    """A cluster of nodes named n-0, n-1 and so on."""

    lines: Sequence[str]  # of slurm.conf
    options: Mapping[str, Sequence[str | int | None]] = field(default_factory=dict)  # a job gets one value of each
    cpus: Sequence[int] = (4, 4, 4, 4)  # of each node
    node_keys: Mapping[int, str] = field(default_factory=dict)  # further keys of some NodeName lines
    gpus: int = 0  # of each node
    select: str = "CR_CPU"
    parameters: str = ""  # further SchedulerParameters
    accounting: bool = False

    def scheduling_lines(self) -> list[str]:
        """Return the lines of slurm.conf that both Slurm and our engine get, but for the nodes."""
        parameters = f"bf_interval=1,batch_sched_delay=0,sched_interval=2,{self.parameters}".rstrip(",")
        lines = ["SelectType=select/cons_tres", f"SelectTypeParameters={self.select}"]
        enforced = ["AccountingStorageEnforce=limits,qos"] * self.accounting
        return [*lines, f"SchedulerParameters={parameters}", *enforced, *self.lines]

    def draw_job(self, random: Random) -> Options:
        job: Options = {"ntasks": random.choice((1, 1, 2, 2, 3, 4, 6)), "cpus-per-task": random.choice((1, 1, 2, 3))}
        job["time"] = random.choice((5, 6, 8, 10, 15, 30, 60))
        if int(job["ntasks"]) * int(job["cpus-per-task"]) > 12:
            job["cpus-per-task"] = 1
        drawn = {name: random.choice(values) for name, values in self.options.items()}
        return job | {name: value for name, value in drawn.items() if value is not None}


_ONE = "PartitionName=p Nodes=ALL Default=YES"
_TIERS = [
    "PreemptType=preempt/partition_prio",
    "PartitionName=low Nodes=ALL Default=YES PriorityTier=1",
    "PartitionName=high Nodes=ALL PriorityTier=2",
]
_MULTIFACTOR = ["PriorityType=priority/multifactor", "PriorityCalcPeriod=1"]
_BY_TIER = {"partition": ("low", "low", "high")}
_BY_USER = {"user": tuple(USERS)}

SITES = {
    "best-fit": Site([_ONE, "SchedulerType=sched/builtin"], cpus=(4, 8, 4, 2, 6, 4)),
    "backfill": Site([_ONE], {"nice": (None, None, None, 3)}, select="CR_Core"),
    "node-counts": Site([_ONE], {"nodes": (None, 1, 2, 2, 3, "1-2", "2-4")}, cpus=(4, 4, 6, 6, 4)),
    "weights": Site(
        [_ONE, "PartitionName=spread Nodes=ALL LLN=YES"],
        {"partition": ("p", "spread"), "ntasks-per-node": (None, None, None, 1, 2)},
        cpus=(4, 8, 4, 6, 4),
        node_keys={0: "Weight=9", 1: "Weight=5", 2: "Weight=5"},
    ),
    "memory": Site(
        [_ONE, "PartitionName=q Nodes=ALL DefMemPerCPU=3000"],
        {"partition": ("p", "q"), "mem-per-cpu": (None, None, 1000, 2000, 5000)},
        cpus=(4, 4, 8, 8),
        select="CR_Core_Memory",
    ),
    "threads": Site(
        [_ONE],
        {"mem-per-cpu": (1000, 5000)},
        cpus=(8, 8, 8),
        node_keys=dict.fromkeys(range(3), "Sockets=1 CoresPerSocket=4 ThreadsPerCore=2"),
        select="CR_Core",
    ),
    "gpus": Site([_ONE], {"gpus-per-task": (None, 1, 1, 2)}, cpus=(8, 8, 8), gpus=4),
    "exclusive": Site(
        [_ONE, "PartitionName=whole Nodes=n-[1-4] OverSubscribe=EXCLUSIVE"],
        {"partition": ("p", "p", "whole"), "exclusive": (None, None, None, None, "")},
        cpus=(4, 4, 4, 8, 8),
    ),
    "oversubscribed": Site([f"{_ONE} OverSubscribe=FORCE:2"], cpus=(4, 4, 4)),
    "partitions": Site(
        [
            "NodeSet=upper Nodes=n-[2-4]",
            f"{_ONE} MaxNodes=2",
            "PartitionName=short Nodes=upper MaxTime=15 PriorityTier=2",
            "PartitionName=side Nodes=n-[0-1] MaxCPUsPerNode=3",
            "PartitionName=shut Nodes=ALL State=DRAIN",
        ],
        {"partition": ("p", "p", "p", "short", "short", "side", "side,short", "shut")},
        cpus=(4, 4, 4, 4, 4),
    ),
    "job-size": Site(
        [
            *(*_MULTIFACTOR, "PriorityWeightJobSize=10000", "PriorityWeightPartition=2000"),
            *(_ONE, "PartitionName=q Nodes=ALL PriorityJobFactor=2"),
        ],
        {"partition": ("p", "q"), "nodes": (None, None, 2), "nice": (None, None, 700)},
    ),
    "fair-share": Site(
        [
            *(*_MULTIFACTOR, "PriorityWeightFairshare=10000", "PriorityWeightQOS=3000"),
            *("PriorityWeightAge=1000", "PriorityMaxAge=10", _ONE),
        ],
        _BY_USER | {"qos": ("spot", "plain")},
        accounting=True,
    ),
    "qos-limits": Site([_ONE], _BY_USER | {"qos": ("narrow", "narrow", "few", "pooled", "strict")}, accounting=True),
    "cancel": Site([*_TIERS, "PreemptMode=CANCEL"], _BY_TIER),
    "requeue": Site([*_TIERS, "PreemptMode=REQUEUE"], _BY_TIER, parameters="preempt_youngest_first"),
    "suspend": Site([*_TIERS, "PreemptMode=SUSPEND,GANG"], _BY_TIER),
    "suspend-cores": Site([*_TIERS, "PreemptMode=SUSPEND,GANG"], _BY_TIER, select="CR_Core"),
    "qos-preemption": Site(
        [_ONE, "PreemptType=preempt/qos", "PreemptMode=CANCEL", *_MULTIFACTOR, "PriorityWeightQOS=1000"],
        _BY_USER | {"qos": ("spot", "spot", "plain", "urgent")},
        accounting=True,
    ),
}
MEGABYTES = 16_000  # of each node
CRED_EXPIRE = REQUEUE_STEPS * STEP - 1  # Slurm adds a second
