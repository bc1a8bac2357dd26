"""The RayCluster controller."""

from collections import defaultdict

from apiserver.client.context import Context
from apiserver.model.core.pod import JOB, Pod
from apiserver.model.errors import ApiError
from apiserver.model.kinds import PODS
from apiserver.model.objects import Obj, key_of
from apiserver.model.values.quantity import format_amount
from emulator.addons.base.fields import annotations_of, labels_of, status_as
from emulator.addons.base.labelled_pods import LabelledPods, on_progress
from emulator.addons.base.operator import Conditions, Operator
from emulator.addons.base.pod_groups import VOLCANO, ensure_group, group_resource, total_requests
from emulator.addons.base.templates import in_job, releases, tagged, with_waiting_container
from emulator.addons.kuberay import api, gangs, templates
from emulator.addons.kuberay.api import ClusterSpec, ClusterStatus, WorkerGroup
from emulator.addons.kuberay.census import Census, is_head
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.conditions import holds
from emulator.controllers.base.reconciler import is_deleted
from emulator.controllers.workloads.pod_owner import pod_from

_WAITER = "wait-gcs-ready"  # the init container with which each worker waits for the head
_WAITER_SIZE = {"cpu": "200m", "memory": "256Mi"}
_READINESS_PROBE = {"exec": {"command": ["true"]}, "initialDelaySeconds": 10, "periodSeconds": 5}
_LONGEST_PREFIX = 50  # of a pod's name, before its node type


class RayClusterController(Operator):
    """Keeps one head and each group's workers for each RayCluster."""

    resource, source = api.RAY_CLUSTERS, "raycluster-controller"

    def __init__(self, context: Context, caches: Caches, batch_scheduler: str) -> None:
        super().__init__(context, caches)
        self._batch_scheduler = batch_scheduler
        self._censuses: dict[str, Census] = defaultdict(Census)
        self._settled: dict[str, Obj] = {}  # by key: the spec that the pods were last made to match, while they do
        self._sync_on_progress = on_progress(self.enqueue)
        self._pods = LabelledPods(caches, api.CLUSTER, self._pod_changed)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        if old and (new is None or new["metadata"]["uid"] != old["metadata"]["uid"]):
            self._settled.pop(key_of(old), None)
        super().changed(old, new)

    async def sync(self, obj: Obj) -> None:
        spec, key = api.cluster_spec_of(obj), key_of(obj)
        if is_deleted(obj) or spec.managed_by not in ("", api.CONTROLLER):
            return
        status = _status(obj, spec, self._censuses.get(key, Census()), Conditions(obj, self.clock.timestamp()))
        if self._settled.get(key) != obj["spec"]:
            self._settled[key] = obj["spec"]
            try:
                await self._settle(obj, spec)
            except ApiError:
                self._settled.pop(key, None)
                raise
        elif not spec.suspend:
            await self._ensure_group(obj, spec)
        await self.report(obj, status)

    async def _settle(self, cluster: Obj, spec: ClusterSpec) -> None:
        """Delete, create and release pods until they match the spec. This reads every pod of the cluster."""
        pods = list(self._pods.of(cluster).values())
        await self.delete(cluster, PODS, *(pod.raw for pod in pods if spec.suspend or pod.finished))
        if spec.suspend:
            return
        await self._ensure_group(cluster, spec)
        heads = list(filter(is_head, pods))
        has_head = any(holds(pod.raw, "Ready") for pod in heads)
        if not heads:
            await self.create_pods(cluster, [self._pod(cluster, spec, templates.head_template(spec), api.HEAD_GROUP)])
        for group in spec.worker_group_specs:
            workers = [pod for pod in pods if pod.labels.get(api.GROUP) == group.group_name and not is_head(pod)]
            await self._scale(cluster, spec, group, workers, has_head)
        if has_head:
            await self.change(cluster, *releases(pods, _WAITER))

    def _pod_changed(self, key: str, old: Pod | None, new: Pod | None) -> None:
        census = self._censuses[key]
        for pod, sign in ((old, -1), (new, 1)):
            if pod and key == f"{pod.namespace}/{pod.labels.get(api.CLUSTER)}":
                census.count(pod, sign)
        if not census.pods:
            del self._censuses[key]
        if not (old and new and old.labels == new.labels) or is_head(new) or new.finished or new.terminating:
            self._settled.pop(key, None)  # a worker that only starts or becomes ready changes nothing but the status
        self._sync_on_progress(key, old, new)

    async def _ensure_group(self, cluster: Obj, spec: ClusterSpec) -> None:
        """Keep the cluster's PodGroup. Under Volcano, a RayJob keeps that of its cluster."""
        scheduler = self._batch_scheduler
        if (name := gangs.group_name(scheduler, cluster)) and not (scheduler == VOLCANO and gangs.is_of_a_job(cluster)):
            await ensure_group(
                self, cluster, group_resource(scheduler), gangs.group_for(scheduler, cluster, name, spec)
            )

    async def _scale(
        self, cluster: Obj, spec: ClusterSpec, group: WorkerGroup, pods: list[Pod], has_head: bool
    ) -> None:
        named = [pod for pod in pods if pod.name in group.scale_strategy.workers_to_delete]
        kept = [pod for pod in pods if pod not in named]
        live = [pod for pod in kept if not (pod.terminating or pod.finished)]
        # While Ray's autoscaler is on, only the workers that it names are removed.
        surplus = live[group.pods :] if group.suspend or not spec.enable_in_tree_autoscaling else []
        await self.delete(cluster, PODS, *(pod.raw for pod in (*named, *surplus)))
        if (missing := group.pods - len(kept)) > 0:
            resources = {"limits": _WAITER_SIZE, "requests": _WAITER_SIZE}
            waiter = {"name": _WAITER, "image": templates.image_of(group.template), "resources": resources}
            template = with_waiting_container(group.template, waiter, None if has_head else "head")
            await self.create_pods(cluster, [self._pod(cluster, spec, template, group.group_name)] * missing)

    def _pod(self, cluster: Obj, spec: ClusterSpec, template: Obj, group: str) -> Obj:
        name, node_type = cluster["metadata"]["name"], "head" if group == api.HEAD_GROUP else "worker"
        usual = {"ray.io/is-ray-node": "yes", "ray.io/identifier": f"{name}-{node_type}"[-63:].lstrip("-.")}
        usual |= {"app.kubernetes.io/name": "kuberay", **api.CREATED_BY}
        labels = usual | labels_of(template) | {api.CLUSTER: name, api.NODE_TYPE: node_type, api.GROUP: group}
        ray, *others = template["spec"]["containers"]
        template = tagged(template, labels, containers=[{"readinessProbe": _READINESS_PROBE, **ray}, *others])
        template = in_job(template, annotations_of(cluster).get(JOB, name), spec.pods)
        pod = pod_from(gangs.scheduled(template, self._batch_scheduler, cluster, group), cluster, "")
        prefix = name if node_type == "head" else f"{name}-{group}"
        pod["metadata"]["generateName"] = f"{prefix[:_LONGEST_PREFIX]}-{node_type}-".lower()
        return pod


