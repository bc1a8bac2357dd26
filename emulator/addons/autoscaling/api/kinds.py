"""The VPA's kind, parsed. The parser raises InputError, so it also validates."""

from typing import NamedTuple

from apiserver.model.apis.definitions import AGE, column, definition
from apiserver.model.input.fields import Field
from apiserver.model.objects import Obj
from apiserver.model.values.quantity import Resources

VPAS = "verticalpodautoscalers.autoscaling.k8s.io"


_STATUS = '.status.conditions[?(@.type=="{}")].status'.format
_TARGET = ".status.recommendation.containerRecommendations[0].target"
_VPA_COLUMNS = (
    *(column("Mode", ".spec.updatePolicy.updateMode"), column("CPU", f"{_TARGET}.cpu")),
    *(column("Mem", f"{_TARGET}.memory"), column("Provided", _STATUS("RecommendationProvided")), AGE),
)
DEFINITIONS = (definition(VPAS, "VerticalPodAutoscaler", "v1", _VPA_COLUMNS, "vpa"),)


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


def _spec(raw: Obj) -> Field:
    return Field.of({"spec": raw.get("spec")}, "")["spec"].required()


def _amounts(field: Field) -> Resources:
    return {name: amount.amount(name) for name, amount in field.items()}
