"""What a job asks of its nodes beyond its pods' requests, as sbatch's options and its partition have it."""

from dataclasses import dataclass
from functools import lru_cache
from math import ceil, inf

from apiserver.model.values.quantity import GPU
from schedulers.engines.batch.jobs import Ask, with_requests
from schedulers.engines.slurm.partitions import Partition
from schedulers.engines.slurm.settings import Select

ALL_MEMORY = -1


@dataclass(frozen=True, slots=True)
class Demand:
    """A job's options in one partition. Each of its pods is a task."""

    partition: Partition
    select: Select
    user: str = ""  # set if some partition keeps a node to one user
    min_nodes: int = 1
    max_nodes: float = inf
    prefers_max: bool = False  # the job has named a number of nodes, and gets as many as it can
    tasks_per_node: int = 0
    whole_nodes: bool = False
    pools_cpus: bool = False  # the job needs its tasks' CPUs in all, and not each task's on one node
    shares: bool = False  # the job may share CPUs with others of its partition

    @property
    def counts_nodes(self) -> bool:
        return self.min_nodes > 1 or self.max_nodes < inf or self.tasks_per_node > 0


@lru_cache(maxsize=4096)
def task_of(ask: Ask, partition: Partition, select: Select) -> tuple[Ask, int]:
    """Return what Slurm allocates to a task, and the memory that the job gets on each node besides, or ALL_MEMORY."""
    requests, default, most = dict(ask.requests), partition.default_memory, partition.max_memory
    cpus, per_node = requests.get("cpu", 0), 0
    if "memory" not in requests:
        if default.per_gpu and GPU in requests:
            requests["memory"] = default.per_gpu * requests[GPU] // 1000
        elif default.per_cpu:
            requests["memory"] = max(1, default.per_cpu * (cpus or 1000) // 1000)
        else:
            per_node = default.per_node or (most.per_node or ALL_MEMORY if select.allocates_memory else 0)
    if most.per_cpu and cpus and "memory" in requests:  # a task gets more CPUs, and not less memory
        requests["cpu"] = cpus * ceil(requests["memory"] * 1000 / (cpus * most.per_cpu))
    if not select.counts_memory:
        requests.pop("memory", None)
        per_node = 0
    return with_requests(ask, requests), per_node


def holds_its_requests(demand: Demand) -> bool:
    """Return whether the job holds just what its pods request, and leaves the rest of its nodes to any other job."""
    partition, select = demand.partition, demand.select
    has_memory_rules = any((*partition.default_memory, *partition.max_memory, select.allocates_memory))
    has_cpu_rules = demand.whole_nodes or demand.shares or demand.pools_cpus or partition.max_cpus_per_node < inf
    return select.counts_memory and not (has_memory_rules or has_cpu_rules or demand.user or demand.tasks_per_node)
