"""The PodGroup and the pods that a Volcano Job makes."""

from collections.abc import Callable

from apiserver.model.apis.gangs import VOLCANO_ANNOTATION
from apiserver.model.apis.volcano import COOLDOWN, PREEMPTABLE, TASK_ANNOTATION
from apiserver.model.core.pod import JOB_SIZE
from apiserver.model.objects import Obj, controller_reference
from apiserver.model.values.quantity import Resources, format_resources
from emulator.addons.base.fields import annotations_of, labels_of
from emulator.addons.base.pod_groups import total_requests
from emulator.addons.volcano.job import JobSpec, TaskSpec
from emulator.controllers.workloads.pod_owner import pod_from

VERSION = "volcano.sh/job-version"
INDEX = "volcano.sh/task-index"


def group_name(job: Obj) -> str:
    return f"{job['metadata']['name']}-{job['metadata']['uid']}"


def pod_name(job: Obj, task: TaskSpec, index: int) -> str:
    return f"{job['metadata'].get('name', '')}-{task.name}-{index}"


def group_for(job: Obj, spec: JobSpec, priority_of: Callable[[TaskSpec], int]) -> Obj:
    wanted = {
        "minMember": spec.min_available,
        "minTaskMember": {task.name: task.minimum for task in spec.tasks},
        "minResources": format_resources(_min_resources(spec, sorted(spec.tasks, key=priority_of, reverse=True))),
        "queue": spec.queue,
    }
    if spec.priority_class_name:
        wanted["priorityClassName"] = spec.priority_class_name
    metadata = {"name": group_name(job), "namespace": job["metadata"]["namespace"]}
    metadata |= {key: job["metadata"][key] for key in ("labels", "annotations") if key in job["metadata"]}
    return {"metadata": metadata | {"ownerReferences": [controller_reference(job)]}, "spec": wanted}


def pod_for(job: Obj, spec: JobSpec, task: TaskSpec, index: int, version: int) -> Obj:
    metadata = job["metadata"]
    tags = {
        "volcano.sh/job-name": metadata["name"],
        "volcano.sh/queue-name": spec.queue,
        INDEX: str(index),
        TASK_ANNOTATION: task.name,
    }
    labels = tags | {"volcano.sh/job-namespace": metadata["namespace"]}
    labels |= {key: value for key, value in labels_of(job).items() if key in (PREEMPTABLE, COOLDOWN)}
    tags |= {key: value for key, value in annotations_of(job).items() if key in (PREEMPTABLE, COOLDOWN)}
    pod = pod_from(task.template, job, pod_name(job, task, index), labels, {JOB_SIZE: str(max(spec.min_available, 1))})
    del pod["metadata"]["generateName"]
    pod["metadata"]["annotations"] |= {**tags, VOLCANO_ANNOTATION: group_name(job), VERSION: str(version)}
    defaults = {"schedulerName": spec.scheduler_name, "priorityClassName": spec.priority_class_name}
    pod["spec"] = pod["spec"] | {key: value for key, value in defaults.items() if value and not pod["spec"].get(key)}
    return pod


def _min_resources(spec: JobSpec, tasks: list[TaskSpec]) -> Resources:
    """Sum the requests of `minAvailable` pods: tasks' own minimums first if the Job's covers them, then by priority.

    As upstream, a resource for which a template has only a limit is left out.
    """
    covers_tasks = spec.min_available >= sum(task.minimum for task in tasks)
    counts = [task.minimum if covers_tasks else 0 for task in tasks]
    left, counted = spec.min_available - sum(counts), []
    for task, count in zip(tasks, counts, strict=True):
        more = min(left, task.replicas - count)
        left -= more
        counted.append((task.template, count + more))
    return total_requests(counted, or_limits=False)
