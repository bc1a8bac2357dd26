"""The kinds of the VPA and KEDA, parsed. A parser raises InputError, so it also validates."""

from typing import NamedTuple
from zoneinfo import ZoneInfo

from apiserver.model.apis.definitions import AGE, column, definition
from apiserver.model.input.fields import Field
from apiserver.model.objects import Obj
from apiserver.model.values.cron import Cron, parse_cron
from apiserver.model.values.quantity import Resources
from apiserver.model.values.randomness import stable_hash

VPAS = "verticalpodautoscalers.autoscaling.k8s.io"
SCALED_OBJECTS = "scaledobjects.keda.sh"


_STATUS = '.status.conditions[?(@.type=="{}")].status'.format
_READY, _TARGET = column("Ready", _STATUS("Ready")), ".status.recommendation.containerRecommendations[0].target"
_VPA_COLUMNS = (
    *(column("Mode", ".spec.updatePolicy.updateMode"), column("CPU", f"{_TARGET}.cpu")),
    *(column("Mem", f"{_TARGET}.memory"), column("Provided", _STATUS("RecommendationProvided")), AGE),
)
_KEDA_COLUMNS = (
    *(column("ScaleTargetName", ".spec.scaleTargetRef.name"), column("Min", ".spec.minReplicaCount", "integer")),
    *(column("Max", ".spec.maxReplicaCount", "integer"), _READY, column("Active", _STATUS("Active")), AGE),
)
DEFINITIONS = (
    definition(VPAS, "VerticalPodAutoscaler", "v1", _VPA_COLUMNS, "vpa"),
    definition(SCALED_OBJECTS, "ScaledObject", "v1alpha1", _KEDA_COLUMNS, "so"),
)

# The keys of a trigger's metadata under which KEDA's scalers name their metric and their target.
_METRIC_KEYS = ("metricName", "queueName", "topic", "listName", "stream", "subscriptionName", "query", "queueURL")
_TARGET_KEYS = ("threshold", "targetValue", "value", "queueLength", "lagThreshold", "listLength", "messageCount")


class ContainerPolicy(NamedTuple):
    """Which of a container's resources a VPA controls, and within which bounds."""

    resources: tuple[str, ...] = ("cpu", "memory")
    least: Resources = {}
    most: Resources = {}
    scales_limits: bool = True


class Vpa(NamedTuple):
    """The spec of a VerticalPodAutoscaler."""

    workload: tuple[str, str, str]  # kind, namespace and name
    mode: str
    min_replicas: int
    policies: dict[str, ContainerPolicy]
    # The eviction requirements. In each, one of the resources must grow if the flag is True, and shrink if it is False.
    requirements: tuple[tuple[tuple[str, ...], bool], ...] = ()
    has_default_recommender: bool = True

    def policy(self, container: str) -> ContainerPolicy:
        return self.policies.get(container) or self.policies.get("*") or ContainerPolicy()


class Trigger(NamedTuple):
    """One trigger of a ScaledObject: a metric and its target, or a cron window."""

    type: str
    names: tuple[str, ...]  # the names under which its metric is looked up
    target_type: str
    target: float
    activation: float
    window: tuple[Cron, Cron, int] | None = None  # a cron trigger's start, end and replicas


class ScaledObject(NamedTuple):
    """The spec of a KEDA ScaledObject. Periods are in seconds."""

    target: Obj
    polling: int
    cooldown: int
    initial_cooldown: int
    least: int
    most: int
    idle: int
    triggers: list[Trigger]
    hpa_name: str
    behavior: Obj | None


