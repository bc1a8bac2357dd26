"""kube-controller-manager's controllers."""

from apiserver.client.context import Context
from emulator.controllers.caches import Caches
from emulator.controllers.catalog import Catalog
from emulator.controllers.deployment import DeploymentController
from emulator.controllers.garbage_collector import GarbageCollector
from emulator.controllers.job_controller import JobController
from emulator.controllers.namespace import NamespaceController
from emulator.controllers.replica_set import ReplicaSetController


def add_built_in_controllers(context: Context, caches: Caches) -> None:
    """Each subscribes to the caches, and goes to work when they start."""
    catalog = Catalog(context, caches)
    JobController(context, caches)
    DeploymentController(context, caches, ReplicaSetController(context, caches).broods)
    GarbageCollector(context, caches, catalog)
    NamespaceController(context, caches, catalog)
