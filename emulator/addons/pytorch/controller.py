"""The PyTorchJob controller of Kubeflow's Training Operator."""

from collections import Counter

from apiserver.client.context import Context
from apiserver.model.core.pod import Pod, container_statuses
from apiserver.model.kinds import PODS, PRIORITY_CLASSES
from apiserver.model.objects import EMPTY, Obj
from emulator.addons.base.fields import status_as
from emulator.addons.base.labelled_pods import LabelledPods, on_progress
from emulator.addons.base.operator import Conditions, Operator
from emulator.addons.base.pod_groups import VOLCANO, ensure_group, group_resource
from emulator.addons.base.templates import releases, restarts_of
from emulator.addons.pytorch import api, objects
from emulator.addons.pytorch.api import MASTER, WORKER, PyTorchSpec, PyTorchStatus, ReplicaSpec
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.children import Children
from emulator.controllers.base.conditions import holds
from emulator.controllers.base.reconciler import is_deleted

_FIRST_RETRYABLE_EXIT_CODE = 128  # from here up, a signal has ended the process
_ENDS = ("Succeeded", "Failed")

Tally = dict[str, Counter[str]]  # by role: how many pods are active, succeeded and failed


class PyTorchJobController(Operator):
    """Creates and replaces the pods of each PyTorchJob, and says when the job has ended."""

    resource, source = api.PYTORCH_JOBS, "pytorchjob-controller"

    def __init__(self, context: Context, caches: Caches, gang_scheduler: str) -> None:
        """`gang_scheduler` is empty if the jobs get no PodGroup."""
        super().__init__(context, caches)
        self._gang_scheduler, self._group_resource = gang_scheduler, group_resource(gang_scheduler)
        self._groups = Children(caches, self._group_resource, api.KIND.name, self.enqueue)
        self._pods = LabelledPods(caches, api.JOB_NAME, on_progress(self.enqueue))

    async def sync(self, obj: Obj) -> None:
        spec, status = api.spec_of(obj), status_as(obj, PyTorchStatus)
        if is_deleted(obj) or spec.run_policy.managed_by not in ("", api.CONTROLLER):
            return
        uid, conditions = obj["metadata"]["uid"], Conditions(obj, self.clock.timestamp())
        pods = {name: pod for name, pod in self._pods.of(obj).items() if pod.owner and pod.owner["uid"] == uid}
        if status.condition(*_ENDS):
            await self._clean_up(obj, spec, status, list(pods.values()))
            return
        self._enter(obj, conditions, "Created", "is created")
        if spec.run_policy.suspend:
            await self._remove(obj, list(pods.values()))
            conditions.clear("Running", "PyTorchJobSuspended", _about(obj, "is suspended"))
            self._enter(obj, conditions, "Suspended", "is suspended")
            changes = {"replicaStatuses": {role: {"active": None} for role in spec.roles}}
        elif conditions.holds("Suspended") and pods:  # the last pods would count as failures
            await self._remove(obj, list(pods.values()))
            return
        else:
            changes = await self._run(obj, spec, status, conditions, pods)
        await self.report(obj, changes | {"conditions": conditions.items})

    async def _run(
        self, job: Obj, spec: PyTorchSpec, status: PyTorchStatus, conditions: Conditions, pods: dict[str, Pod]
    ) -> Obj:
        """Keep the job's pods running. Return the changes to its status, but for the conditions."""
        changes: Obj = {}
        if conditions.clear("Suspended", "PyTorchJobResumed", _about(job, "is resumed")) or not status.start_time:
            changes["startTime"] = self.clock.timestamp()  # the write causes a sync, which sets the deadline's timer
        elif self.has_passed(job, spec.run_policy.active_deadline_seconds, status.start_time):
            return await self._give_up(job, conditions, pods, "it was active longer than specified deadline")
        if _is_past_backoff_limit(spec, list(pods.values())):
            return await self._give_up(job, conditions, pods, "it has reached the specified backoff limit")
        if not await self._is_group_admitted(job, spec):
            return changes
        tally, doomed = _judge_pods(job, spec, pods)
        state, what = _state_of(spec, tally, any(pod.phase == "Failed" and pod not in doomed for pod in pods.values()))
        if state not in _ENDS:
            await self.delete(job, PODS, *(pod.raw for pod in doomed))
            await self._start_pods(job, spec, pods)
        if state:
            conditions.clear("Restarting" if state == "Running" else "Running")
            self._enter(job, conditions, state, what)
        if state in _ENDS:
            conditions.clear("Restarting")
            changes["completionTime"] = self.clock.timestamp()
        return changes | {"replicaStatuses": {role: _written(job, role, tally[role]) for role in spec.roles}}

    async def _start_pods(self, job: Obj, spec: PyTorchSpec, pods: dict[str, Pod]) -> None:
        master = pods.get(objects.pod_name(job, MASTER, 0))
        has_master = master is not None and holds(master.raw, "Ready")
        missing = [
            objects.pod_for(job, spec, role, index, self._gang_scheduler, has_master)
            for role, each in spec.roles.items()
            for index in range(each.replicas)
            if objects.pod_name(job, role, index) not in pods
        ]
        await self.create_pods(job, missing)
        if has_master:
            await self.change(job, *releases(pods.values(), objects.INIT_CONTAINER["name"]))

    async def _is_group_admitted(self, job: Obj, spec: PyTorchSpec) -> bool:
        """Keep the job's PodGroup. Under Volcano, no pod is created until the PodGroup has left its queue."""
        if not self._gang_scheduler:
            return True
        wanted = objects.group_for(job, spec, self._gang_scheduler, self._priority_of)
        group = await ensure_group(self, job, self._group_resource, wanted) or EMPTY
        return self._gang_scheduler != VOLCANO or (group.get("status") or EMPTY).get("phase", "Pending") != "Pending"

    def _priority_of(self, replicas: ReplicaSpec) -> int:
        name = replicas.template["spec"].get("priorityClassName", "")
        return int(self.caches.watch(PRIORITY_CLASSES).get(name, EMPTY).get("value", 0))

    async def _give_up(self, job: Obj, conditions: Conditions, pods: dict[str, Pod], why: str) -> Obj:
        await self._remove(job, list(pods.values()))
        conditions.clear("Running")
        self._enter(job, conditions, "Failed", f"has failed because {why}")
        return {"completionTime": self.clock.timestamp()}

    async def _clean_up(self, job: Obj, spec: PyTorchSpec, status: PyTorchStatus, pods: list[Pod]) -> None:
        policy = spec.run_policy.clean_pod_policy
        await self._remove(job, [pod for pod in pods if policy == "All" or (policy == "Running" and not pod.finished)])
        if status.condition("Succeeded"):
            counts = (status.replica_statuses or {}).items()
            done = {role: {"active": None, "succeeded": n.succeeded + n.active} for role, n in counts if n.active}
            await self.report(job, {"replicaStatuses": done})
        if self.has_passed(job, spec.run_policy.ttl_seconds_after_finished, status.completion_time):
            await self.delete(job, self.resource, job)

    async def _remove(self, job: Obj, pods: list[Pod]) -> None:
        """Delete these pods, and the job's PodGroup."""
        await self.delete(job, PODS, *(pod.raw for pod in pods))
        await self.delete(job, self._group_resource, *self._groups.of(job))

    def _enter(self, job: Obj, conditions: Conditions, state: str, what: str) -> None:
        reason, message = f"PyTorchJob{state}", _about(job, what)
        if conditions.set(state, reason, message) and state not in ("Created", "Running"):
            self.event(job, reason, message, "Warning" if state == "Restarting" else "Normal")


