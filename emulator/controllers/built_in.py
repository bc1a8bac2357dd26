"""kube-controller-manager's controllers."""

from apiserver.client.context import Context
from apiserver.model.emulation.control_plane import RateLimit
from apiserver.model.objects import EMPTY
from emulator.addons.autoscaling.start import Autoscalers
from emulator.addons.autoscaling.supply import Supply
from emulator.addons.batch import add_batch_controllers
from emulator.addons.kueue.starter import KueueStarter
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.catalog import Catalog
from emulator.controllers.base.limits import Costs, Limits
from emulator.controllers.cleanup.garbage_collector import GarbageCollector
from emulator.controllers.cleanup.namespace import NamespaceController
from emulator.controllers.cleanup.pod_gc import PodGC
from emulator.controllers.nodes.monitor import NodeMonitor
from emulator.controllers.nodes.taint_eviction import TaintEviction
from emulator.controllers.nodes.taints import NodeTainter
from emulator.controllers.persistent_volumes import ClaimBinder, VolumeKeeper
from emulator.controllers.workloads.daemon_set import DaemonSetController
from emulator.controllers.workloads.deployment.controller import DeploymentController
from emulator.controllers.workloads.disruption import DisruptionController
from emulator.controllers.workloads.job.controller import JobController
from emulator.controllers.workloads.replica_set import ReplicaSetController
from emulator.controllers.workloads.replication_controller import ReplicationManager
from emulator.controllers.workloads.stateful_set import StatefulSetController

_GET_FIRST = {"delete": 2, "patch": 2}  # upstream reads an object from the server before it changes it


def add_built_in_controllers(context: Context, caches: Caches, supply: Supply, limits: Limits) -> None:
    """Each subscribes to the caches, and goes to work when they start."""
    limit = limits.control_plane.controller_manager

    def own(costs: Costs = EMPTY, qps_times: int = 1, burst_times: int = 1) -> Context:
        """kube-controller-manager gives each controller a client, and raises the limit for two of them."""
        scaled = limit and RateLimit(limit.qps * qps_times, limit.burst * burst_times)
        return limits.context_for(context, caches, scaled, costs)

    catalog = Catalog(context, caches)
    JobController(own(), caches, ttl_context=own(_GET_FIRST))
    DeploymentController(own(), caches, ReplicaSetController(own(), caches).broods)
    ReplicationManager(own(), caches)
    DaemonSetController(own(), caches)
    StatefulSetController(own(), caches)
    DisruptionController(own(), caches, catalog)
    NodeMonitor(node_lifecycle := own(_GET_FIRST), caches)
    NodeTainter(node_lifecycle, caches)
    TaintEviction(own(), caches)
    ClaimBinder(binder := own(), caches)
    VolumeKeeper(binder, caches)
    PodGC(own(), caches)
    KueueStarter(limits.context_for(context, caches, limits.control_plane.kueue), caches)
    add_batch_controllers(context, caches, limits)
    GarbageCollector(own(_GET_FIRST, qps_times=2), caches, catalog)
    NamespaceController(own(qps_times=20, burst_times=100), caches, catalog)
    Autoscalers(context, caches, catalog, supply, hpa_limit=limit)