def parse_vpa(raw: Obj) -> Vpa:
    spec, policies = _spec(raw), {}
    for each in spec["resourcePolicy"]["containerPolicies"].entries():
        listed = tuple(name.choice(("cpu", "memory")) for name in each["controlledResources"].entries())
        resources = listed if each["controlledResources"].given else ("cpu", "memory")
        policies[each["containerName"].text()] = ContainerPolicy(
            resources if each["mode"].choice(("Auto", "Off"), "Auto") == "Auto" else (),
            _amounts(each["minAllowed"]),
            _amounts(each["maxAllowed"]),
            each["controlledValues"].choice(("RequestsAndLimits", "RequestsOnly"), "RequestsAndLimits")
            != "RequestsOnly",
        )
    update, target = spec["updatePolicy"], spec["targetRef"]
    target["apiVersion"].text("")
    mode = update["updateMode"].choice(("Off", "Initial", "Recreate", "InPlaceOrRecreate", "Auto"), "Auto")
    workload = target["kind"].text(), raw["metadata"].get("namespace", "default"), target["name"].text()
    requirements = tuple(map(_eviction_requirement, update["evictionRequirements"].entries()))
    recommenders = [each["name"].text() for each in spec["recommenders"].entries()]
    is_default = not recommenders or "default" in recommenders
    return Vpa(workload, mode, update["minReplicas"].integer(2, least=1), policies, requirements, is_default)


def _eviction_requirement(field: Field) -> tuple[tuple[str, ...], bool]:
    change = field["changeRequirement"].choice(("TargetHigherThanRequests", "TargetLowerThanRequests"))
    resources = tuple(name.choice(("cpu", "memory")) for name in field["resources"].entries())
    return resources, change == "TargetHigherThanRequests"


def parse_scaled_object(raw: Obj) -> ScaledObject:
    spec = _spec(raw)
    named, hpa = spec["scaleTargetRef"], spec["advanced"]["horizontalPodAutoscalerConfig"]
    most = spec["maxReplicaCount"].integer(100, least=1, most=2**31 - 1)
    least = spec["minReplicaCount"].integer(0, most=most)
    if spec["idleReplicaCount"].given and spec["idleReplicaCount"].integer() >= least:
        spec["idleReplicaCount"].fail("must be less than minReplicaCount")
    return ScaledObject(
        {
            "apiVersion": named["apiVersion"].text("apps/v1"),
            "kind": named["kind"].text("Deployment"),
            "name": named["name"].text(),
        },
        spec["pollingInterval"].integer(30, least=1, most=10**8),
        spec["cooldownPeriod"].integer(300, most=10**8),
        spec["initialCooldownPeriod"].integer(0, most=10**8),
        least,
        most,
        spec["idleReplicaCount"].integer(least),
        list(map(_trigger, spec["triggers"].entries())) or spec["triggers"].fail("needs at least one trigger"),
        hpa["name"].text(f"keda-hpa-{raw['metadata'].get('name')}"),
        hpa["behavior"].only("scaleUp", "scaleDown").plain(),
    )


def _spec(raw: Obj) -> Field:
    return Field.of({"spec": raw.get("spec")}, "")["spec"].required()


def _amounts(field: Field) -> Resources:
    return {name: amount.amount(name) for name, amount in field.items()}


def _trigger(field: Field) -> Trigger:
    metadata, type_ = field["metadata"], field["type"].text()
    if type_ == "cron":
        return _cron_trigger(metadata)
    key = next((key for key in _TARGET_KEYS if metadata[key].given), "threshold")
    target = metadata[key].number(5 if metadata["queueName"].given or metadata["queueURL"].given else None)
    if not 0.001 <= target <= 1e15:
        metadata[key].fail("must be from 0.001 to 1e15")
    activation = next((given.number() for name, given in metadata.items() if name.startswith("activation")), 0.0)
    names = (*(metadata[key].text("").rpartition("/")[2] for key in _METRIC_KEYS), field["name"].text(""))
    types = ("Utilization", "AverageValue") if type_ in ("cpu", "memory") else ("AverageValue", "Value")
    return Trigger(
        type_, tuple(filter(None, names)) or (type_,), field["metricType"].choice(types, types[0]), target, activation
    )


def _cron_trigger(metadata: Field) -> Trigger:
    start, end = (metadata[key].read(parse_cron) for key in ("start", "end"))
    try:
        zone = (
            start.zone
            if metadata["timezone"].text("UTC") in ("UTC", "Etc/UTC")
            else ZoneInfo(metadata["timezone"].text())
        )
    except (KeyError, ValueError, OSError):
        metadata["timezone"].fail("is not a known time zone")
    window = start._replace(zone=zone), end._replace(zone=zone), metadata["desiredReplicas"].integer(most=2**31 - 1)
    return Trigger("cron", (f"{stable_hash(repr(window)):x}",), "AverageValue", 1.0, 0.0, window)
