"""The kinds that CapacityScheduling and Koordinator's plugins read, and how those plugins say that a quota is full."""

import re

from apiserver.model.apis.definitions import AGE, column, definition
from apiserver.model.kinds import bundled_kinds

ELASTIC_QUOTAS = "elasticquotas.scheduling.x-k8s.io"
KOORDINATOR_QUOTAS = "elasticquotas.scheduling.sigs.k8s.io"
RESERVATIONS = "reservations.scheduling.koordinator.sh"
KOORDLET_METRICS = "nodemetrics.slo.koordinator.sh"

_QUOTA_COLUMNS = (column("Used", ".status.used"), column("Max", ".spec.max"), AGE)
_RESERVATION_COLUMNS = (
    column("Phase", ".status.phase"),
    AGE,
    column("Node", ".status.nodeName"),
    column("TTL", ".spec.ttl"),
    column("Expires", ".spec.expires"),
)
QUOTA_KINDS = bundled_kinds(
    (
        definition(ELASTIC_QUOTAS, "ElasticQuota", "v1alpha1", _QUOTA_COLUMNS, short="eq eqs"),
        definition(KOORDINATOR_QUOTAS, "ElasticQuota", "v1alpha1", _QUOTA_COLUMNS, short="eq eqs"),
        definition(RESERVATIONS, "Reservation", "v1alpha1", _RESERVATION_COLUMNS, cluster=True),
        definition(KOORDLET_METRICS, "NodeMetric", "v1alpha1", cluster=True),
    )
)

_REFUSAL = re.compile(r"in PreFilter because (total )?ElasticQuota|Insufficient (non-preemptible )?quotas")


def blames_quota(message: str) -> bool:
    """Return whether the message of a pod's condition PodScheduled says that an elastic quota has refused the pod."""
    return "uota" in message and bool(_REFUSAL.search(message))
