"""LeaderWorkerSet's definition, fields and labels, and what a queue needs to know of it."""

from typing import Annotated, Literal

from msgspec import Meta, convert, field

from apiserver.model.apis.definitions import AGE, column, definition
from apiserver.model.apis.gangs import Count
from apiserver.model.kinds import bundled_kind
from apiserver.model.objects import Obj
from emulator.addons.base.fields import Fields, Status, labels_of, status_as
from emulator.controllers.base.job_kind import Groups, JobKind, JobState, Member, PodSet

LEADER_WORKER_SETS = "leaderworkersets.leaderworkerset.x-k8s.io"
SETTINGS = "lws"  # the scenario's key

_PREFIX = "leaderworkerset.sigs.k8s.io/"
NAME = f"{_PREFIX}name"
GROUP_INDEX = f"{_PREFIX}group-index"
GROUP_KEY = f"{_PREFIX}group-key"
WORKER_INDEX = f"{_PREFIX}worker-index"
REVISION = f"{_PREFIX}template-revision-hash"
SUBGROUP_INDEX = f"{_PREFIX}subgroup-index"
SUBGROUP_KEY = f"{_PREFIX}subgroup-key"

SIZE = f"{_PREFIX}size"
REPLICAS = f"{_PREFIX}replicas"
LEADER_NAME = f"{_PREFIX}leader-name"
EXCLUSIVE_TOPOLOGY = f"{_PREFIX}exclusive-topology"
SUBGROUP_TOPOLOGY = f"{_PREFIX}subgroup-exclusive-topology"
SUBGROUP_SIZE = f"{_PREFIX}subgroup-size"
SUBGROUP_POLICY = f"{_PREFIX}subgroup-policy-type"
SUBDOMAIN_POLICY = f"{_PREFIX}subdomainPolicy"
RECREATE_AFTER_START = f"{_PREFIX}experimental-recreate-group-after-start"

_COLUMNS = (
    column("Ready", ".status.readyReplicas", "integer"),
    column("Desired", ".spec.replicas", "integer"),
    column("Up-to-date", ".status.updatedReplicas", "integer"),
    AGE,
)
_SCALE = (".spec.replicas", ".status.replicas", ".status.hpaPodSelector")
KIND = bundled_kind(definition(LEADER_WORKER_SETS, "LeaderWorkerSet", "v1", _COLUMNS, short="lws", scale=_SCALE))

Positive = Annotated[int, Meta(ge=1, le=2**31 - 1)]
CountOrPercent = Count | Annotated[str, Meta(pattern=r"^(100|[0-9]{1,2})%\Z")]


class SubGroupPolicy(Fields):
    """How a group is divided into subgroups, each of which may have a topology domain of its own."""

    sub_group_size: Positive
    sub_group_policy_type: Literal["LeaderWorker", "LeaderExcluded"] = "LeaderWorker"


class GroupTemplate(Fields):
    """The pods of each group."""

    worker_template: Obj
    leader_template: Obj | None = None
    size: Positive = 1
    restart_policy: Literal["RecreateGroupOnPodRestart", "RecreateGroupAfterStart", "None", "Default"] = (
        "RecreateGroupOnPodRestart"
    )
    sub_group_policy: SubGroupPolicy | None = None
    volume_claim_templates: list[Obj] = []
    persistent_volume_claim_retention_policy: Obj | None = None


class RollingUpdate(Fields):
    """How many groups a rollout may take down, and add."""

    partition: Count = 0
    max_unavailable: CountOrPercent = 1
    max_surge: CountOrPercent = 0


class RolloutStrategy(Fields):
    """How a change of the templates reaches the groups."""

    type: Literal["RollingUpdate"] = "RollingUpdate"
    rolling_update_configuration: RollingUpdate = field(default_factory=RollingUpdate)


class Network(Fields):
    """Whether the groups share one headless Service."""

    subdomain_policy: Literal["Shared", "UniquePerReplica"] = "Shared"


class Revised(Fields):
    """The fields whose change starts a rollout."""

    group: GroupTemplate = field(name="leaderWorkerTemplate")
    network_config: Network = field(default_factory=Network)

    @property
    def shares_subdomain(self) -> bool:
        return self.network_config.subdomain_policy == "Shared"


class SetSpec(Revised):
    """The spec of a LeaderWorkerSet."""

    replicas: Count = 1
    rollout_strategy: RolloutStrategy = field(default_factory=RolloutStrategy)
    startup_policy: Literal["LeaderCreated", "LeaderReady"] = "LeaderCreated"

    @property
    def pods(self) -> int:
        return self.replicas * self.group.size


class SetStatus(Status):
    """The status of a LeaderWorkerSet. It counts groups."""

    replicas: Count = 0
    ready_replicas: Count = 0
    observed_generation: int = 0
    hpa_pod_selector: str = ""


def spec_of(lws: Obj) -> SetSpec:
    return convert(lws["spec"], SetSpec)


def pod_group_name(labels: Obj) -> str:
    """Return the name of the Volcano PodGroup of a pod with these labels."""
    return f"{labels[NAME]}-{labels[GROUP_INDEX]}-{labels[REVISION]}"


def _pod_sets(lws: Obj) -> list[PodSet]:
    group, path = spec_of(lws).group, ("spec", "leaderWorkerTemplate")
    workers = PodSet("main", group.size, group.worker_template, (*path, "workerTemplate"), WORKER_INDEX)
    if group.leader_template is None:
        return [workers]
    leader = PodSet("leader", 1, group.leader_template, (*path, "leaderTemplate"))
    return [leader, workers._replace(name="worker", size=group.size - 1)]


def _state(lws: Obj) -> JobState:
    ready = status_as(lws, SetStatus).ready_replicas
    return JobState(is_active=ready > 0, is_ready=ready >= spec_of(lws).replicas)


def _group_count(lws: Obj) -> int:
    """The groups of a rollout's surge count too."""
    return max(spec_of(lws).replicas, status_as(lws, SetStatus).replicas)


def _member(pod: Obj) -> Member | None:
    labels = labels_of(pod)
    if NAME in labels and labels.get(GROUP_INDEX, "").isdecimal():
        return Member(labels[NAME], int(labels[GROUP_INDEX]), labels.get(WORKER_INDEX) == "0")
    return None


JOB_KIND = JobKind(KIND, _pod_sets, _state, groups=Groups(_group_count, _member))
