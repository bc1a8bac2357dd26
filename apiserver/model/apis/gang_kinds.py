"""The two kinds through which kube-scheduler learns of gangs."""

from apiserver.model.apis.definitions import AGE, column, definition
from apiserver.model.kinds import bundled_kinds

COSCHEDULING_GROUPS = "podgroups.scheduling.x-k8s.io"
NATIVE_WORKLOADS = "workloads.scheduling.k8s.io"

_GROUP_COLUMNS = (
    column("Phase", ".status.phase"),
    column("MinMember", ".spec.minMember", "integer"),
    *(column(name, f".status.{name.lower()}", "integer") for name in ("Running", "Succeeded", "Failed")),
    AGE,
)
GANG_KINDS = bundled_kinds(
    (
        definition(COSCHEDULING_GROUPS, "PodGroup", "v1alpha1", _GROUP_COLUMNS, short="pg pgs"),
        definition(NATIVE_WORKLOADS, "Workload", "v1alpha1", status=False),
    )
)
