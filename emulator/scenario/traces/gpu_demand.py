"""Draws a trace's jobs until they ask for a given share of the cluster's GPUs, as in the FGD paper's experiment."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from apiserver.model.core.node import Node
from apiserver.model.values.quantity import GPU
from apiserver.model.values.randomness import stream
from emulator.spec.trace import TraceJob
from emulator.spec.workload import Workload

MAX_DRAWN = 1_000_000


def with_gpu_demand(workload: Workload, nodes: list[Node], seed: int) -> Workload:
    """Return the workload with the drawn jobs as its trace. Under one seed, a higher demand only adds jobs."""
    if workload.gpu_demand is None:
        return workload
    field, jobs = workload.field["gpuDemand"], list[TraceJob]()
    if not (capacity := sum(node.allocatable.get(GPU, 0) for node in nodes)):
        field.fail(f"is a share of the cluster's GPUs, and no node has {GPU}")
    left = workload.gpu_demand * capacity
    for job in _shuffled_and_drawn(workload, seed):
        if (left := left - job.requests.get(GPU, 0) * job.tasks) < 0:
            break
        if len(jobs) == MAX_DRAWN:
            field.fail(f"needs more than {MAX_DRAWN:,} jobs of this trace. Ask for less, or use fewer nodes")
        jobs.append(job._replace(submitted=0.0))
    return replace(workload, trace=jobs, jobs=len(jobs))


def _shuffled_and_drawn(workload: Workload, seed: int) -> Iterator[TraceJob]:
    random, rows = stream(seed, f"workload/{workload.name}/gpuDemand"), (workload.trace or [])[: workload.jobs]
    if not any(row.requests.get(GPU) for row in rows):
        workload.field["gpuDemand"].fail("cannot be reached, as no job of the trace asks for a GPU")
    yield from random.sample(rows, len(rows))
    for index in count():
        yield random.choice(rows)._replace(name=f"{workload.name}-drawn-{index}")
