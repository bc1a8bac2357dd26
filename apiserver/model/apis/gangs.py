"""Gangs, whichever API declares them: the gang that a pod belongs to, and how many members must start together."""

from typing import Annotated, NamedTuple

from msgspec import Meta, Struct, convert

from apiserver.model.apis.gang_kinds import COSCHEDULING_GROUPS, NATIVE_WORKLOADS
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS
from apiserver.model.core.pod import Pod
from apiserver.model.objects import Obj
from apiserver.model.values.quantity import Resources, parse_resources

GANG = "schedlab/gang"
RENDEZVOUS = "schedlab/rendezvous"
COSCHEDULING_LABEL = "scheduling.x-k8s.io/pod-group"
VOLCANO_ANNOTATION = "scheduling.k8s.io/group-name"

_VOLCANO_ALIAS = "scheduling.volcano.sh/group-name"
VOLCANO_ANNOTATIONS = VOLCANO_ANNOTATION, _VOLCANO_ALIAS
_QUOTA_PREFIXES = ("requests.", "limits.", "count/")

Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Quantities = dict[str, str | int | float]


class Gang(NamedTuple):
    """Identifies a gang by the PodGroup or Workload that declares it."""

    resource: str  # the resource of the declaring object
    group: str  # the key of the declaring object
    part: str = ""  # a Workload declares several gangs, and `part` and `replica` say which
    replica: str = ""

    @property
    def name(self) -> str:
        return self.group.partition("/")[2]


class PodGroupSpec(Struct, rename="camel", gc=False):
    """The spec of a PodGroup. Coscheduling's kind and Volcano's have the first two fields in common."""

    min_member: Count = 0
    min_resources: Quantities = {}
    schedule_timeout_seconds: Count = 0
    min_task_member: dict[str, Count] = {}
    queue: str = "default"
    priority_class_name: str = ""


class _GangPolicy(Struct, rename="camel"):
    min_count: Annotated[int, Meta(ge=1, le=2**31 - 1)]


class _Policy(Struct):
    basic: Obj | None = None
    gang: _GangPolicy | None = None


class _Part(Struct):
    name: str
    policy: _Policy


class WorkloadSpec(Struct, rename="camel"):
    """The spec of Kubernetes' own Workload kind (scheduling.k8s.io), which is not Kueue's."""

    pod_groups: Annotated[list[_Part], Meta(min_length=1, max_length=8)]


def coscheduling_gang(pod: Pod) -> Gang | None:
    name = pod.labels.get(COSCHEDULING_LABEL)
    return Gang(COSCHEDULING_GROUPS, f"{pod.namespace}/{name}") if name else None


def native_gang(pod: Pod) -> Gang | None:
    if not (reference := pod.shape.spec.get("workloadRef")):
        return None
    group = f"{pod.namespace}/{reference.get('name', '')}"
    return Gang(NATIVE_WORKLOADS, group, reference.get("podGroup", ""), reference.get("podGroupReplicaKey", ""))


def volcano_gang(pod: Pod) -> Gang | None:
    name = pod.annotations.get(VOLCANO_ANNOTATION) or pod.annotations.get(_VOLCANO_ALIAS)
    return Gang(VOLCANO_GROUPS, f"{pod.namespace}/{name}") if name else None


def gang_of(pod: Pod) -> Gang | None:
    if "workloadRef" in pod.shape.spec or COSCHEDULING_LABEL in pod.labels:
        return native_gang(pod) or coscheduling_gang(pod) or volcano_gang(pod)
    return volcano_gang(pod)


def is_tagged_as_gang(pod: Pod) -> bool:
    """Whether the pod's job is a gang of `job_size` pods by its tag alone, with no object that declares it."""
    return pod.tag(GANG) == "true"


def group_spec(group: Obj) -> PodGroupSpec:
    return convert(group["spec"], PodGroupSpec)


def minimum_of(gang: Gang, declaration: Obj) -> int | None:
    """Return how many members must start together, or None if the Workload has no such group.

    A group with the basic policy has a minimum of 0.
    """
    if gang.resource != NATIVE_WORKLOADS:
        return int(declaration["spec"].get("minMember", 0))
    policy = next((part["policy"] for part in declaration["spec"]["podGroups"] if part["name"] == gang.part), None)
    return None if policy is None else policy["gang"]["minCount"] if "gang" in policy else 0


def amounts_of(quantities: Quantities) -> Resources:
    """Parse `minResources`, without the redundant quota keys that Volcano's controller also writes there."""
    return parse_resources({name: value for name, value in quantities.items() if not name.startswith(_QUOTA_PREFIXES)})
