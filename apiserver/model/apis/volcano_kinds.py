"""The names and definitions of Volcano's kinds, with upstream's kubectl columns."""

from apiserver.model.apis.definitions import AGE, column, definition

VOLCANO_QUEUES = "queues.scheduling.volcano.sh"
VOLCANO_GROUPS = "podgroups.scheduling.volcano.sh"
VOLCANO_JOBS = "jobs.batch.volcano.sh"
VOLCANO_CONFIG_MAP = "volcano-scheduler-configmap"

_QUEUE_COLUMNS = (
    column("Parent", ".spec.parent"),
    column("Weight", ".spec.weight", "integer"),
    column("State", ".status.state"),
    *(column(name, f".status.{name.lower()}", "integer") for name in ("Pending", "Inqueue", "Running")),
    AGE,
)
_RUNNING, _QUEUE = column("Runnings", ".status.running", "integer"), column("Queue", ".spec.queue", wide=True)
_GROUP_COLUMNS = (column("Status", ".status.phase"), column("minMember", ".spec.minMember", "integer"))
_JOB_COLUMNS = (column("Status", ".status.state.phase"), column("minAvailable", ".status.minAvailable", "integer"))

DEFINITIONS = (
    definition(VOLCANO_QUEUES, "Queue", "v1beta1", _QUEUE_COLUMNS, short="q queue-v1beta1", cluster=True),
    definition(VOLCANO_GROUPS, "PodGroup", "v1beta1", (*_GROUP_COLUMNS, _RUNNING, AGE, _QUEUE), "pg podgroup-v1beta1"),
    definition(VOLCANO_JOBS, "Job", "v1alpha1", (*_JOB_COLUMNS, _RUNNING, AGE, _QUEUE), short="vcjob vj"),
)
