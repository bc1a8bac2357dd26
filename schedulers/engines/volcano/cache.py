"""The engine's view of jobs, tasks and queues."""

from functools import lru_cache
from itertools import count

from apiserver.model.apis.gangs import PodGroupSpec, amounts_of, group_spec, volcano_gang
from apiserver.model.apis.volcano import ROOT_QUEUE, TASK_ANNOTATION, phase_of, queue_spec, state_of
from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import Shape
from apiserver.model.objects import EMPTY, Obj, key_of
from apiserver.model.values.quantity import Resources
from schedulers.engines.volcano import implicit, jobs
from schedulers.engines.volcano.jobs import Job, Queue, State, Task, created_at
from schedulers.settings import Replica

_BY_PHASE = {"Running": jobs.RUNNING, "Succeeded": jobs.SUCCEEDED, "Failed": jobs.FAILED}


class SchedulerCache:
    """Keeps jobs and queues current from the watches, and records which jobs the next session must look at."""

    def __init__(self, replica: Replica) -> None:
        self._replica, self._numbers = replica, count()
        self.queues: dict[str, Queue] = {}  # includes queues that jobs name but that do not exist
        self.jobs: dict[str, Job] = {}
        self.tasks: dict[str, Task] = {}
        self.open_jobs: dict[str, Job] = {}  # jobs that are waiting, or have changed since the last session
        self.unannotated: list[Task] = []  # pods that name no PodGroup, and have yet to be annotated with one
        self.undeclared: dict[str, Obj] = {}  # the implicit PodGroups to create, by key
        self.unused: list[Obj] = []  # implicit PodGroups that have no pods, and either no owner or one of size zero
        self.idle: set[str] = set()  # the keys of the implicit PodGroups whose owners are scaled to zero
        self._groupless: dict[str, Pod] = {}  # by the job's key: a pod from which its implicit PodGroup is to be made
        self._priorities: dict[str, int] = {}  # by PriorityClass; the global default is also under ""
        self._no_queue = Queue("")

    def pod_changed(self, uid: str, pod: Pod | None) -> None:
        task = self.tasks.get(uid)
        if task and pod and _is_same_task(task, pod):
            if task.pod.shape.gated:
                task.job.queue.changed.add(task.job)
            task.pod = pod
            state = _state_of(pod)
            # A watch event from before an eviction must not undo the eviction.
            if state is not task.state and not (task.state is jobs.RELEASING and state in (jobs.BOUND, jobs.RUNNING)):
                self.reset(task)
            return
        if task:
            self._remove(task)
        if pod:
            self._add(pod)

    def reset(self, task: Task) -> None:
        """Move the task back to the state that its pod shows."""
        if self.tasks.get(task.pod.uid) is task:
            task.move(_state_of(task.pod), task.pod.node)
            self.open_jobs[task.job.key] = task.job

    def group_changed(self, old: Obj | None, new: Obj | None) -> bool:
        """Record a PodGroup's change, and return whether it needs a session. This replica's status writes do not."""
        job = self._job(key_of(new or old or {}))
        job.raw = new
        if new is None:
            job.spec = job.reported = None
            job.join(self._no_queue)
            # An owner may have grown again while its group was being deleted.
            if (task := next(iter(job.pending.values()), None)) and implicit.group_key(task.pod) == job.key:
                self._groupless[job.key] = task.pod
            self._drop_if_empty(job)
            return True
        needs_session = not (old and old["spec"] == new["spec"] and job.is_own)
        if job.spec is None or not job.is_own:
            job.enter(phase_of(new))
        if needs_session:
            self._declare(job, new)
        return needs_session

    def queue_changed(self, old: Obj | None, new: Obj | None) -> bool:
        """Record a Queue's change, and return whether the change can affect scheduling."""
        queue = self._queue(key_of(new or old or {}))
        queue.raw, was_open = new, queue.is_open
        if new:
            spec = queue_spec(new)
            queue.weight, queue.priority, queue.reclaimable = spec.weight, spec.priority, spec.reclaimable
            queue.capability, queue.guarantee = amounts_of(spec.capability), amounts_of(spec.guarantee.resource)
            queue.deserved, queue.is_open = amounts_of(spec.deserved), state_of(new) == "Open"
            queue.parent = "" if queue.name == ROOT_QUEUE else spec.parent or ROOT_QUEUE
        return not (old and new and old["spec"] == new["spec"] and queue.is_open == was_open)

    def owner_changed(self, resource: str, old: Obj | None, new: Obj | None) -> bool:
        """Record the change of a workload that may own an implicit PodGroup, and return whether it needs a session."""
        if key := old and implicit.of_idle_owner(resource, old):
            self.idle.discard(key)
        if not (key := new and implicit.of_idle_owner(resource, new)):
            return False
        self.idle.add(key)
        if job := self.jobs.get(key):
            self._drop_if_empty(job)
        return bool(job)

    def declare_implicit_groups(self, lookup: implicit.Lookup) -> None:
        """Give a group to the pods that name none. This waits for a session, so that the watch shows their owners."""
        queues = [name for name, queue in self.queues.items() if queue.raw]
        for key, pod in self._groupless.items():
            if (job := self.jobs.get(key)) and job.spec is None:
                group = implicit.group_for(pod, queues, lookup)
                job.enter("Pending")
                self._declare(job, group, created_at(pod.raw))
                if job.is_own:
                    self.undeclared[key] = group
        self._groupless = {}

    def set_priorities(self, classes: list[Obj]) -> None:
        self._priorities = {each["metadata"]["name"]: each.get("value", 0) for each in classes}
        self._priorities[""] = next((each.get("value", 0) for each in classes if each.get("globalDefault")), 0)
        for job in self.jobs.values():
            job.priority = self._priority_of(job.spec)

    def _add(self, pod: Pod) -> None:
        named = volcano_gang(pod)
        job = self._job(named.group if named else implicit.group_key(pod))
        role = pod.tag(TASK_ANNOTATION)
        task = Task(pod, job, _requests_of(pod.shape), role, next(self._numbers), _state_of(pod), pod.node)
        task.nominated = (pod.raw.get("status") or EMPTY).get("nominatedNodeName") or ""
        self.tasks[pod.uid] = job.tasks[pod.uid] = task
        job.count(task, 1)
        self.open_jobs[job.key] = job
        if named:
            return
        if job.spec is None:
            self._groupless.setdefault(job.key, pod)
        if job.is_own and not pod.finished:
            self.unannotated.append(task)

    def _remove(self, task: Task) -> None:
        job = task.job
        del self.tasks[task.pod.uid], job.tasks[task.pod.uid]
        job.count(task, -1)
        if task.pod.finished and not job.tasks and job.phase == "Running":
            job.enter("Completed")  # the pod has ended and gone between two sessions
        self._drop_if_empty(job)

    def _drop_if_empty(self, job: Job) -> None:
        self.open_jobs[job.key] = job
        if job.tasks:
            return
        if job.raw is None:
            job.leave()
            del self.jobs[job.key], self.open_jobs[job.key]
            self.undeclared.pop(job.key, None)
        elif job.is_own and (job.key in self.idle or implicit.is_ownerless(job.raw)):
            self.unused.append(job.raw)

    def _declare(self, job: Job, group: Obj, created: str = "") -> None:
        spec = group_spec(group)
        # Upstream breaks a tie by name. A generated name is random, so arrival stands in for it.
        namespace, is_generated, _ = job.key.partition("/podgroup-")
        job.age = job.age if job.spec else (created or created_at(group), namespace + is_generated)
        job.spec, job.min_member, job.priority = spec, spec.min_member, self._priority_of(spec)
        job.min_resources = {name: amount for name, amount in amounts_of(spec.min_resources).items() if name != "pods"}
        if job.queue.name != spec.queue:
            job.join(self._queue(spec.queue))
        job.queue.changed.add(job)
        self.open_jobs[job.key] = job

    def _priority_of(self, spec: PodGroupSpec | None) -> int:
        return self._priorities.get(spec.priority_class_name if spec else "", self._priorities.get("", 0))

    def _job(self, key: str) -> Job:
        if key not in self.jobs:
            job = self.jobs[key] = Job(key, next(self._numbers), self._replica.owns(key), self._no_queue)
            job.join(self._no_queue)
        return self.jobs[key]

    def _queue(self, name: str) -> Queue:
        return self.queues.get(name) or self.queues.setdefault(name, Queue(name))


def _is_same_task(task: Task, pod: Pod) -> bool:
    before = task.pod
    if before.annotations != pod.annotations and (named := volcano_gang(pod)) and named.group != task.job.key:
        return False
    return before.shape is pod.shape or before.shape.requests == pod.shape.requests


def _state_of(pod: Pod) -> State:
    if pod.terminating and not pod.finished:
        return jobs.RELEASING
    return _BY_PHASE.get(pod.phase) or (jobs.BOUND if pod.node else jobs.PENDING)


@lru_cache(maxsize=4096)
def _requests_of(shape: Shape) -> Resources:
    return {name: amount for name, amount in shape.requests.items() if name != "pods"}
