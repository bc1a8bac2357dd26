"""The definitions of KEDA's kinds."""

from apiserver.model.apis.definitions import AGE, column, definition

SCALED_OBJECTS, SCALED_JOBS = "scaledobjects.keda.sh", "scaledjobs.keda.sh"

_BOUNDS = column("Min", ".spec.minReplicaCount", "integer"), column("Max", ".spec.maxReplicaCount", "integer")
_READY, _ACTIVE, _FALLBACK, _PAUSED = (
    column(name, f'.status.conditions[?(@.type=="{name}")].status')
    for name in ("Ready", "Active", "Fallback", "Paused")
)
_TARGET = column("ScaleTargetKind", ".status.scaleTargetKind"), column("ScaleTargetName", ".spec.scaleTargetRef.name")
_LAST = _PAUSED, column("Triggers", ".status.triggersTypes"), AGE

SCALED_OBJECT = definition(
    SCALED_OBJECTS, "ScaledObject", "v1alpha1", (*_TARGET, *_BOUNDS, _READY, _ACTIVE, _FALLBACK, *_LAST), "so"
)
SCALED_JOB = definition(SCALED_JOBS, "ScaledJob", "v1alpha1", (*_BOUNDS, _READY, _ACTIVE, *_LAST), "sj")
AUTHENTICATIONS = (
    definition("triggerauthentications.keda.sh", "TriggerAuthentication", "v1alpha1", (AGE,), "ta triggerauth"),
    definition(
        "clustertriggerauthentications.keda.sh",
        "ClusterTriggerAuthentication",
        "v1alpha1",
        (AGE,),
        "cta clustertriggerauth",
        cluster=True,
    ),
)
