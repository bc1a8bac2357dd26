"""The fields of Kueue's kinds, with their defaults. The API server checks with these, and the controller reads them."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from apiserver.model.objects import Labels, Obj
from emulator.addons.kueue.api.names import MAIN_POD_SET, MAX_POD_SETS

Quantity = str | int | float
Name = Annotated[str, Meta(min_length=1, max_length=316)]
Count = Annotated[int, Meta(ge=0, lt=2**31)]
Positive = Annotated[int, Meta(ge=1, lt=2**31)]
Priority = Annotated[int, Meta(ge=-(2**31), lt=2**31)]
StopPolicy = Literal["None", "Hold", "HoldAndDrain"]
Search = Literal["MayStopSearch", "TryNextFlavor"]


class _Fields(Struct, rename="camel", kw_only=True): ...


class FlavorTaint(_Fields):
    """A taint that a ResourceFlavor's nodes have."""

    key: Name
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    value: str | None = None


class ResourceFlavorSpec(_Fields):
    """The labels, taints and topology of the nodes that a flavor stands for."""

    node_labels: Annotated[Labels, Meta(max_length=8)] = {}
    node_taints: Annotated[list[FlavorTaint], Meta(max_length=8)] = []
    tolerations: Annotated[list[Obj], Meta(max_length=8)] = []
    topology_name: Name | None = None


class ResourceQuota(_Fields):
    """The quota of one resource in one flavor, and how much may be borrowed and lent."""

    name: Name
    nominal_quota: Quantity
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None


class FlavorQuotas(_Fields):
    """A flavor's quota for each resource of its group."""

    name: Name
    resources: Annotated[list[ResourceQuota], Meta(min_length=1, max_length=64)]


class ResourceGroup(_Fields):
    """Resources that are assigned the same flavor, and the flavors to try, in order."""

    covered_resources: Annotated[list[Name], Meta(min_length=1, max_length=64)]
    flavors: Annotated[list[FlavorQuotas], Meta(min_length=1, max_length=64)]


class FairSharing(_Fields):
    """The weight of a queue or a cohort when unused quota is shared."""

    weight: Quantity = "1"


class BorrowWithinCohort(_Fields):
    """Whether a workload that must borrow may preempt in other queues of the cohort."""

    policy: Literal["Never", "LowerPriority"] = "Never"
    max_priority_threshold: Priority | None = None


class Preemption(_Fields):
    """Which workloads a ClusterQueue's pending workloads may preempt."""

    within_cluster_queue: Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority"] = "Never"
    reclaim_within_cohort: Literal["Never", "LowerPriority", "Any"] = "Never"
    borrow_within_cohort: BorrowWithinCohort = field(default_factory=BorrowWithinCohort)


class FlavorFungibility(_Fields):
    """Whether to try the next flavor before borrowing or preempting in the current one."""

    when_can_borrow: Search = "MayStopSearch"
    when_can_preempt: Search = "TryNextFlavor"
    preference: Literal["BorrowingOverPreemption", "PreemptionOverBorrowing"] | None = None


class QuotaSpec(_Fields):
    """The fields that a Cohort and a ClusterQueue have in common."""

    resource_groups: Annotated[list[ResourceGroup], Meta(max_length=16)] = []
    fair_sharing: FairSharing | None = None


class CohortSpec(QuotaSpec):
    """A Cohort's own quota, and its parent in the tree of cohorts."""

    parent_name: str | None = None


class CheckRule(_Fields):
    """An admission check of a ClusterQueue, for some flavors or, if none is named, for all."""

    name: Name
    on_flavors: Annotated[list[Name], Meta(max_length=64)] = []


class ChecksStrategy(_Fields):
    """The admission checks of a ClusterQueue."""

    admission_checks: Annotated[list[CheckRule], Meta(max_length=64)] = []


class ClusterQueueSpec(QuotaSpec):
    """A ClusterQueue's quota, cohort and policies."""

    cohort_name: str | None = None
    queueing_strategy: Literal["BestEffortFIFO", "StrictFIFO"] = "BestEffortFIFO"
    namespace_selector: Obj | None = None
    stop_policy: StopPolicy = "None"
    preemption: Preemption = field(default_factory=Preemption)
    flavor_fungibility: FlavorFungibility = field(default_factory=FlavorFungibility)
    admission_checks_strategy: Any = None  # a ChecksStrategy, unless an earlier release stored it unchecked
    admission_scope: Any = None


