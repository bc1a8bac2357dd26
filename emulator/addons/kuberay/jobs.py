"""The RayJob controller. No Ray runs, so the RayJob's annotations say how long its job takes, and how it ends."""

from typing import NamedTuple

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS
from apiserver.model.core.pod import JOB
from apiserver.model.emulation.behaviour import DURATION, EXIT_CODE
from apiserver.model.kinds import JOBS
from apiserver.model.objects import EMPTY, Obj, key_of, merge_patch
from apiserver.model.values.duration import parse_duration
from apiserver.model.values.randomness import generated_name, stable_hash
from emulator.addons.base.fields import annotations_of, labels_of, status_as
from emulator.addons.base.operator import Operator, child_of
from emulator.addons.base.pod_groups import VOLCANO, ensure_group
from emulator.addons.base.templates import in_job, tagged
from emulator.addons.kuberay import api, gangs, templates
from emulator.addons.kuberay.api import ClusterStatus, JobSpec, JobStatus
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.children import Children
from emulator.controllers.base.conditions import holds
from emulator.controllers.base.reconciler import count_of, is_deleted

_ENDS = ("Complete", "Failed")
_CLEARED = dict.fromkeys(
    ("jobStatus", "jobId", "rayClusterName", "rayClusterStatus", "rayJobInfo", "reason", "message")
)


class _Job(NamedTuple):
    """A RayJob during a sync, with its cluster and its submitter's Job if they exist."""

    obj: Obj
    spec: JobSpec
    status: JobStatus
    cluster: Obj | None
    submitter: Obj | None


