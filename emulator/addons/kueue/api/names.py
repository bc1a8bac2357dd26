"""Kueue's resources, labels, annotations and scheduling gates."""

GROUP = "kueue.x-k8s.io"
VERSION = "v1beta2"
API_VERSION = f"{GROUP}/{VERSION}"

RESOURCE_FLAVORS = f"resourceflavors.{GROUP}"
CLUSTER_QUEUES = f"clusterqueues.{GROUP}"
LOCAL_QUEUES = f"localqueues.{GROUP}"
WORKLOADS = f"workloads.{GROUP}"
WORKLOAD_PRIORITY_CLASSES = f"workloadpriorityclasses.{GROUP}"
COHORTS = f"cohorts.{GROUP}"
TOPOLOGIES = f"topologies.{GROUP}"
ADMISSION_CHECKS = f"admissionchecks.{GROUP}"
PROVISIONING_CONFIGS = f"provisioningrequestconfigs.{GROUP}"
PROVISIONING_REQUESTS = "provisioningrequests.autoscaling.x-k8s.io"  # the Cluster Autoscaler's

QUEUE_NAME = f"{GROUP}/queue-name"
PRIORITY_CLASS = f"{GROUP}/priority-class"
MAX_EXECUTION_SECONDS = f"{GROUP}/max-exec-time-seconds"
JOB_UID = f"{GROUP}/job-uid"
MANAGED = f"{GROUP}/managed"
POD_GROUP = f"{GROUP}/pod-group-name"
POD_GROUP_SIZE = f"{GROUP}/pod-group-total-count"
ROLE_HASH = f"{GROUP}/role-hash"  # names the pod set of a group's pod
SERVING = f"{GROUP}/pod-group-serving"  # marks a pod whose group never ends, and has an owner that makes its Workload
RETRIABLE_IN_GROUP = f"{GROUP}/retriable-in-group"
WORKLOAD = f"{GROUP}/workload"
MIN_PARALLELISM = f"{GROUP}/job-min-parallelism"
COMPLETIONS_FOLLOW = f"{GROUP}/job-completions-equal-parallelism"
GATED_BY = f"{GROUP}/admission-gated-by"
PROVISIONING_PARAMETER = f"provreq.{GROUP}/"  # the prefix of the annotations that become parameters

PROVISIONING_CONTROLLER = f"{GROUP}/provisioning-request"
DEFAULT = "default"  # the LocalQueue and the WorkloadPriorityClass of a job that names none

REQUIRED_TOPOLOGY = f"{GROUP}/podset-required-topology"
PREFERRED_TOPOLOGY = f"{GROUP}/podset-preferred-topology"
UNCONSTRAINED_TOPOLOGY = f"{GROUP}/podset-unconstrained-topology"
POD_SET_GROUP = f"{GROUP}/podset-group-name"
SLICE_TOPOLOGY = f"{GROUP}/podset-slice-required-topology"
SLICE_SIZE = f"{GROUP}/podset-slice-size"
SLICE_LAYERS = f"{GROUP}/podset-slice-required-topology-constraints"

ADMISSION_GATE = {"name": f"{GROUP}/admission"}
TOPOLOGY_GATE = {"name": f"{GROUP}/topology"}

MAIN_POD_SET = "main"
MAX_POD_SETS = 18
