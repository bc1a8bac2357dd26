"""Kueue's kinds, with upstream's kubectl columns."""

from apiserver.model.apis.definitions import AGE, column, definition
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.names import VERSION

_PENDING = column("Pending Workloads", ".status.pendingWorkloads", "integer")
_ADMITTED = column("Admitted Workloads", ".status.admittedWorkloads", "integer")
_CLUSTER_QUEUE_COLUMNS = (
    column("Cohort", ".spec.cohortName"),
    column("Strategy", ".spec.queueingStrategy", wide=True),
    _PENDING,
    _ADMITTED | {"priority": 1},
)
_LOCAL_QUEUE_COLUMNS = (column("ClusterQueue", ".spec.clusterQueue"), _PENDING, _ADMITTED)
_WORKLOAD_COLUMNS = (
    column("Queue", ".spec.queueName"),
    column("Reserved in", ".status.admission.clusterQueue"),
    column("Admitted", ".status.conditions[?(@.type=='Admitted')].status"),
    column("Finished", ".status.conditions[?(@.type=='Finished')].status"),
    AGE,
)
_VALUE = [column("Value", ".value", "integer")]

DEFINITIONS = (
    definition(names.RESOURCE_FLAVORS, "ResourceFlavor", VERSION, (), "flavor flavors rf", cluster=True, status=False),
    definition(names.CLUSTER_QUEUES, "ClusterQueue", VERSION, _CLUSTER_QUEUE_COLUMNS, "cq", cluster=True),
    definition(names.LOCAL_QUEUES, "LocalQueue", VERSION, _LOCAL_QUEUE_COLUMNS, "lq"),
    definition(names.WORKLOADS, "Workload", VERSION, _WORKLOAD_COLUMNS, "kwl wl kueueworkload kueueworkloads"),
    definition(names.WORKLOAD_PRIORITY_CLASSES, "WorkloadPriorityClass", VERSION, _VALUE, cluster=True, status=False),
    definition(names.COHORTS, "Cohort", VERSION, cluster=True),
    definition(names.TOPOLOGIES, "Topology", VERSION, cluster=True, status=False),
    definition(names.ADMISSION_CHECKS, "AdmissionCheck", VERSION, cluster=True),
    definition(names.PROVISIONING_CONFIGS, "ProvisioningRequestConfig", VERSION, (), "prc", cluster=True, status=False),
)
