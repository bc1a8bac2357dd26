"""Draws a workload's jobs, and builds each job's Kubernetes objects."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, count, islice, repeat, takewhile
from random import Random
from typing import NamedTuple

from apiserver.model.apis.gangs import GANG
from apiserver.model.core.gpus.values import GPU_MILLI, WHOLE
from apiserver.model.core.pod import JOB, JOB_SIZE, WORKLOAD
from apiserver.model.devices.objects import MAX_DEVICES_PER_CLAIM
from apiserver.model.devices.pod_claims import entries_of
from apiserver.model.emulation.behaviour import DURATION
from apiserver.model.emulation.distributions import Distribution
from apiserver.model.kinds import DEPLOYMENTS, JOBS, PODS
from apiserver.model.objects import Obj, merge_patch
from apiserver.model.values.duration import MAX_SECONDS, format_duration
from apiserver.model.values.quantity import GPU, Resources, format_resources, is_extended
from apiserver.model.values.randomness import stream
from emulator.scenario.sections.gangs import membership
from emulator.scenario.sections.workloads import MAX_TASKS
from emulator.spec.trace import TraceJob
from emulator.spec.workload import Workload

_IMAGE = "schedlab/task"


class DrawnJob(NamedTuple):
    """One job of a workload, with all of its random values drawn."""

    name: str
    time: float
    tasks: int
    pod: Obj  # a pod template
    parallelism: int
    duration: float | None


def draw_jobs(workload: Workload, seed: int) -> Iterator[DrawnJob]:
    """Yield a workload's jobs. Each quantity has its own random stream, so changing one leaves the others alone."""
    gaps, sizes, widths, durations, amounts, devices = (
        stream(seed, f"workload/{workload.name}/{what}")
        for what in ("arrivals", "tasks", "parallelism", "duration", "resources", "devices")
    )
    rows = workload.trace or (TraceJob(f"{workload.name}-{index}", 0.0, None, {}) for index in count())
    for row, time in zip(islice(rows, workload.jobs), _arrival_times(workload, gaps), strict=False):
        tasks = _draw_count(workload.tasks, sizes) if workload.tasks else row.tasks
        parallelism = _draw_count(workload.parallelism, widths) if workload.parallelism else tasks
        duration = workload.duration.draw(durations) if workload.duration else row.duration
        requests, limits = row.requests | _draw(workload.requests, amounts), _draw(workload.limits, amounts)
        pod = _pod_template(workload, duration, requests, limits, row.template)
        if workload.devices:
            pod = _with_claims(pod, workload, devices)
        if workload.gang_resource:
            pod = merge_patch(membership(workload.gang_resource, row.name), pod)
        yield DrawnJob(row.name, time if workload.arrivals else time + row.submitted, tasks, pod, parallelism, duration)


def _arrival_times(workload: Workload, random: Random) -> Iterator[float]:
    """Yield the time of each job, until the rate has ended or the limit of a duration is reached."""
    if not workload.arrivals:
        return repeat(workload.start)
    gaps = iter(partial(workload.arrivals.draw, random), None)
    times: Iterator[float]
    if not (rate := workload.rate):
        times = accumulate(gaps, initial=workload.start)
    else:  # a Poisson process waits for its first job too
        expected = accumulate(gaps, initial=0.0 if workload.arrivals.is_constant else None)
        times = (workload.start + rate.time_of(jobs) for jobs in expected)
    return takewhile(lambda time: time <= MAX_SECONDS, times)


def objects_of(workload: Workload, job: DrawnJob) -> list[tuple[str, Obj]]:
    """Return the objects that make up a job, each with its resource."""
    metadata = {"name": job.name, "namespace": job.pod["metadata"].get("namespace", "default")}
    if workload.kind == "Pod":
        names = [job.name] if job.tasks == 1 else [f"{job.name}-{index}" for index in range(job.tasks)]
        tags = {"annotations": {JOB: job.name, JOB_SIZE: str(job.tasks)}}
        shared = merge_patch(tags, job.pod["metadata"]) | metadata
        return [(PODS, {"metadata": shared | {"name": name}, "spec": job.pod["spec"]}) for name in names]
    labels = job.pod["metadata"]["labels"]  # the Job gets them too, as queues and selectors look there
    if workload.kind == "Deployment":
        own = {JOB: job.name}
        template = merge_patch(job.pod, {"metadata": {"labels": own}})
        if job.duration is not None:  # its pods then end as Succeeded, and not as killed
            template = merge_patch({"metadata": {"annotations": {"schedlab/shutdown": "0s"}}}, template)
        spec = {"replicas": job.tasks, "selector": {"matchLabels": own}, "template": template}
        return [(DEPLOYMENTS, {"metadata": metadata | {"labels": labels}, "spec": spec})]
    spec = {
        "parallelism": min(job.parallelism, job.tasks),
        "completions": job.tasks,
        "backoffLimit": workload.backoff_limit,
        "ttlSecondsAfterFinished": 0,
        "template": job.pod,
    }
    return [(JOBS, {"metadata": metadata | {"labels": labels}, "spec": spec})]


