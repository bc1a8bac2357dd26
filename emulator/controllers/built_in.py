"""kube-controller-manager's controllers."""

from collections.abc import Callable
from functools import cache

from apiserver.client.context import Context
from apiserver.model.core.heartbeats import HeartbeatTiming
from apiserver.model.core.pod import Pod
from apiserver.model.emulation.control_plane import RateLimit
from apiserver.model.kinds import CRON_JOBS, RESOURCE_CLAIMS
from apiserver.model.objects import EMPTY
from emulator.controllers.base.controller_context import ControllerContext
from emulator.controllers.base.limits import Costs
from emulator.controllers.cleanup.garbage_collector import GarbageCollector
from emulator.controllers.cleanup.namespace import NamespaceController
from emulator.controllers.cleanup.pod_gc import PodGC
from emulator.controllers.devices.pod_claims import PodClaimController
from emulator.controllers.devices.release import ClaimReleaser
from emulator.controllers.load_balancers import LoadBalancerController
from emulator.controllers.nodes.monitor import NodeMonitor
from emulator.controllers.nodes.taint_eviction import TaintEviction
from emulator.controllers.nodes.taints import NodeTainter
from emulator.controllers.persistent_volumes import ClaimBinder, VolumeReclaimer
from emulator.controllers.workloads.cron_job import CronJobController
from emulator.controllers.workloads.daemon_set import DaemonSetController
from emulator.controllers.workloads.deployment.controller import DeploymentController
from emulator.controllers.workloads.disruption import DisruptionController
from emulator.controllers.workloads.job.controller import JobController
from emulator.controllers.workloads.replica_set import ReplicaSetController
from emulator.controllers.workloads.replication_controller import ReplicationManager
from emulator.controllers.workloads.stateful_set import StatefulSetController

_GET_FIRST = {"delete": 2, "patch": 2}  # upstream reads an object from the server before it changes it


def add_built_in_controllers(shared: ControllerContext, heartbeat: HeartbeatTiming) -> None:
    """Build the controllers. Each subscribes to the caches, and begins its work when the caches start."""
    context, caches, catalog, limits = shared.context, shared.caches, shared.catalog, shared.limits
    limit = limits.control_plane.controller_manager

    def own(name: str, costs: Costs = EMPTY, qps_times: int = 1, burst_times: int = 1) -> Context:
        """Return a controller's context. Upstream gives each controller a client, and raises the limit for two."""
        scaled = limit and RateLimit(limit.qps * qps_times, limit.burst * burst_times)
        return limits.context_for(context.named(name), caches, scaled, costs)

    JobController(own("job-controller"), caches, ttl_context=own("ttl-after-finished-controller", _GET_FIRST))
    shared.on_first(CRON_JOBS, lambda: CronJobController(own("cronjob-controller"), caches))
    replica_sets = ReplicaSetController(own("replicaset-controller"), caches)
    DeploymentController(own("deployment-controller"), caches, replica_sets.owned_pods)
    ReplicationManager(own("replicationcontroller-controller"), caches)
    DaemonSetController(own("daemonset-controller"), caches)
    StatefulSetController(own("statefulset-controller"), caches)
    DisruptionController(own("disruption-controller"), caches, catalog)
    NodeMonitor(node_lifecycle := own("node-lifecycle-controller", _GET_FIRST), caches, heartbeat)
    NodeTainter(node_lifecycle, caches)
    TaintEviction(own("taint-eviction-controller"), caches)
    ClaimBinder(binder := own("persistentvolume-binder-controller"), caches)
    VolumeReclaimer(binder, caches)
    _add_claim_controllers(shared, lambda: own("resourceclaim-controller"))
    LoadBalancerController(own("service-controller"), caches)
    PodGC(own("pod-garbage-collector-controller"), caches)
    GarbageCollector(own("garbage-collector-controller", _GET_FIRST, qps_times=2), caches, catalog)
    NamespaceController(own("namespace-controller", qps_times=20, burst_times=100), caches, catalog)


def _add_claim_controllers(shared: ControllerContext, own: Callable[[], Context]) -> None:
    """Build them at the first ResourceClaim, or at the first pod that asks for one."""

    @cache
    def build() -> None:
        PodClaimController(context := own(), shared.caches)
        ClaimReleaser(context, shared.caches)

    def pod_added(pod: Pod) -> None:
        if "resourceClaims" in pod.shape.spec:
            build()

    shared.on_first(RESOURCE_CLAIMS, build)
    shared.caches.added_handlers.append(pod_added)
