"""The names and definitions of Volcano's Queue and PodGroup, with upstream's kubectl columns."""

from apiserver.model.apis.definitions import AGE, column, definition
from apiserver.model.kinds import bundled_kinds

VOLCANO_QUEUES = "queues.scheduling.volcano.sh"
VOLCANO_GROUPS = "podgroups.scheduling.volcano.sh"
VOLCANO_CONFIG_MAP = "volcano-scheduler-configmap"

_QUEUE_COLUMNS = (
    column("Parent", ".spec.parent"),
    column("Weight", ".spec.weight", "integer"),
    column("State", ".status.state"),
    *(column(name, f".status.{name.lower()}", "integer") for name in ("Pending", "Inqueue", "Running")),
    AGE,
)
RUNNING_COLUMN = column("Runnings", ".status.running", "integer")
QUEUE_COLUMN = column("Queue", ".spec.queue", wide=True)
_GROUP_COLUMNS = (
    column("Status", ".status.phase"),
    column("minMember", ".spec.minMember", "integer"),
    *(RUNNING_COLUMN, AGE, QUEUE_COLUMN),
)

VOLCANO_KINDS = bundled_kinds(
    (
        definition(VOLCANO_QUEUES, "Queue", "v1beta1", _QUEUE_COLUMNS, short="q queue-v1beta1", cluster=True),
        definition(VOLCANO_GROUPS, "PodGroup", "v1beta1", _GROUP_COLUMNS, short="pg podgroup-v1beta1"),
    )
)