def _status(cluster: Obj, spec: ClusterSpec, census: Census, conditions: Conditions) -> Obj:
    groups, heads = spec.worker_group_specs, list(census.heads)
    wanted = total_requests([(spec.head_group_spec.template, 1), *((each.template, each.pods) for each in groups)])
    state = status_as(cluster, ClusterStatus).state
    if spec.suspend and not census.pods:
        state = "suspended"
        conditions.clear("RayClusterProvisioned", "RayClusterPodsProvisioning", "RayCluster has been suspended")
        conditions.set("RayClusterSuspended", "RayClusterSuspended")
    elif not spec.suspend:
        conditions.clear("RayClusterSuspended")
        state = "" if state == "suspended" else state
        if census.ready + census.ready_heads == census.pods >= spec.pods:  # a cluster that has been ready stays so
            state = "ready"
            conditions.set("RayClusterProvisioned", "AllPodRunningAndReadyFirstTime")
    if census.ready_heads:
        conditions.set("HeadPodReady", "HeadPodRunningAndReady")
    else:
        conditions.clear("HeadPodReady", "Unknown" if heads else "HeadPodNotFound")
    return {
        "state": state or None,
        "head": {"podName": heads[0]} if heads else None,
        "desiredWorkerReplicas": spec.pods - 1 or None,
        "availableWorkerReplicas": census.running or None,
        "readyWorkerReplicas": census.ready or None,
        "desiredCPU": format_amount("cpu", wanted.get("cpu", 0)),
        "desiredMemory": format_amount("memory", wanted.get("memory", 0)),
        "desiredGPU": str(sum(amount for name, amount in wanted.items() if name.endswith("gpu"))),
        "conditions": conditions.items or None,
    }
