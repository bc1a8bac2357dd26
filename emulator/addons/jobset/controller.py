"""The JobSet controller."""

from dataclasses import dataclass, field

from msgspec import to_builtins

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import JOBS, PODS, VOLUME_CLAIMS
from apiserver.model.objects import Obj, key_of
from apiserver.model.requests import Request
from emulator.addons.base.fields import annotations_of, labels_of, status_as
from emulator.addons.base.labelled_pods import LabelledPods
from emulator.addons.base.operator import Conditions, Operator
from emulator.addons.jobset import api, jobs, policies
from emulator.addons.jobset.api import JobSetSpec, JobSetStatus, ReplicatedJobStatus
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.children import Children
from emulator.controllers.base.conditions import disruption_target, holds, set_conditions
from emulator.controllers.base.reconciler import count_of, is_deleted
from emulator.controllers.workloads.job.rules import COMPLETION_INDEX

_RESTARTING = "RestartingJobSet"
_PLACEMENT_FIELDS = ("nodeSelector", "tolerations", "schedulingGates")  # may change while a Job is suspended


@dataclass
class _Sync:
    """One JobSet during a sync, with its Jobs by state. `status` and `conditions` are changed, and then written."""

    obj: Obj
    spec: JobSetSpec
    status: JobSetStatus
    conditions: Conditions
    active: list[Obj] = field(default_factory=list)
    failed: list[Obj] = field(default_factory=list)
    previous: list[Obj] = field(default_factory=list)  # of an earlier attempt
    names: set[str] = field(default_factory=set)  # of all its Jobs


