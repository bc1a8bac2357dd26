"""The server's side of the VPA, Karpenter and KEDA: their kinds, and the VPA's admission controller."""

from collections.abc import Callable
from functools import partial

from msgspec import Struct

from apiserver.model import kinds
from apiserver.model.apis import autoscalers
from apiserver.model.errors import Problem
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import bundled_kinds
from apiserver.model.objects import Obj
from apiserver.registry.add_ons.autoscaling.vertical_scaling import with_recommendation
from apiserver.registry.extension import AdmissionPlugin, Extension
from apiserver.registry.strategy import Strategy
from apiserver.registry.validation.custom import WithConditions
from apiserver.registry.validation.problems import (
    Problems,
)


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


def _strategy(resource: str, parse: Callable[[Obj], object], read_fields: type, idle: tuple[str, ...] = ()) -> Strategy:
    return Strategy(_KINDS[resource], validate=partial(_parses, parse), read_fields=read_fields, idle_fields=idle)


_KINDS = bundled_kinds(autoscalers.DEFINITIONS)
_IDLE_IN_CLAIMS = ("startupTaints", "terminationGracePeriod", "requirements.minValues")
_IDLE_IN_POOLS = tuple(f"template.spec.{name}" for name in _IDLE_IN_CLAIMS)
_IDLE_IN_SCALED_OBJECTS = ("fallback", "advanced.scalingModifiers", "advanced.restoreToOriginalReplicaCount")
EXTENSION = Extension(
    strategies=(
        _strategy(autoscalers.VPAS, autoscalers.parse_vpa, _Scaler),
        _strategy(autoscalers.NODE_POOLS, autoscalers.parse_node_pool, WithConditions, _IDLE_IN_POOLS),
        _strategy(autoscalers.NODE_CLAIMS, autoscalers.parse_node_claim, WithConditions, _IDLE_IN_CLAIMS),
        _strategy(autoscalers.SCALED_OBJECTS, autoscalers.parse_scaled_object, _Scaler, _IDLE_IN_SCALED_OBJECTS),
    ),
    admission=(AdmissionPlugin((kinds.PODS,), rewrite=with_recommendation),),
)