class RayJobController(Operator):
    """Takes each RayJob through its stages: it makes a cluster, submits the job, and cleans up."""

    resource, source = api.RAY_JOBS, "rayjob-controller"

    def __init__(self, context: Context, caches: Caches, batch_scheduler: str) -> None:
        super().__init__(context, caches)
        self._batch_scheduler = batch_scheduler
        self._submitters = Children(caches, JOBS, api.JOB_KIND.name, self.enqueue)
        self._users: dict[str, set[str]] = {}  # by the key of a cluster: the keys of the jobs that have named it
        self._clusters = caches.watch(api.RAY_CLUSTERS, self._cluster_changed)

    async def sync(self, obj: Obj) -> None:
        spec, status = api.job_spec_of(obj), status_as(obj, JobStatus)
        if is_deleted(obj) or spec.managed_by not in ("", api.CONTROLLER):
            return
        cluster_key, stage = f"{obj['metadata']['namespace']}/{status.ray_cluster_name}", status.job_deployment_status
        if status.ray_cluster_name and (stage not in _ENDS or cluster_key in self._clusters):
            self._users.setdefault(cluster_key, set()).add(key_of(obj))
        job = _Job(obj, spec, status, self._clusters.get(cluster_key), next(iter(self._submitters.of(obj)), None))
        changes: Obj = {}
        if stage in ("", "Suspended"):
            changes = _stage("Suspended") if spec.suspend else self._initialize(job)
        elif stage in ("Suspending", "Retrying"):
            changes = await self._tear_down(job)
        elif stage in _ENDS:
            await self._clean_up(job)
        elif stage in ("Initializing", "Waiting", "Running"):
            changes = _stage("Suspending") if spec.suspend else self._timed_out(job) or await self._advance(job)
        await self.report(obj, changes)

    def _initialize(self, job: _Job) -> Obj:
        metadata = job.obj["metadata"]
        entropy = stable_hash(f"{metadata['uid']}/{metadata['generation']}/{job.status.failed}")
        cluster = job.spec.cluster_selector.get(api.CLUSTER) or generated_name(f"{metadata['name']}-", entropy)
        job_id = job.spec.job_id or generated_name(f"{metadata['name']}-", entropy >> 32)
        return _stage("Initializing", rayClusterName=cluster, jobId=job_id, startTime=self.clock.timestamp())

    def _timed_out(self, job: _Job) -> Obj | None:
        spec, since = job.spec, job.status.start_time
        if self.has_passed(job.obj, spec.active_deadline_seconds, since):
            return self._failure(job, "DeadlineExceeded", "The RayJob has passed the activeDeadlineSeconds")
        is_starting = job.status.job_deployment_status != "Running"
        if is_starting and self.has_passed(job.obj, spec.pre_running_deadline_seconds, since):
            return self._failure(
                job, "PreRunningDeadlineExceeded", "The RayJob has passed the preRunningDeadlineSeconds"
            )
        return None

    async def _advance(self, job: _Job) -> Obj:
        """Make what the job's stage needs, and return the changes to its status."""
        obj, spec, stage = job.obj, job.spec, job.status.job_deployment_status
        if stage == "Initializing":
            await self._ensure_group(job, is_needed=True)
        if job.cluster is None:
            if spec.own_cluster:
                await self.create(obj, api.RAY_CLUSTERS, _cluster_for(job), reason="FailedToCreateRayCluster")
                self.event(obj, "CreatedRayCluster", f"Created RayCluster {job.status.ray_cluster_name}")
            else:
                self.event(
                    obj, "RayClusterNotFound", f"There is no RayCluster {job.status.ray_cluster_name}", "Warning"
                )
            return {}
        cluster = status_as(job.cluster, ClusterStatus)
        seen = {"rayClusterStatus": {"state": cluster.state or None, "head": {"podName": cluster.head_name or None}}}
        if stage == "Running":
            return self._follow(job, cluster) | seen
        if cluster.state != "ready":
            return seen
        if spec.submission_mode == "InteractiveMode" and not spec.job_id:
            return _stage("Waiting") | seen
        if spec.submission_mode == "K8sJobMode" and job.submitter is None:
            await self.create(obj, JOBS, self._submitter_for(job, job.cluster), reason="FailedToCreateRayJobSubmitter")
        return _stage("Running", **({"jobId": spec.job_id} if spec.job_id else {})) | seen

    def _follow(self, job: _Job, cluster: ClusterStatus) -> Obj:
        """Return the changes to the status of a job that has been submitted."""
        tags, before = annotations_of(job.obj), job.status.ray_cluster_status
        started = job.status.ray_job_info.start_time if job.status.ray_job_info else None
        if before and before.head_name not in ("", cluster.head_name):
            return self._failure(job, "AppFailed", "The head pod was lost, and the job with it", jobStatus="FAILED")
        if job.spec.submission_mode != "K8sJobMode":
            has_begun = True
            has_ended = self.has_passed(job.obj, parse_duration(tags[DURATION]) if DURATION in tags else None, started)
        elif job.submitter and holds(job.submitter, "Failed"):
            return self._failure(job, "SubmissionFailed", "Job submission has failed")
        else:
            has_begun = count_of(job.submitter or EMPTY, "ready") > 0
            has_ended = holds(job.submitter or EMPTY, "Complete")
        now = self.clock.timestamp()
        if has_ended and int(tags.get(EXIT_CODE, 0)):
            message = f"Job entrypoint command failed with exit code {tags[EXIT_CODE]}"
            return self._failure(job, "AppFailed", message, jobStatus="FAILED", rayJobInfo={"endTime": now})
        if has_ended:
            return _stage("Complete", jobStatus="SUCCEEDED", succeeded=1, endTime=now, rayJobInfo={"endTime": now})
        return {"jobStatus": "RUNNING", "rayJobInfo": {"startTime": now}} if has_begun and not started else {}

    def _failure(self, job: _Job, reason: str, message: str, **more: object) -> Obj:
        changes = {"reason": reason, "message": message, "failed": job.status.failed + 1, **more}
        if job.status.failed < job.spec.backoff_limit and reason != "DeadlineExceeded":
            return _stage("Retrying") | changes
        return _stage("Failed", endTime=self.clock.timestamp()) | changes

    async def _tear_down(self, job: _Job) -> Obj:
        """Remove the cluster and the submitter, and once both are gone, forget the attempt."""
        cluster = job.cluster if job.spec.own_cluster else None
        await self.delete(job.obj, api.RAY_CLUSTERS, *filter(None, [cluster]))
        await self.delete(job.obj, JOBS, *filter(None, [job.submitter]))
        if cluster or job.submitter:
            return {}
        await self._ensure_group(job, is_needed=False)
        return _CLEARED | _stage("Suspended" if job.status.job_deployment_status == "Suspending" else None)

    async def _clean_up(self, job: _Job) -> None:
        obj, cluster = job.obj, job.cluster
        if job.spec.own_cluster is None:
            return
        due = {policy for policy, ttl in _deletions(job) if self.has_passed(obj, ttl, job.status.end_time)}
        if "DeleteSelf" in due:
            await self.delete(obj, self.resource, obj)
            return
        if cluster and "DeleteCluster" in due:
            await self.delete(obj, api.RAY_CLUSTERS, cluster)
        elif cluster and "DeleteWorkers" in due:
            groups = cluster["spec"].get("workerGroupSpecs", [])
            if (suspended := [each | {"suspend": True} for each in groups]) != groups:
                await self.change(
                    obj, requests.patch(api.RAY_CLUSTERS, cluster, {"spec": {"workerGroupSpecs": suspended}})
                )
        await self._ensure_group(job, is_needed=False)

    async def _ensure_group(self, job: _Job, is_needed: bool) -> None:
        """Keep Volcano's PodGroup. One that the job no longer needs shrinks to what is left of the cluster."""
        name, own = gangs.group_name(self._batch_scheduler, job.obj), job.spec.own_cluster
        if not (name and own):
            return
        if is_needed:
            has_submitter = job.spec.submission_mode in ("K8sJobMode", "SidecarMode")
            others = [templates.submitter_template(job.spec, own)] if has_submitter else []
            wanted = gangs.group_for(VOLCANO, job.obj, name, own, *others)
        else:
            wanted = gangs.group_for(VOLCANO, job.obj, name, api.cluster_spec_of(job.cluster) if job.cluster else None)
        if is_needed or key_of(wanted) in self.caches.watch(VOLCANO_GROUPS):
            await ensure_group(self, job.obj, VOLCANO_GROUPS, wanted)

    def _submitter_for(self, job: _Job, cluster: Obj) -> Obj:
        """Return the Job whose pod submits the job, and follows it to its end."""
        obj, name, tags = job.obj, job.obj["metadata"]["name"], annotations_of(job.obj)
        template = templates.submitter_template(job.spec, api.cluster_spec_of(cluster))
        template = tagged(in_job(template, name, 1), annotations={DURATION: tags[DURATION]} if DURATION in tags else {})
        if job.spec.own_cluster:
            template = gangs.scheduled(template, self._batch_scheduler, obj, "submittergroup")
        limit = (job.spec.submitter_config or api.SubmitterConfig()).backoff_limit
        return child_of(obj, name, {"template": template, "backoffLimit": limit}, _origin(obj) | api.CREATED_BY)

    def _cluster_changed(self, old: Obj | None, new: Obj | None) -> None:
        cluster = new or old
        assert cluster
        for key in sorted(self._users.pop(key_of(cluster), ())):  # a job's sync asks again
            self.enqueue(key)