class JobSetController(Operator):
    """Creates, suspends and restarts the Jobs of each JobSet."""

    resource, source = api.JOB_SETS, "jobset"

    def __init__(self, context: Context, caches: Caches) -> None:
        super().__init__(context, caches)
        self._jobs = Children(caches, JOBS, api.KIND.name, self.enqueue)
        self._misplaced: set[str] = set()  # the keys of JobSets in which an exclusive Job's first pod has a new node
        self._pods = LabelledPods(caches, api.NAME, self._pod_changed)

    async def sync(self, obj: Obj) -> None:
        spec = api.spec_of(obj)
        if is_deleted(obj) or spec.managed_by not in ("", api.CONTROLLER):
            return
        sync = _Sync(obj, spec, status_as(obj, JobSetStatus), Conditions(obj, self.clock.timestamp()))
        _count_jobs(sync, self._jobs.of(obj))
        if end := sync.status.condition("Completed", "Failed"):
            await self.delete(obj, JOBS, *sync.active, propagation="Foreground")
            if self.has_passed(obj, spec.ttl_seconds_after_finished, end.last_transition_time):
                await self.delete(obj, self.resource, obj, propagation="Foreground")
        else:
            await self._keep_going(sync)
        await self.report(obj, _written(sync))

    async def _keep_going(self, sync: _Sync) -> None:
        await self.delete(sync.obj, JOBS, *sync.previous, propagation="Foreground")
        if not sync.spec.suspend and api.are_all_ready(sync.spec, sync.status):
            sync.conditions.clear(_RESTARTING, "JobsReady", "all jobs are ready")
        if sync.failed:
            self._apply_failure_policy(sync)
        elif policies.has_succeeded(sync.spec, sync.status.by_name):
            self._end(sync, "Completed", "AllJobsCompleted", "jobset completed successfully")
        else:
            await self._create_shared_objects(sync)
            await self._start_jobs(sync)
            await self._suspend_or_resume(sync)
            await self._evict_misplaced_pods(sync.obj)

    def _apply_failure_policy(self, sync: _Sync) -> None:
        policy, status = sync.spec.failure_policy, sync.status
        rule, job = policies.rule_for(policy.rules if policy else [], sync.failed)
        action, first = rule.action if rule else "RestartJobSet", f"(first failed job: {job['metadata']['name']})"
        reason, message = f"{action}FailurePolicyAction", f"applying {action} failure policy action {first}"
        counts = not action.endswith("IgnoreMaxRestarts")
        alone = sum(sum(each.job_restarts_count_towards_max or ()) for each in status.by_name.values())
        if policy is None:
            self._end(sync, "Failed", "FailedJobs", f"jobset failed due to one or more job failures {first}")
        elif action == "FailJobSet":
            self._end(sync, "Failed", reason, message)
        elif counts and status.restarts_count_towards_max + alone >= policy.max_restarts:
            self._end(
                sync, "Failed", "ReachedMaxRestarts", f"jobset failed due to reaching max number of restarts {first}"
            )
        else:
            self.event(sync.obj, reason, message, "Warning")
            if action.startswith("RestartJobSet"):
                status.restarts += 1
                status.restarts_count_towards_max += counts
                sync.conditions.set(
                    _RESTARTING, f"FailurePolicy_{rule.name}" if rule else "DefaultFailurePolicy", message
                )
            else:
                _restart_alone(sync, job, counts)

    def _end(self, sync: _Sync, type_: str, reason: str, message: str) -> None:
        sync.conditions.clear(_RESTARTING, f"JobSet{type_}", message)
        self._announce(sync, type_, reason, message)

    def _announce(self, sync: _Sync, type_: str, reason: str, message: str) -> None:
        if sync.conditions.set(type_, reason, message):
            self.event(sync.obj, reason, message, "Warning" if type_ == "Failed" else "Normal")

    async def _create_shared_objects(self, sync: _Sync) -> None:
        obj, existing = sync.obj, self.caches.watch(VOLUME_CLAIMS)
        if sync.spec.network.enable_dns_hostnames:
            await self.ensure_service(obj, jobs.subdomain_of(obj, sync.spec), {api.NAME: obj["metadata"]["name"]})
        claims = (each for each in jobs.claims_of(obj, sync.spec).values() if key_of(each) not in existing)
        await self.create(obj, VOLUME_CLAIMS, *claims, reason="PVCCreationFailed")

    async def _start_jobs(self, sync: _Sync) -> None:
        obj, spec, counts = sync.obj, sync.spec, sync.status.by_name
        if not (sync.previous and spec.failure_policy and spec.failure_policy.restart_strategy == "BlockingRecreate"):
            missing = (
                jobs.job_for(obj, spec, sync.status, position, index)
                for position in policies.startable(spec, counts)
                for index in range(spec.replicated_jobs[position].replicas)
                if jobs.job_name(obj, spec.replicated_jobs[position], index) not in sync.names
            )
            await self.create(obj, JOBS, *missing, reason="JobCreationFailed")
        if spec.is_in_order and not spec.suspend:
            is_done = all(counts[each.name].started == each.replicas for each in spec.replicated_jobs)
            stage, other = ("Completed", "InProgress") if is_done else ("InProgress", "Completed")
            sync.conditions.clear(f"StartupPolicy{other}")
            message = f"in order startup policy {'has completed' if is_done else 'is in progress'}"
            self._announce(sync, f"StartupPolicy{stage}", f"InOrderStartupPolicy{stage}", message)

    async def _suspend_or_resume(self, sync: _Sync) -> None:
        obj, spec = sync.obj, sync.spec
        if spec.suspend:
            running = (job for job in sync.active if not job["spec"]["suspend"])
            await self.change(obj, *(requests.patch(JOBS, job, {"spec": {"suspend": True}}) for job in running))
            sync.conditions.clear(_RESTARTING, "JobSetSuspended", "jobset is suspended")
            self._announce(sync, "Suspended", "SuspendedJobs", "jobset is suspended")
            return
        positions = {spec.replicated_jobs[each].name: each for each in policies.startable(spec, sync.status.by_name)}
        batch: list[Request] = []
        for job in sync.active:
            replicated, index = _place_of(job)
            if job["spec"]["suspend"] and replicated in positions:
                batch += _resumption(job, jobs.job_for(obj, spec, sync.status, positions[replicated], index))
        await self.change(obj, *batch)
        if sync.conditions.clear("Suspended", "ResumeJobs", "jobset is resumed"):
            self.event(obj, "ResumeJobs", "jobset is resumed")

    def _pod_changed(self, key: str, old: Pod | None, new: Pod | None) -> None:
        if new and new.node and not (old and old.node) and _is_leader(new):
            self._misplaced.add(key)
            self.enqueue(key)

    async def _evict_misplaced_pods(self, obj: Obj) -> None:
        """Delete the pods that were sent to the domain of an earlier first pod, so that they follow the new one."""
        if key_of(obj) not in self._misplaced:
            return
        self._misplaced.remove(key_of(obj))
        pods = [pod for pod in self._pods.of(obj).values() if not (pod.finished or pod.terminating)]
        nodes = {pod.labels.get(api.JOB_KEY): self.caches.nodes.get(pod.node) for pod in pods if _is_leader(pod)}
        why = disruption_target("ExclusivePlacementViolation", "Pod violated JobSet exclusive placement policy")
        for pod in pods:
            node, key = nodes.get(pod.labels.get(api.JOB_KEY)), pod.annotations.get(api.EXCLUSIVE_TOPOLOGY, "")
            domain = pod.raw["spec"].get("nodeSelector", {}).get(key)
            if node and domain and node.labels.get(key) != domain:
                marking = set_conditions(PODS, pod.raw, self.clock.timestamp(), why)
                await self.change(obj, marking, requests.delete(PODS, pod.raw))


