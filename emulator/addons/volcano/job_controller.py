"""The controller of Volcano's Jobs."""

from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import dataclass, field

from apiserver.client.client import Client
from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.apis.volcano import phase_of
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS
from apiserver.model.core.pod import Pod
from apiserver.model.errors import ApiError
from apiserver.model.kinds import PODS, PRIORITY_CLASSES
from apiserver.model.objects import EMPTY, Obj, controller_of, key_of, object_key, parse_timestamp
from apiserver.model.requests import Request
from apiserver.model.values.duration import parse_duration
from emulator.addons.volcano import policies
from emulator.addons.volcano.job import VOLCANO_JOBS, JobSpec, TaskSpec, job_spec
from emulator.addons.volcano.objects import VERSION, group_for, group_name, pod_for, pod_name
from emulator.addons.volcano.policies import Incident
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.reconciler import Reconciler, is_deleted

_PHASE_AFTER = {
    "RestartJob": "Restarting",
    "AbortJob": "Aborting",
    "TerminateJob": "Terminating",
    "CompleteJob": "Completing",
}
_ONCE_EMPTY = {"Aborting": "Aborted", "Terminating": "Terminated", "Completing": "Completed"}
_FINISHED = ("Completed", "Failed", "Terminated")
_KEPT_IN_STEP = ("minMember", "minTaskMember", "minResources", "priorityClassName")
_OWNER_VERSION = "batch.volcano.sh/v1alpha1"


@dataclass(slots=True)
class _Record:
    pods: dict[str, Pod] = field(default_factory=dict)  # by name
    # The failures and evictions that no action has answered, each with its pod's version of the Job. One is dropped
    # when a pod of the same name runs.
    troubles: dict[Incident, str | None] = field(default_factory=dict)
    dismissed: set[str] = field(default_factory=set)  # the UIDs of pods that this controller has deleted
    first_seen: dict[Incident, float] = field(default_factory=dict)  # for policies with a timeout

    def forget_troubles(self, names: Container[str]) -> None:
        self.troubles = {each: version for each, version in self.troubles.items() if each.pod not in names}


@dataclass(slots=True)
class _Status:
    phase: str
    version: int
    retries: int
    since: str


