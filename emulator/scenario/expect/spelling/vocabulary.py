"""The words that objects can hold, against which `expect` lines are checked for typos."""

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple, TypeVar

from apiserver.model.core.rejections import REJECTION_REASONS

K = TypeVar("K", bound=Hashable)
Words = tuple[str, ...]


class Vocabulary(NamedTuple):
    """The words of Kubernetes or of an add-on."""

    values: Mapping[tuple[str, str], Words] = {}  # by kind and field, such as ("Pod", "phase")
    condition_types: Mapping[str, Words] = {}  # by kind
    reasons: Words = ()  # of conditions and containers. Others are composed at run time, so only a near miss is a typo
    fields: Words = ()  # at any depth, of the kinds that upstream's table of types lacks
    named_after_owner: Words = ()  # resources whose objects' names end in a hash, and so also go by their owner's name
    node_pools: Words = ()  # resources whose objects bring nodes that are named after them


def words(text: str) -> Words:
    return tuple(text.split())


def merged(*parts: Vocabulary) -> Vocabulary:
    values, condition_types, *lists = zip(*parts, strict=True)
    return Vocabulary(_by_key(values), _by_key(condition_types), *map(_distinct, lists))


def _by_key(tables: tuple[Mapping[K, Words], ...]) -> dict[K, Words]:
    return {key: _distinct(each.get(key, ()) for each in tables) for table in tables for key in table}


def _distinct(lists: Iterable[Words]) -> Words:
    return tuple(dict.fromkeys(word for each in lists for word in each))


POD_PHASES = words("Pending Running Succeeded Failed Unknown")
QOS_CLASSES = words("Guaranteed Burstable BestEffort")
CONDITION_STATUSES = words("True False Unknown true false")

# A pod's `status.reason`, and the two reasons that pods.csv adds.
POD_REASONS = (*REJECTION_REASONS, *words("Preempting Preempted DeadlineExceeded NodeLost NodeShutdown Terminated"))
POD_TABLE_REASONS = (*POD_REASONS, "Deleted", "OOMKilled")

KUBERNETES = Vocabulary(
    values={
        ("Pod", "phase"): POD_PHASES,
        ("Namespace", "phase"): words("Active Terminating"),
        ("PersistentVolume", "phase"): words("Pending Available Bound Released Failed"),
        ("PersistentVolumeClaim", "phase"): words("Pending Bound Lost"),
        ("Fault", "phase"): words("Active Done Refused"),
    },
    condition_types={
        "Pod": words(
            "PodScheduled PodReadyToStartContainers Initialized ContainersReady Ready DisruptionTarget "
            "PodResizePending PodResizeInProgress TerminationTarget"
        ),
        "Node": words("Ready MemoryPressure DiskPressure PIDPressure NetworkUnavailable"),
        "Job": words("Suspended Complete Failed FailureTarget SuccessCriteriaMet"),
        "Deployment": words("Available Progressing ReplicaFailure"),
        "ReplicaSet": ("ReplicaFailure",),
        "PodDisruptionBudget": ("DisruptionAllowed",),
        "CustomResourceDefinition": words("Established NamesAccepted NonStructuralSchema Terminating"),
    },
    reasons=POD_TABLE_REASONS
    + words(
        """
        Completed Error ContainerCreating PodInitializing CrashLoopBackOff ContainerStatusUnknown ContainersNotReady
        ErrImagePull ImagePullBackOff ErrImageNeverPull CreateContainerConfigError ContainersNotInitialized
        ReadinessGatesNotReady PodCompleted PodFailed Deferred Infeasible Unschedulable SchedulerError SchedulingGated
        Schedulable
        PreemptionByScheduler TerminationByKubelet DeletionByPodGC DeletionByTaintManager EvictionByEvictionAPI
        KubeletReady KubeletNotReady KubeletHasDiskPressure KubeletHasNoDiskPressure KubeletHasSufficientMemory
        KubeletHasInsufficientMemory KubeletHasSufficientPID KubeletHasInsufficientPID NodeStatusUnknown
        NodeStatusNeverUpdated BackoffLimitExceeded CompletionsReached FailedIndexes MaxFailedIndexesExceeded
        PodFailurePolicy SuccessPolicy JobSuspended JobResumed MinimumReplicasAvailable MinimumReplicasUnavailable
        NewReplicaSetAvailable NewReplicaSetCreated FoundNewReplicaSet ReplicaSetUpdated ReplicaSetCreateError
        ProgressDeadlineExceeded DeploymentPaused DeploymentResumed FailedCreate FailedDelete SufficientPods
        InsufficientPods SyncFailed
        """
    ),
    fields=words(
        """
        apiVersion kind metadata spec status conditions type reason message lastTransitionTime observedGeneration name
        phase strikes targets
        """
    ),
)
