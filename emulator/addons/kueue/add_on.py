"""Kueue as an add-on."""

from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.fields import SPECS
from emulator.addons.kueue.dumps import ready_dump
from emulator.addons.kueue.meter import QueueMeter
from emulator.addons.kueue.notices import WorkloadNotices
from emulator.addons.kueue.scenario_keys import RATE_LIMIT, idle_kueue_fields, read_kueue, refuse_other_versions
from emulator.addons.kueue.server.migration import name_pod_sets
from emulator.addons.kueue.server.strategies import STRATEGIES, WEBHOOKS, job_webhooks
from emulator.addons.kueue.start import KueueStarter
from emulator.scenario.add_on import AddOn, ScenarioKey
from emulator.scenario.expect.spelling.vocabulary import Vocabulary, words
from emulator.scenario.source import ManifestRules

_FIELD_TYPES: dict[str, dict[str, type]] = {
    **{each.kind.resource: {"spec": SPECS[each.kind.name]} for each in STRATEGIES if each.kind.name in SPECS},
    names.WORKLOAD_PRIORITY_CLASSES: {"value": int},
}
_VOCABULARY = Vocabulary(
    condition_types={
        "Workload": words(
            "QuotaReserved Admitted Finished PodsReady Evicted Preempted Requeued DeactivationTarget "
            "WaitingForReplacementPods"
        ),
        "ClusterQueue": ("Active",),
        "LocalQueue": ("Active",),
        "AdmissionCheck": ("Active",),
    },
    reasons=words(
        """
        Pending Waiting Inadmissible QuotaReserved Admitted NoReservation UnsatisfiedChecks Succeeded Failed Ready
        Started Recovered WaitForStart WaitForRecovery PodsReady PodsReadyTimeout Deactivated Reactivated
        BackoffFinished Stopped NodeFailures ClusterQueueStopped LocalQueueStopped ClusterQueueRestarted
        LocalQueueRestarted FlavorNotFound TopologyNotFound ClusterQueueDoesNotExist ClusterQueueIsInactive
        InClusterQueue InCohortReclamation InCohortFairSharing InCohortReclaimWhileBorrowing RequeuingLimitExceeded
        MaximumExecutionTimeExceeded AdmissionCheck AdmissionCheckNotFound AdmissionCheckInactive BadParametersRef
        Active FailedToStart PodsFailed DeactivatedDueToAdmissionCheck DeactivatedDueToRequeuingLimitExceeded
        DeactivatedDueToMaximumExecutionTimeExceeded WaitingForQuota ExceedsMaxQuota NoMatchingFlavor Misconfigured
        Suspended TopologyPlacementFailed WaitingForPreemptedWorkloads WaitingForPodsReady PendingEvaluation
        AdmissionGated UnsatisfiedAdmissionChecks
        """
    ),
    fields=words(
        """
        value description pendingWorkloads reservingWorkloads admittedWorkloads flavorsReservation flavorsUsage
        flavorUsage flavors resources total borrowed fairSharing weightedShare admission clusterQueue podSetAssignments
        resourceUsage count topologyAssignment requeueState requeueAt reclaimablePods admissionChecks resourceRequests
        schedulingStats evictions unhealthyNodes active priority priorityClassRef queueName podSets
        state retryCount requeueAfterSeconds podSetUpdates delayedTopologyRequest minCount
        """
    ),
    named_after_owner=(names.WORKLOADS,),
)

KUEUE = AddOn(
    "kueue",
    kinds=STRATEGIES,
    admission=WEBHOOKS,
    job_admission=job_webhooks,
    migrations=[name_pod_sets],
    start=KueueStarter,
    rate_limit=RATE_LIMIT,
    scenario_keys={"kueue": ScenarioKey(read_kueue, is_stored=True, may_name_a_file=True)},
    manifest_rules=ManifestRules(_FIELD_TYPES, idle_kueue_fields, refuse_other_versions, ready_dump),
    vocabulary=_VOCABULARY,
    meters=[QueueMeter, WorkloadNotices],
)
