"""kube-controller-manager's controllers."""

from apiserver.client.context import Context
from emulator.controllers.autoscaling.start import Autoscalers
from emulator.controllers.autoscaling.supply import Supply
from emulator.controllers.batch import add_batch_controllers
from emulator.controllers.caches import Caches
from emulator.controllers.catalog import Catalog
from emulator.controllers.daemon_set import DaemonSetController
from emulator.controllers.deployment import DeploymentController
from emulator.controllers.disruption import DisruptionController
from emulator.controllers.garbage_collector import GarbageCollector
from emulator.controllers.job import JobController
from emulator.controllers.kueue.starter import KueueStarter
from emulator.controllers.namespace import NamespaceController
from emulator.controllers.node_monitor import NodeMonitor
from emulator.controllers.node_taints import NodeTainter
from emulator.controllers.persistent_volumes import ClaimBinder, VolumeKeeper
from emulator.controllers.pod_gc import PodGC
from emulator.controllers.replica_set import ReplicaSetController
from emulator.controllers.stateful_set import StatefulSetController
from emulator.controllers.taint_eviction import TaintEviction


def add_built_in_controllers(context: Context, caches: Caches, supply: Supply) -> None:
    """Each subscribes to the caches, and goes to work when they start."""
    catalog = Catalog(context, caches)
    JobController(context, caches)
    DeploymentController(context, caches, ReplicaSetController(context, caches).broods)
    DaemonSetController(context, caches)
    StatefulSetController(context, caches)
    DisruptionController(context, caches, catalog)
    NodeMonitor(context, caches)
    NodeTainter(context, caches)
    TaintEviction(context, caches)
    ClaimBinder(context, caches)
    VolumeKeeper(context, caches)
    PodGC(context, caches)
    KueueStarter(context, caches)
    add_batch_controllers(context, caches)
    GarbageCollector(context, caches, catalog)
    NamespaceController(context, caches, catalog)
    Autoscalers(context, caches, catalog, supply)
