"""The fields of Kueue's kinds, with their defaults. The API server checks with these, and the controller reads them."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from apiserver.model.kueue.names import MAIN_POD_SET, MAX_POD_SETS
from apiserver.model.objects import Labels, Obj

Quantity = str | int | float
Name = Annotated[str, Meta(min_length=1, max_length=316)]
Count = Annotated[int, Meta(ge=0, lt=2**31)]
Positive = Annotated[int, Meta(ge=1, lt=2**31)]
Priority = Annotated[int, Meta(ge=-(2**31), lt=2**31)]
StopPolicy = Literal["None", "Hold", "HoldAndDrain"]
Search = Literal["MayStopSearch", "TryNextFlavor"]


class _Fields(Struct, rename="camel", kw_only=True): ...


class FlavorTaint(_Fields):
    key: Name
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    value: str | None = None


class ResourceFlavorSpec(_Fields):
    node_labels: Annotated[Labels, Meta(max_length=8)] = {}
    node_taints: Annotated[list[FlavorTaint], Meta(max_length=8)] = []
    tolerations: Annotated[list[Obj], Meta(max_length=8)] = []
    topology_name: Name | None = None


class ResourceQuota(_Fields):
    name: Name
    nominal_quota: Quantity
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None


class FlavorQuotas(_Fields):
    name: Name
    resources: Annotated[list[ResourceQuota], Meta(min_length=1, max_length=64)]


class ResourceGroup(_Fields):
    covered_resources: Annotated[list[Name], Meta(min_length=1, max_length=64)]
    flavors: Annotated[list[FlavorQuotas], Meta(min_length=1, max_length=64)]


class FairSharing(_Fields):
    weight: Quantity = "1"


class BorrowWithinCohort(_Fields):
    policy: Literal["Never", "LowerPriority"] = "Never"
    max_priority_threshold: Priority | None = None


class Preemption(_Fields):
    within_cluster_queue: Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority"] = "Never"
    reclaim_within_cohort: Literal["Never", "LowerPriority", "Any"] = "Never"
    borrow_within_cohort: BorrowWithinCohort = field(default_factory=BorrowWithinCohort)


class FlavorFungibility(_Fields):
    when_can_borrow: Search = "MayStopSearch"
    when_can_preempt: Search = "TryNextFlavor"
    preference: Literal["BorrowingOverPreemption", "PreemptionOverBorrowing"] | None = None


class QuotaSpec(_Fields):
    resource_groups: Annotated[list[ResourceGroup], Meta(max_length=16)] = []
    fair_sharing: FairSharing | None = None


class CohortSpec(QuotaSpec):
    parent_name: str | None = None


class ClusterQueueSpec(QuotaSpec):
    cohort_name: str | None = None
    queueing_strategy: Literal["BestEffortFIFO", "StrictFIFO"] = "BestEffortFIFO"
    namespace_selector: Obj | None = None
    stop_policy: StopPolicy = "None"
    preemption: Preemption = field(default_factory=Preemption)
    flavor_fungibility: FlavorFungibility = field(default_factory=FlavorFungibility)
    admission_checks_strategy: Any = None
    admission_scope: Any = None


class LocalQueueSpec(_Fields):
    cluster_queue: Name
    stop_policy: StopPolicy = "None"
    fair_sharing: FairSharing | None = None


class Level(_Fields):
    node_label: Name


class TopologySpec(_Fields):
    levels: Annotated[list[Level], Meta(min_length=1, max_length=16)]


class WorkloadPriorityClass(_Fields):
    value: Priority
    description: str | None = None


class TopologyRequest(Struct, rename="camel", kw_only=True, frozen=True):
    required: Name | None = None
    preferred: Name | None = None
    unconstrained: bool | None = None
    pod_set_slice_required_topology: Name | None = None
    pod_set_slice_size: Positive | None = None
    pod_index_label: str | None = None


class PodSetSpec(_Fields):
    template: Obj
    name: Name = MAIN_POD_SET
    count: Count = 1
    min_count: Positive | None = None
    topology_request: TopologyRequest | None = None


class PriorityClassRef(_Fields):
    group: str
    kind: Literal["WorkloadPriorityClass", "PriorityClass"]
    name: Name


class WorkloadSpec(_Fields):
    pod_sets: Annotated[list[PodSetSpec], Meta(min_length=1, max_length=MAX_POD_SETS)]
    queue_name: str | None = None
    priority: Priority | None = None
    priority_class_ref: PriorityClassRef | None = None
    active: bool = True
    maximum_execution_time_seconds: Positive | None = None