def _draw_count(distribution: Distribution, random: Random) -> int:
    return min(max(1, distribution.draw_count(random)), MAX_TASKS)


def _draw(distributions: dict[str, Distribution], random: Random) -> Resources:
    return {name: _draw_amount(name, distribution, random) for name, distribution in distributions.items()}


def _draw_amount(resource: str, distribution: Distribution, random: Random) -> int:
    """GPUs are drawn in whole numbers, unless the distribution was given with a part of one."""
    if resource == GPU:
        if distribution.is_in_multiples_of(WHOLE):
            return distribution.converted(lambda milli: milli // WHOLE).draw_count(random) * WHOLE
    elif is_extended(resource):
        return distribution.draw_count(random)
    return math.ceil(distribution.draw(random))


def _as_written(amounts: Resources) -> Resources:
    """Return the amounts as a container gives them. Kubernetes takes `nvidia.com/gpu` only in whole numbers."""
    milli = amounts.get(GPU, 0)
    if not milli % WHOLE:
        return amounts
    if milli > WHOLE:
        return amounts | {GPU: math.ceil(milli / WHOLE) * WHOLE}
    return {GPU_MILLI if name == GPU else name: amount for name, amount in amounts.items()}


def _with_claims(pod: Obj, workload: Workload, random: Random) -> Obj:
    """Give the pod a claim for each class of which it draws any devices. Its first container uses them."""
    entries = []
    for index, request in enumerate(workload.devices):
        count = min(request.count.draw_count(random), MAX_DEVICES_PER_CLAIM) if request.count else None
        if count != 0:
            template = request.template_name(workload.name, count)
            entries.append({"name": f"devices-{index}" if index else "devices", "resourceClaimTemplateName": template})
    if not entries:
        return pod
    main, *others = pod["spec"]["containers"]
    used = [*main.get("resources", {}).get("claims", ()), *({"name": each["name"]} for each in entries)]
    containers = [merge_patch(main, {"resources": {"claims": used}}), *others]
    return {**pod, "spec": {**pod["spec"], "containers": containers, "resourceClaims": [*entries_of(pod), *entries]}}


def _pod_template(
    workload: Workload, duration: float | None, requests: Resources, limits: Resources, own: Obj | None
) -> Obj:
    if GPU in requests or GPU in limits:
        requests, limits = _as_written(requests), _as_written(limits)
    limits = {name: amount for name, amount in requests.items() if is_extended(name)} | limits
    amounts = {"requests": format_resources(requests), "limits": format_resources(limits)}
    container = {"name": "main", "image": _IMAGE, "resources": {k: v for k, v in amounts.items() if v}}
    is_service = workload.kind == "Deployment"  # its containers never exit: the Deployment is deleted instead
    annotations = {} if duration is None or is_service else {DURATION: format_duration(min(duration, MAX_SECONDS))}
    if workload.gang:
        annotations[GANG] = "true"
    restarts = "Always" if is_service else "Never"
    pod: Obj = {
        "metadata": {"labels": {WORKLOAD: workload.name}, "annotations": annotations},
        "spec": {"schedulerName": workload.scheduler, "restartPolicy": restarts, "containers": [container]},
    }
    for template in filter(None, (own, workload.template)):
        main = pod["spec"]["containers"][0]
        pod = merge_patch(pod, template)
        # A template's first container is merged into the generated one, and the rest are added.
        first, *others = pod["spec"].get("containers") or [main]
        pod["spec"] = {**pod["spec"], "containers": [main if first is main else merge_patch(main, first), *others]}
    return pod