def _stage(stage: str | None, **more: object) -> Obj:
    return {"jobDeploymentStatus": stage, **more}


def _origin(job: Obj) -> Obj:
    return {api.ORIGIN_NAME: job["metadata"]["name"], api.ORIGIN_KIND: api.JOB_KIND.name}


def _cluster_for(job: _Job) -> Obj:
    obj, own = job.obj, job.spec.ray_cluster_spec
    assert own
    head = templates.with_sidecar(job.spec, own, own.head_group_spec.template)
    spec = merge_patch(obj["spec"]["rayClusterSpec"], {"headGroupSpec": {"template": head}})
    labels = labels_of(obj) | _origin(obj) | {api.SUBMISSION_MODE: job.spec.submission_mode}
    return child_of(obj, job.status.ray_cluster_name, spec, labels, {JOB: obj["metadata"]["name"]})


def _deletions(job: _Job) -> list[tuple[str, int]]:
    """Return each deletion policy that applies to a job that has ended, with its delay in seconds."""
    spec, strategy, status = job.spec, job.spec.deletion_strategy, job.status
    if strategy is None:
        return [("DeleteCluster", spec.ttl_seconds_after_finished)] if spec.shutdown_after_job_finishes else []
    if rule := {"SUCCEEDED": strategy.on_success, "FAILED": strategy.on_failure}.get(status.job_status):
        return [(rule.policy, spec.ttl_seconds_after_finished)]
    return [
        (each.policy, each.condition.ttl_seconds)
        for each in strategy.deletion_rules
        if each.condition.job_status == status.job_status
        or each.condition.job_deployment_status == status.job_deployment_status
    ]