class VolcanoJobController(Reconciler):
    """Makes a Job's PodGroup, then its pods once the group is enqueued, and applies its lifecycle policies."""

    resource, source = VOLCANO_JOBS, "vc-controller-manager"
    workers = 3

    def __init__(self, context: Context, caches: Caches, volcano_client: Client) -> None:
        super().__init__(context, caches)
        self._volcano_client = volcano_client
        self._records: dict[str, _Record] = defaultdict(_Record)  # by the Job's UID
        self._groups = caches.watch(VOLCANO_GROUPS, self._group_changed)
        self._classes = caches.watch(PRIORITY_CLASSES)
        caches.pod_handlers.append(self._pod_changed)
        for pod in caches.pods.values():
            self._pod_changed(None, pod)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        super().changed(old, new)
        if old and new is None:
            self._records.pop(old["metadata"]["uid"], None)

    def client_for(self, owner: Obj, request: Request) -> Client:
        if request.resource != PODS and self.limit_on(owner):
            return self._volcano_client
        return super().client_for(owner, request)

    async def sync(self, obj: Obj) -> None:
        if is_deleted(obj):
            return
        spec, record, status = job_spec(obj), self._records[obj["metadata"]["uid"]], _status_of(obj)
        before = status.phase
        if status.phase in ("Pending", "Running"):
            await self._keep_going(obj, spec, record, status)
        else:
            await self._wind_down(obj, spec, record, status)
        if status.phase != before or not status.since:
            status.since = self.clock.timestamp()
        await self.report(obj, _written(spec, record, status))
        if status.phase in _FINISHED and spec.ttl_seconds_after_finished is not None:
            left = parse_timestamp(status.since) + spec.ttl_seconds_after_finished - self.clock.unix_time()
            if left > 1e-3:
                self.enqueue(key_of(obj), left)
            else:
                await self.change(obj, requests.delete(VOLCANO_JOBS, obj))

    async def _keep_going(self, job: Obj, spec: JobSpec, record: _Record, status: _Status) -> None:
        group = self._group_of(job)
        due = self._due_actions(job, spec, record, status, group)
        if due:
            await self._act(job, spec, record, status, due)
            return
        wanted = group_for(job, spec, self._priority_of)
        if group is None:
            await self.change(job, requests.create(VOLCANO_GROUPS, wanted))
        elif any(group["spec"].get(key) != wanted["spec"].get(key) for key in _KEPT_IN_STEP):
            changes = dict.fromkeys(_KEPT_IN_STEP) | wanted["spec"]
            changes["minResources"] = dict.fromkeys(group["spec"].get("minResources", ())) | changes["minResources"]
            await self.change(job, requests.patch(VOLCANO_GROUPS, group, {"spec": changes}))
        if group and phase_of(group) != "Pending":
            await self._sync_pods(job, spec, record, status.version)
        status.phase = policies.next_phase(spec, status.phase, policies.phases_by_task(spec, record.pods.values()))

    async def _act(self, job: Obj, spec: JobSpec, record: _Record, status: _Status, due: dict[Incident, str]) -> None:
        """Take the first action on the whole Job, or else restart the parts that are due, which counts as one retry."""
        whole = next((action for action in due.values() if action in _PHASE_AFTER), None)
        for action in [whole] if whole else dict.fromkeys(due.values()):
            self.event(job, "ExecuteAction", f"Start to execute action {action} ")
        if whole:
            status.version += 1
            record.troubles.clear()
        else:
            pods = record.pods.values()
            doomed = [p for p in pods if any(policies.is_restarted(spec, p, act, each) for each, act in due.items())]
            await self._delete(job, record, doomed)
            record.forget_troubles({*(pod.name for pod in doomed), *(incident.pod for incident in due)})
        record.first_seen = {each: since for each, since in record.first_seen.items() if each not in due}
        status.phase = _PHASE_AFTER[whole] if whole else "Restarting"
        status.retries += status.phase == "Restarting"

    async def _sync_pods(self, job: Obj, spec: JobSpec, record: _Record, version: int) -> None:
        wanted = {pod_name(job, task, index): (task, index) for task in spec.tasks for index in range(task.replicas)}
        await self._delete(job, record, [pod for name, pod in record.pods.items() if name not in wanted])
        startable = {task.name for task in policies.startable(spec, record.pods.values())}
        missing = [each for name, each in wanted.items() if name not in record.pods and each[0].name in startable]
        pods = [pod_for(job, spec, task, index, version) for task, index in missing]
        for reply in await self.write(job, *(requests.create(PODS, pod) for pod in pods)):
            if not reply.ok:
                self.event(job, "FailedCreate", f"Error creating pods: {reply.body['message']}", "Warning")
                raise ApiError(403, "Forbidden", reply.body["message"])  # so that a name clash, too, backs off

    async def _wind_down(self, job: Obj, spec: JobSpec, record: _Record, status: _Status) -> None:
        """Delete the PodGroup, and on a restart the pods of earlier versions, or else those that have not ended."""
        restarts = status.phase == "Restarting" and status.retries < spec.max_retry
        pods = list(record.pods.values())
        doomed = [pod for pod in pods if (not _is_current(pod, status) if restarts else not pod.finished)]
        if (group := self._group_of(job)) and (not restarts or len(doomed) == len(pods)):
            await self.change(job, requests.delete(VOLCANO_GROUPS, group))
        await self._delete(job, record, doomed)
        leaving = sum(pod.terminating or pod.uid in record.dismissed for pod in record.pods.values())
        if restarts:
            status.phase = "Pending" if spec.pods - leaving >= spec.min_available else status.phase
        elif status.phase == "Restarting":
            status.phase = "Failed"
        elif status.phase in _ONCE_EMPTY and all(pod.finished and not pod.terminating for pod in record.pods.values()):
            status.phase = _ONCE_EMPTY[status.phase]

    def _due_actions(
        self, job: Obj, spec: JobSpec, record: _Record, status: _Status, group: Obj | None
    ) -> dict[Incident, str]:
        due: dict[Incident, str] = {}
        if not (spec.policies or any(task.policies for task in spec.tasks)):
            return due
        current = [pod for pod in record.pods.values() if _is_current(pod, status) and pod.uid not in record.dismissed]
        incidents = [incident for incident, version in record.troubles.items() if version == str(status.version)]
        incidents += policies.incidents_among(spec, current)
        # Upstream's event has no version, so it counts as outdated once the Job has been restarted.
        incidents += [Incident("Unknown")] if group and phase_of(group) == "Unknown" and not status.version else []
        now = self.clock.now()
        record.first_seen = {incident: record.first_seen.get(incident, now) for incident in incidents}
        for incident, since in record.first_seen.items():
            policy = policies.policy_for(spec, incident)
            if policy and (policy.action in _PHASE_AFTER or (policy.action != "ResumeJob" and incident.task)):
                if (left := since + parse_duration(policy.timeout or "0s") - now) <= 1e-6:
                    due[incident] = policy.action
                else:
                    self.enqueue(key_of(job), left)
        return due

    async def _delete(self, job: Obj, record: _Record, pods: list[Pod]) -> None:
        doomed = [pod for pod in pods if not pod.terminating]
        record.dismissed.update(pod.uid for pod in doomed)
        await self.change(job, *(requests.delete(PODS, pod.raw) for pod in doomed))

    def _group_of(self, job: Obj) -> Obj | None:
        return self._groups.get(object_key(job["metadata"]["namespace"], group_name(job)))

    def _priority_of(self, task: TaskSpec) -> int:
        return int(self._classes.get(task.template["spec"].get("priorityClassName", ""), EMPTY).get("value", 0))

    def _group_changed(self, old: Obj | None, new: Obj | None) -> None:
        group = new or old
        if group and (owner := controller_of(group)) and not (old and new and phase_of(old) == phase_of(new)):
            self.enqueue(object_key(group["metadata"]["namespace"], owner["name"]))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        if not (pod and pod.owner and pod.owner["apiVersion"] == _OWNER_VERSION):
            return
        key, record = object_key(pod.namespace, pod.owner["name"]), self._records[pod.owner["uid"]]
        is_news, version = pod.uid not in record.dismissed, pod.annotations.get(VERSION)
        if is_news and pod.phase == "Failed" and not (new and old and old.phase == "Failed"):
            record.troubles[policies.incident_of("PodFailed", pod)] = version
        if new:
            record.pods[pod.name] = new
            if record.troubles and new.phase == "Running" and not new.terminating:
                record.forget_troubles({pod.name})
        else:
            record.pods.pop(pod.name, None)
            if is_news:
                record.troubles[policies.incident_of("PodEvicted", pod)] = version
            record.dismissed.discard(pod.uid)
            if not record.pods and key not in self.objects:
                del self._records[pod.owner["uid"]]
        self.enqueue(key)


def _is_current(pod: Pod, status: _Status) -> bool:
    return pod.annotations.get(VERSION) == str(status.version)


def _status_of(job: Obj) -> _Status:
    """Parse a Job's status. A status that another client has garbled counts as a new Job's."""
    try:
        status = job["status"]
        state = status["state"]
        parse_timestamp(since := state["lastTransitionTime"])
        return _Status(str(state["phase"]), int(status.get("version", 0)), int(status.get("retryCount", 0)), since)
    except (KeyError, TypeError, ValueError):
        return _Status("Pending", 0, 0, "")


def _written(spec: JobSpec, record: _Record, status: _Status) -> Obj:
    counts = Counter("terminating" if pod.terminating else pod.phase.lower() for pod in record.pods.values())
    return {
        "state": {"phase": status.phase, "lastTransitionTime": status.since},
        "minAvailable": spec.min_available,
        "version": status.version or None,
        "retryCount": status.retries or None,
        **{name: counts[name] or None for name in ("pending", "running", "succeeded", "failed", "terminating")},
    }
