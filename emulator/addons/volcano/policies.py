"""A Volcano Job's lifecycle: what has happened to its pods, which policy answers that, and which phase follows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from apiserver.model.apis.volcano import TASK_ANNOTATION
from apiserver.model.core.pod import Pod, container_statuses
from apiserver.model.objects import EMPTY
from emulator.addons.volcano.job import MAX_RETRY, JobSpec, Policy, TaskSpec
from emulator.addons.volcano.objects import INDEX


class Incident(NamedTuple):
    """An event that a policy can name, with the task and the pod that it happened to."""

    event: str
    task: str = ""
    pod: str = ""
    replica: str = ""  # the index of the pod within its task
    exit_code: int | None = None


def task_of(pod: Pod) -> str:
    return pod.annotations.get(TASK_ANNOTATION, "")


def phases_by_task(spec: JobSpec, pods: Iterable[Pod]) -> dict[str, Counter[str]]:
    phases = {task.name: Counter[str]() for task in spec.tasks}
    for pod in pods:
        if not pod.terminating and task_of(pod) in phases:
            phases[task_of(pod)][pod.phase] += 1
    return phases


def incident_of(event: str, pod: Pod) -> Incident:
    """Return the pod's incident. A failed pod's exit code is that of its first container."""
    statuses = (pod.raw.get("status") or EMPTY).get("containerStatuses") if event == "PodFailed" else None
    ended = (statuses[0].get("state") or EMPTY).get("terminated") if statuses else None
    return Incident(event, task_of(pod), pod.name, pod.annotations.get(INDEX, ""), (ended or EMPTY).get("exitCode"))


def incidents_among(spec: JobSpec, pods: Sequence[Pod]) -> Iterator[Incident]:
    """Yield the incidents that last only as long as the pods stay as they are."""
    for task in spec.tasks:
        own = [pod for pod in pods if task_of(pod) == task.name and not pod.terminating]
        yield from (incident_of("PodPending", pod) for pod in own if pod.phase == "Pending")
        restarts = [(_restarts(pod), pod) for pod in own if not pod.finished]
        if 0 < (task.max_retry or MAX_RETRY) <= sum(count for count, _ in restarts):
            yield incident_of("TaskFailed", max(restarts, key=lambda each: each[0])[1])
        if 0 < task.replicas <= sum(pod.phase == "Succeeded" for pod in own):
            yield incident_of("TaskCompleted", own[-1])


def policy_for(spec: JobSpec, incident: Incident) -> Policy | None:
    """A task's own policies come before the Job's. Only a policy with a timeout answers a pending pod."""
    own = next((task.policies for task in spec.tasks if task.name == incident.task), [])
    for policy in (*own, *spec.policies):
        if policy.all_events & {incident.event, "*"} and (policy.timeout or incident.event != "PodPending"):
            return policy
        if policy.exit_code is not None and policy.exit_code == incident.exit_code:
            return policy
    return None


def is_restarted(spec: JobSpec, pod: Pod, action: str, incident: Incident) -> bool:
    """Whether an action on a part of the Job deletes the pod."""
    if task_of(pod) != incident.task:
        return False
    if action != "RestartPartition":
        return action == "RestartTask" or pod.name == incident.pod
    size = next((task.partition_policy.partition_size for task in spec.tasks if task.name == incident.task), 0)
    indexes = pod.annotations.get(INDEX, ""), incident.replica
    return bool(size) and all(map(str.isdecimal, indexes)) and len({int(each) // size for each in indexes}) == 1


def startable(spec: JobSpec, pods: Iterable[Pod]) -> Iterator[TaskSpec]:
    """Yield the tasks whose `dependsOn` is met by their minimums of pods that are ready or have succeeded."""
    ready = Counter(map(task_of, filter(_is_ready, pods)) if any(task.depends_on.name for task in spec.tasks) else ())
    for task in spec.tasks:
        met = [ready[other.name] >= other.minimum for other in spec.tasks if other.name in task.depends_on.name]
        if all(met) or (task.depends_on.iteration == "any" and any(met)):
            yield task


def _is_ready(pod: Pod) -> bool:
    statuses = (pod.raw.get("status") or EMPTY).get("containerStatuses") or ()
    return pod.phase == "Succeeded" or (pod.phase == "Running" and all(each.get("ready") for each in statuses))


def _restarts(pod: Pod) -> int:
    return sum(each.get("restartCount", 0) for each in container_statuses(pod).values())


def next_phase(spec: JobSpec, phase: str, phases: dict[str, Counter[str]]) -> str:
    """Return the phase that follows Pending or Running when no policy applies."""
    total = sum(phases.values(), Counter[str]())
    succeeded, ended = total["Succeeded"], total["Succeeded"] + total["Failed"]
    if phase == "Pending":
        return "Running" if total["Running"] + ended >= spec.min_available else phase
    if not spec.pods:
        return phase
    if spec.min_success and succeeded >= spec.min_success:
        return "Completed"
    if ended < spec.pods:
        return "Pending" if total["Pending"] > spec.pods - spec.min_available else phase
    covers_tasks = spec.min_available >= sum(task.minimum for task in spec.tasks)
    if covers_tasks and any(phases[task.name]["Succeeded"] < task.minimum for task in spec.tasks):
        return "Failed"
    return "Completed" if succeeded >= spec.min_available and not spec.min_success else "Failed"