def _is_leader(pod: Pod) -> bool:
    return api.EXCLUSIVE_TOPOLOGY in pod.annotations and pod.annotations.get(COMPLETION_INDEX) == "0"


def _number(job: Obj, label: str) -> int:
    text = labels_of(job).get(label, "")
    return int(text) if text.isdecimal() else 0


def _place_of(job: Obj) -> tuple[str, int]:
    return labels_of(job).get(api.REPLICATED_JOB, ""), _number(job, api.JOB_INDEX)


def _count_jobs(sync: _Sync, children: list[Obj]) -> None:
    """Sort the Jobs by state, and count them in the status."""
    before, counts = sync.status.by_name, {}
    for name in (each.name for each in sync.spec.replicated_jobs):
        old = before.get(name) or ReplicatedJobStatus(name=name)
        counts[name] = ReplicatedJobStatus(
            name=name, job_restarts=old.job_restarts, job_restarts_count_towards_max=old.job_restarts_count_towards_max
        )
    for job in children:
        (replicated, index), spec = _place_of(job), job["spec"]
        sync.names.add(job["metadata"]["name"])
        was_restarted = _number(job, api.JOB_RESTART_ATTEMPT) < jobs.restarts_of_job(sync.status, replicated, index)
        if was_restarted or _number(job, api.RESTART_ATTEMPT) < sync.status.restarts:
            sync.previous.append(job)
        elif not (count := counts.get(replicated)):
            continue
        elif holds(job, "Complete"):
            count.succeeded += 1
        elif holds(job, "Failed"):
            count.failed += 1
            sync.failed.append(job)
        else:
            size = min(spec["parallelism"], spec.get("completions", spec["parallelism"]))
            count.ready += count_of(job, "ready") + count_of(job, "succeeded") >= size
            count.active += count_of(job, "active") > 0
            count.suspended += spec["suspend"]
            sync.active.append(job)
    sync.status.replicated_jobs_status = list(counts.values())


def _restart_alone(sync: _Sync, job: Obj, counts_towards_max: bool) -> None:
    name, index = _place_of(job)
    count, replicas = sync.status.by_name[name], next(e.replicas for e in sync.spec.replicated_jobs if e.name == name)

    def raised(restarts: list[int] | None) -> list[int]:
        known = dict(enumerate(restarts or ()))
        return [known.get(each, 0) + (each == index) for each in range(replicas)]

    count.job_restarts = raised(count.job_restarts)
    if counts_towards_max:
        count.job_restarts_count_towards_max = raised(count.job_restarts_count_towards_max)


def _resumption(job: Obj, wanted: Obj) -> list[Request]:
    """Return the requests that resume a Job, with the placement that its template has been given meanwhile."""
    old, new = job["spec"]["template"], wanted["spec"]["template"]
    spec = {key: new["spec"].get(key) for key in _PLACEMENT_FIELDS}
    spec["nodeSelector"] = dict.fromkeys(old["spec"].get("nodeSelector", ())) | (spec["nodeSelector"] or {})
    annotations = dict.fromkeys(annotations_of(old)) | annotations_of(new)
    template = {"metadata": {"labels": labels_of(new), "annotations": annotations}, "spec": spec}
    reset = [requests.patch_status(JOBS, job, {"startTime": None})] if "startTime" in job["status"] else []
    return [*reset, requests.patch(JOBS, job, {"spec": {"suspend": False, "template": template}})]


def _written(sync: _Sync) -> Obj:
    counts = to_builtins(sync.status.replicated_jobs_status)
    return {
        "conditions": sync.conditions.items or None,
        "restarts": sync.status.restarts,
        "restartsCountTowardsMax": sync.status.restarts_count_towards_max or None,
        "terminalState": next(filter(sync.conditions.holds, ("Completed", "Failed")), None),
        "replicatedJobsStatus": [{key: value for key, value in each.items() if value is not None} for each in counts],
    }
