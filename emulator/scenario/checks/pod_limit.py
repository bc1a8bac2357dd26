"""Refuses a scenario that asks for more pods at once than any machine could hold."""

from collections import Counter, defaultdict
from statistics import fmean

from apiserver.model.input.fields import Field
from apiserver.model.kinds import JOBS, PODS
from apiserver.model.requests import Request
from emulator.spec.timeline import Manifest, Step
from emulator.spec.workload import Workload

MAX_PODS_AT_ONCE = 5_000_000

_REPLICATED = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet")


def check_pods_at_once(
    workloads: list[Workload], manifests: list[Manifest], timeline: list[Step], duration: float | None
) -> None:
    """Add up the pods that arrive at the same time, and raise InputError if they pass the limit.

    Pods that only pile up in a queue cannot be counted before the run.
    """
    arrivals: list[tuple[float, Field, float]] = [
        *((workload.start, workload.field, _pods_of_workload(workload, duration)) for workload in workloads),
        *((0.0, field, _pods_of_object(request)) for field, request in manifests),
        *((step.at, field, _pods_of_object(request)) for step in timeline for field, request in step.manifests),
    ]
    totals: dict[float, float] = defaultdict(float)
    for time, field, pods in arrivals:
        totals[time] += pods
        if totals[time] > MAX_PODS_AT_ONCE and (duration is None or time <= duration):
            field.fail(f"makes about {totals[time]:,.0f} pods at once, past the limit of {MAX_PODS_AT_ONCE:,}")


def _pods_of_workload(workload: Workload, duration: float | None) -> float:
    rows = (workload.trace or [])[: workload.jobs]
    tasks = workload.tasks.typical if workload.tasks else fmean(row.tasks for row in rows) if rows else 1
    if workload.parallelism and workload.kind == "Job":
        tasks = min(tasks, workload.parallelism.typical)
    jobs: float = len(rows) if workload.trace else workload.jobs if workload.jobs is not None else float("inf")
    if workload.arrivals and not workload.arrivals.always_zero:
        # This is Little's law. Without a `duration`, annotations may end a pod at any time, so only one job is certain.
        stay = workload.duration.typical if workload.duration else 0.0
        pace = max(workload.rate.rates) if workload.rate else 1.0
        jobs = min(jobs, 1 + min(stay, duration or stay) * pace / workload.arrivals.typical)
    elif rows and not (workload.arrivals or workload.prefill):
        jobs = max(Counter(row.submitted for row in rows).values())
    return jobs * max(tasks, 1)


def _pods_of_object(request: Request) -> int:
    spec = request.body.get("spec")
    if request.resource == JOBS and spec and not spec.get("suspend"):
        return int(min(width := spec.get("parallelism", 1), spec.get("completions", width)))
    if request.body.get("apiVersion") == "apps/v1" and request.body["kind"] in _REPLICATED and spec:
        return int(spec.get("replicas", 1))
    return request.resource == PODS