def _about(job: Obj, what: str) -> str:
    return f"PyTorchJob {job['metadata']['name']} {what}."


def _judge_pods(job: Obj, spec: PyTorchSpec, pods: dict[str, Pod]) -> tuple[Tally, list[Pod]]:
    """Count each role's pods, and return those to delete too: the surplus, and the failed ones that are retried."""
    tally, doomed, surplus = {role: Counter[str]() for role in spec.roles}, [], dict(pods)
    for role, own in spec.roles.items():
        for pod in filter(None, (surplus.pop(objects.pod_name(job, role, i), None) for i in range(own.replicas))):
            is_lost = pod.phase == "Failed" or (pod.phase == "Running" and pod.terminating)
            tally[role]["failed" if is_lost else {"Running": "active"}.get(pod.phase, pod.phase.lower())] += 1
            if pod.phase == "Failed" and _is_retried(own, pod):
                doomed.append(pod)
    return tally, [*doomed, *surplus.values()]


def _is_retried(replicas: ReplicaSpec, pod: Pod) -> bool:
    if replicas.restart_policy != "ExitCode":
        return replicas.restart_policy != "Never"
    ended = (container_statuses(pod).get(api.CONTAINER, EMPTY).get("state") or EMPTY).get("terminated")
    return ended is None or bool(ended.get("exitCode", 0) >= _FIRST_RETRYABLE_EXIT_CODE)


def _state_of(spec: PyTorchSpec, tally: Tally, has_final_failure: bool) -> tuple[str, str]:
    """Return the condition that the pods' states amount to, or an empty text, and the end of its message."""
    lead = MASTER if MASTER in tally else WORKER
    is_elastic = lead == WORKER and spec.elastic_policy is not None
    if tally[lead]["succeeded"] >= (1 if is_elastic else spec.roles[lead].replicas):
        return "Succeeded", "is successfully completed"
    for role, counts in tally.items():
        if failed := counts["failed"]:
            is_final = has_final_failure or spec.roles[role].restart_policy == "Never"
            state = "Failed" if is_final else "Restarting"
            return state, f"is {state.lower()} because {failed} {role} replica(s) failed"
    return ("Running", "is running") if tally[lead]["active"] else ("", "")


def _is_past_backoff_limit(spec: PyTorchSpec, pods: list[Pod]) -> bool:
    """The limit counts the restarts of running pods' containers. Only a limit of 0 also counts a pod that failed."""
    if (limit := spec.run_policy.backoff_limit) is None:
        return False
    restarts = sum(restarts_of(pod) for pod in pods if pod.phase == "Running")
    return restarts >= max(limit, 1) or (limit == 0 and any(pod.phase == "Failed" for pod in pods))


def _written(job: Obj, role: str, counts: Counter[str]) -> Obj:
    selector = ",".join(f"{key}={value}" for key, value in objects.labels_of_role(job, role).items())
    return {"selector": selector, **{state: counts[state] or None for state in ("active", "succeeded", "failed")}}
