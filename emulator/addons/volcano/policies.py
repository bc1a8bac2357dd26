"""A Volcano Job's lifecycle: what has happened to its pods, which policy answers that, and which phase follows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from apiserver.model.apis.volcano import TASK_ANNOTATION
from apiserver.model.core.pod import Pod, container_statuses
from emulator.addons.volcano.job import JobSpec, Policy, TaskSpec

_ONLY_IF_NAMED = ("PodPending",)


class Incident(NamedTuple):
    """An event that a policy can name, with the task and the pod that it happened to."""

    event: str
    task: str = ""
    pod: str = ""
    exit_code: int | None = None


def task_of(pod: Pod) -> str:
    return pod.annotations.get(TASK_ANNOTATION, "")


def phases_by_task(spec: JobSpec, pods: Iterable[Pod]) -> dict[str, Counter[str]]:
    phases = {task.name: Counter[str]() for task in spec.tasks}
    for pod in pods:
        if not pod.terminating and task_of(pod) in phases:
            phases[task_of(pod)][pod.phase] += 1
    return phases


def incidents_among(spec: JobSpec, pods: Sequence[Pod]) -> Iterator[Incident]:
    retries = {task.name: task.max_retry for task in spec.tasks}
    for pod in pods:
        if pod.terminating:
            continue
        statuses = container_statuses(pod).values()
        if pod.phase == "Failed":
            codes = (((each.get("state") or {}).get("terminated") or {}).get("exitCode") for each in statuses)
            yield Incident("PodFailed", task_of(pod), pod.name, next(filter(None, codes), None))
        elif pod.phase == "Pending":
            yield Incident("PodPending", task_of(pod), pod.name)
        if 0 < retries.get(task_of(pod), 0) <= sum(each.get("restartCount", 0) for each in statuses):
            yield Incident("TaskFailed", task_of(pod), pod.name)
    phases = phases_by_task(spec, pods)
    for task in spec.tasks:
        if 0 < task.replicas <= phases[task.name]["Succeeded"]:
            yield Incident("TaskCompleted", task.name)


def policy_for(spec: JobSpec, incident: Incident) -> Policy | None:
    """A task's own policies come before the Job's."""
    own = next((task.policies for task in spec.tasks if task.name == incident.task), [])
    for policy in (*own, *spec.policies):
        events = (policy.event, *policy.events)
        if incident.event in events or ("*" in events and incident.event not in _ONLY_IF_NAMED):
            return policy
        if policy.exit_code is not None and policy.exit_code == incident.exit_code:
            return policy
    return None


def may_start(spec: JobSpec, task: TaskSpec, phases: dict[str, Counter[str]]) -> bool:
    """Whether the tasks that this task depends on have their minimum of pods running."""
    needed = [other for other in spec.tasks if other.name in task.depends_on.name]
    met = (phases[other.name]["Running"] + phases[other.name]["Succeeded"] >= other.minimum for other in needed)
    return not needed or (any(met) if task.depends_on.iteration == "any" else all(met))


def next_phase(spec: JobSpec, phase: str, phases: dict[str, Counter[str]]) -> str:
    """Return the phase that follows Pending or Running when no policy applies."""
    total = sum(phases.values(), Counter[str]())
    succeeded, ended = total["Succeeded"], total["Succeeded"] + total["Failed"]
    if phase == "Pending":
        return "Running" if total["Running"] + ended >= spec.min_available else phase
    if not spec.replicas:
        return phase
    if spec.min_success and succeeded >= spec.min_success:
        return "Completed"
    if ended < spec.replicas:
        return "Pending" if total["Running"] + ended < spec.min_available and total["Pending"] else phase
    covers_tasks = spec.min_available >= sum(task.minimum for task in spec.tasks)
    if covers_tasks and any(phases[task.name]["Succeeded"] < task.minimum for task in spec.tasks):
        return "Failed"
    return "Completed" if succeeded >= spec.min_available and not spec.min_success else "Failed"