class LocalQueueSpec(_Fields):
    """A namespace's queue, which points to a ClusterQueue."""

    cluster_queue: Name
    stop_policy: StopPolicy = "None"
    fair_sharing: FairSharing | None = None


class CheckParameters(_Fields):
    """The object that configures an admission check."""

    api_group: Name
    kind: Name
    name: Name


class AdmissionCheckSpec(_Fields):
    """A check that a workload must pass once it has its quota, and the controller that decides it."""

    controller_name: Name
    parameters: CheckParameters | None = None


class RetryStrategy(_Fields):
    """How often and how soon a failed ProvisioningRequest is made again."""

    backoff_limit_count: Count = 3
    backoff_base_seconds: Count = 60
    backoff_max_seconds: Count = 1800


class SelectorUpdate(_Fields):
    """A node selector whose value a ProvisioningRequest reports."""

    key: Name
    value_from_provisioning_class_detail: Name


class PodSetUpdates(_Fields):
    """What a provisioned request adds to the pods."""

    node_selector: Annotated[list[SelectorUpdate], Meta(max_length=8)] = []


class ProvisioningConfigSpec(_Fields):
    """The ProvisioningRequests that an admission check makes."""

    provisioning_class_name: Name
    parameters: Annotated[Labels, Meta(max_length=100)] = {}
    managed_resources: Annotated[list[Name], Meta(max_length=100)] = []
    retry_strategy: RetryStrategy = field(default_factory=RetryStrategy)
    pod_set_updates: PodSetUpdates | None = None
    pod_set_merge_policy: Literal["IdenticalPodTemplates", "IdenticalWorkloadSchedulingRequirements"] | None = None


class Level(_Fields):
    """One level of a Topology, such as a rack, named by a node label."""

    node_label: Name


class TopologySpec(_Fields):
    """The levels of a Topology, from the widest to the narrowest."""

    levels: Annotated[list[Level], Meta(min_length=1, max_length=16)]


class WorkloadPriorityClass(_Fields):
    """A priority for queueing and preemption in Kueue, apart from the pods' own."""

    value: Priority
    description: str | None = None


class SliceLayer(Struct, frozen=True):
    """Each `size` pods must share a domain of the level `topology`."""

    topology: Name
    size: Positive


SliceLayers = Annotated[tuple[SliceLayer, ...], Meta(max_length=3)]  # from the widest level down


class TopologyRequest(Struct, rename="camel", kw_only=True, frozen=True):
    """How close together a pod set's pods must or should be placed."""

    required: Name | None = None
    preferred: Name | None = None
    unconstrained: bool | None = None
    pod_set_slice_required_topology: Name | None = None
    pod_set_slice_size: Positive | None = None
    podset_slice_required_topology_constraints: SliceLayers = ()
    pod_index_label: str | None = None
    sub_group_index_label: str | None = None
    sub_group_count: Count | None = None
    pod_set_group_name: str | None = None

    @property
    def slices(self) -> list[tuple[str, int]]:
        """The level and the size of each layer of slices, from the widest down."""
        if layers := self.podset_slice_required_topology_constraints:
            return [(each.topology, each.size) for each in layers]
        level = self.pod_set_slice_required_topology
        return [(level, self.pod_set_slice_size or 1)] if level else []


class PodSetSpec(_Fields):
    """A number of pods with the same template."""

    template: Obj
    name: Name = MAIN_POD_SET
    count: Count = 1
    min_count: Positive | None = None
    topology_request: TopologyRequest | None = None


class PriorityClassRef(_Fields):
    """The class from which a Workload has its priority."""

    group: str
    kind: Literal["WorkloadPriorityClass", "PriorityClass"]
    name: Name


class WorkloadSpec(_Fields):
    """The pod sets that are admitted together, with their queue and priority."""

    pod_sets: Annotated[list[PodSetSpec], Meta(min_length=1, max_length=MAX_POD_SETS)]
    queue_name: str | None = None
    priority: Priority | None = None
    priority_class_ref: PriorityClassRef | None = None
    active: bool = True
    maximum_execution_time_seconds: Positive | None = None
