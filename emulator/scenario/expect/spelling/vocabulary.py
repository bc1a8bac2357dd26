"""The phases, condition types, reasons and add-ons' status fields that Kubernetes and its add-ons use."""

from apiserver.model.core.rejections import REJECTION_REASONS


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


POD_PHASES = _words("Pending Running Succeeded Failed Unknown")
PHASES = {  # by kind
    "Pod": POD_PHASES,
    "Namespace": _words("Active Terminating"),
    "PersistentVolume": _words("Pending Available Bound Released Failed"),
    "PersistentVolumeClaim": _words("Pending Bound Lost"),
    "PodGroup": _words("Pending Inqueue Scheduling Scheduled PreScheduling Running Unknown Completed Finished Failed"),
    "Job": _words("Pending Aborting Aborted Running Restarting Completing Completed Terminating Terminated Failed"),
    "Fault": _words("Active Done Refused"),
}
QOS_CLASSES = _words("Guaranteed Burstable BestEffort")
QUEUE_STATES = _words("Open Closed Closing Unknown")
CONDITION_STATUSES = _words("True False Unknown true false")

# A pod's `status.reason`, and the two reasons that pods.csv adds.
POD_REASONS = (*REJECTION_REASONS, *_words("Preempting Preempted DeadlineExceeded NodeLost NodeShutdown Terminated"))
POD_TABLE_REASONS = (*POD_REASONS, "Deleted", "OOMKilled")

CONDITION_TYPES = {  # by kind
    "Pod": _words(
        "PodScheduled PodReadyToStartContainers Initialized ContainersReady Ready DisruptionTarget "
        "PodResizePending PodResizeInProgress TerminationTarget"
    ),
    "Node": _words("Ready MemoryPressure DiskPressure PIDPressure NetworkUnavailable"),
    "Job": _words("Suspended Complete Failed FailureTarget SuccessCriteriaMet"),
    "Deployment": _words("Available Progressing ReplicaFailure"),
    "ReplicaSet": ("ReplicaFailure",),
    "PodDisruptionBudget": ("DisruptionAllowed",),
    "HorizontalPodAutoscaler": _words("AbleToScale ScalingActive ScalingLimited"),
    "Workload": _words(
        "QuotaReserved Admitted Finished PodsReady Evicted Preempted Requeued DeactivationTarget "
        "WaitingForReplacementPods"
    ),
    "ClusterQueue": ("Active",),
    "LocalQueue": ("Active",),
    "PodGroup": _words("Scheduled Unschedulable"),
    "ScaledObject": _words("Ready Active Fallback Paused"),
    "VerticalPodAutoscaler": _words(
        "RecommendationProvided LowConfidence NoPodsMatched FetchingHistory ConfigDeprecated ConfigUnsupported"
    ),
    "NodeClaim": _words(
        "Ready Launched Registered Initialized Consolidatable Drifted Drained VolumesDetached InstanceTerminating "
        "ConsistentStateFound DisruptionReason"
    ),
    "NodePool": _words("Ready ValidationSucceeded NodeClassReady NodeRegistrationHealthy"),
    "CustomResourceDefinition": _words("Established NamesAccepted NonStructuralSchema Terminating"),
}

# The reasons of conditions and of containers' states. Others are composed at run time, so only a near miss is a typo.
REASONS = POD_TABLE_REASONS + _words(
    """
    Completed Error ContainerCreating PodInitializing CrashLoopBackOff ContainerStatusUnknown ContainersNotReady
    ErrImagePull ImagePullBackOff ErrImageNeverPull CreateContainerConfigError ContainersNotInitialized
    ReadinessGatesNotReady PodCompleted PodFailed Deferred Infeasible Unschedulable SchedulerError SchedulingGated
    PreemptionByScheduler TerminationByKubelet DeletionByPodGC DeletionByTaintManager EvictionByEvictionAPI
    KubeletReady KubeletNotReady KubeletHasDiskPressure KubeletHasNoDiskPressure KubeletHasSufficientMemory
    KubeletHasInsufficientMemory KubeletHasSufficientPID KubeletHasInsufficientPID NodeStatusUnknown
    NodeStatusNeverUpdated BackoffLimitExceeded CompletionsReached FailedIndexes MaxFailedIndexesExceeded
    PodFailurePolicy SuccessPolicy JobSuspended JobResumed MinimumReplicasAvailable MinimumReplicasUnavailable
    NewReplicaSetAvailable NewReplicaSetCreated FoundNewReplicaSet ReplicaSetUpdated ReplicaSetCreateError
    ProgressDeadlineExceeded DeploymentPaused DeploymentResumed FailedCreate FailedDelete SufficientPods
    InsufficientPods SyncFailed
    Pending Waiting Inadmissible QuotaReserved Admitted NoReservation UnsatisfiedChecks Succeeded Failed Ready Started
    Recovered WaitForStart WaitForRecovery PodsReady PodsReadyTimeout Deactivated Reactivated BackoffFinished Stopped
    NodeFailures ClusterQueueStopped LocalQueueStopped ClusterQueueRestarted LocalQueueRestarted FlavorNotFound
    TopologyNotFound ClusterQueueDoesNotExist ClusterQueueIsInactive InClusterQueue InCohortReclamation
    InCohortFairSharing InCohortReclaimWhileBorrowing RequeuingLimitExceeded MaximumExecutionTimeExceeded
    NotEnoughResources NotEnoughTasks PodEvicted PodPending TaskCompleted TaskFailed
    ReadyForNewScale SucceededGetScale SucceededRescale FailedGetScale FailedUpdateScale ScaleDownStabilized
    ScaleUpStabilized ValidMetricFound ScalingDisabled InvalidSelector AmbiguousSelector DesiredWithinRange
    TooFewReplicas TooManyReplicas ScaleUpLimit ScaleDownLimit FailedGetResourceMetric FailedGetPodsMetric
    FailedGetObjectMetric FailedGetExternalMetric FailedGetContainerResourceMetric ScaledObjectReady
    ScaledObjectCheckFailed ScaledObjectPaused ScaledObjectUnpaused ScalerActive ScalerNotActive ScalerCooldown
    TriggerError Launched Registered Initialized InsufficientCapacityError Drifted Empty Underutilized
    """
)

# Upstream's table of types lacks the add-ons' kinds. These are their fields at any depth.
ADD_ON_FIELDS = _words(
    """
    apiVersion kind metadata spec status value description conditions type reason message lastTransitionTime
    observedGeneration name phase state pendingWorkloads reservingWorkloads admittedWorkloads flavorsReservation
    flavorsUsage flavorUsage flavors resources total borrowed fairSharing weightedShare admission clusterQueue
    podSetAssignments resourceUsage count topologyAssignment requeueState requeueAt reclaimablePods admissionChecks
    resourceRequests schedulingStats evictions unhealthyNodes active priority priorityClassRef queueName podSets
    pending running succeeded failed terminating unknown inqueue completed allocated reservation minAvailable minMember
    minResources version retryCount taskStatusCount runningDuration controlledResources occupiedBy scheduleStartTime
    recommendation containerRecommendations containerName target uncappedTarget lowerBound upperBound hpaName
    lastActiveTime originalReplicaCount pausedReplicaCount scaleTargetKind externalMetricNames nodeName providerID
    capacity allocatable nodes strikes targets
    """
)
