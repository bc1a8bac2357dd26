"""The strategies of the VPA's, Karpenter's and KEDA's kinds."""

from collections.abc import Callable
from functools import partial

from msgspec import Struct

from apiserver.model.errors import Problem
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import bundled_kind, bundled_kinds
from apiserver.model.objects import Obj
from apiserver.registry.strategy import Strategy
from apiserver.registry.validation.custom import WithConditions
from apiserver.registry.validation.problems import Problems
from emulator.addons.autoscaling.api import kinds, provisioning_requests
from emulator.addons.autoscaling.karpenter import kinds as karpenter


class _Reference(Struct, rename="camel"):
    name: str
    kind: str = ""
    api_version: str = ""


class _ScalerSpec(Struct, rename="camel"):
    target_ref: _Reference | None = None
    scale_target_ref: _Reference | None = None


class _Scaler(WithConditions):
    spec: _ScalerSpec | None = None


def _parses(parse: Callable[[Obj], object], obj: Obj, old: Obj | None) -> Problems:
    try:
        parse(obj)
    except InputError as error:
        field, _, cause = str(error).removeprefix(": ").partition(": ")
        yield Problem(field, f"Invalid value: {cause}")


def _check_provisioning_request(obj: Obj, old: Obj | None) -> Problems:
    yield from _parses(provisioning_requests.parse_provisioning_request, obj, old)
    if old and obj.get("spec") != old["spec"]:
        yield Problem("spec", "Invalid value: Value is immutable")


def _strategy(resource: str, parse: Callable[[Obj], object], read_fields: type, idle: tuple[str, ...] = ()) -> Strategy:
    return Strategy(_KINDS[resource], validate=partial(_parses, parse), read_fields=read_fields, idle_fields=idle)


_KINDS = bundled_kinds((*kinds.DEFINITIONS, *karpenter.DEFINITIONS))
_IDLE_IN_CLAIMS = ("startupTaints", "terminationGracePeriod", "requirements.minValues")
_IDLE_IN_POOLS = tuple(f"template.spec.{name}" for name in _IDLE_IN_CLAIMS)
_IDLE_IN_SCALED_OBJECTS = ("fallback", "advanced.scalingModifiers", "advanced.restoreToOriginalReplicaCount")
STRATEGIES = (
    _strategy(kinds.VPAS, kinds.parse_vpa, _Scaler),
    _strategy(karpenter.NODE_POOLS, karpenter.parse_node_pool, WithConditions, _IDLE_IN_POOLS),
    _strategy(karpenter.NODE_CLAIMS, karpenter.parse_node_claim, WithConditions, _IDLE_IN_CLAIMS),
    _strategy(kinds.SCALED_OBJECTS, kinds.parse_scaled_object, _Scaler, _IDLE_IN_SCALED_OBJECTS),
    Strategy(
        bundled_kind(provisioning_requests.DEFINITION), validate=_check_provisioning_request, read_fields=WithConditions
    ),
)
