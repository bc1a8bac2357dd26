"""The strategies of the VPA's, Karpenter's and KEDA's kinds."""

from collections.abc import Callable
from functools import partial

from msgspec import Struct

from apiserver.model.errors import Problem
from apiserver.model.kinds import bundled_kind, bundled_kinds
from apiserver.model.objects import Obj
from apiserver.model.requests import Request
from apiserver.model.schema.conformance import Path, spell
from apiserver.registry.state.head import Head
from apiserver.registry.strategy import Strategy
from apiserver.registry.validation.custom import WithConditions
from apiserver.registry.validation.problems import Problems
from emulator.addons.autoscaling.api import kinds, provisioning_requests
from emulator.addons.autoscaling.karpenter.api import checks
from emulator.addons.autoscaling.karpenter.api import kinds as karpenter
from emulator.addons.autoscaling.keda import kinds as keda
from emulator.addons.autoscaling.server.parsing import check_parses

_SIZING_KEYS = ("kubelet", "blockDeviceMappings", "instanceStorePolicy", "capacityReservationSelectorTerms")
_SIZED_ELSEWHERE = "has no effect: a node's size and price come from the scenario's `karpenter.trace`"


class _Reference(Struct, rename="camel"):
    name: str
    kind: str = ""
    api_version: str = ""


class _ScalerSpec(Struct, rename="camel"):
    target_ref: _Reference | None = None
    scale_target_ref: _Reference | None = None


class _Scaler(WithConditions):
    spec: _ScalerSpec | None = None


def _check_provisioning_request(obj: Obj, old: Obj | None) -> Problems:
    yield from check_parses(provisioning_requests.parse_provisioning_request, obj, old)
    if old and obj.get("spec") != old["spec"]:
        yield Problem("spec", "Invalid value: Value is immutable")


# KEDA's parsers are imported when its first object arrives.
def _admit_scaled_object(head: Head, request: Request, obj: Obj, old: Obj | None) -> Obj:
    from emulator.addons.autoscaling.server import keda_webhook

    if not request.restore:
        keda_webhook.admit(head, obj, old)
    return obj


def _check_keda(obj: Obj, old: Obj | None) -> Problems:
    from emulator.addons.autoscaling.server import keda_webhook

    return keda_webhook.check(obj, old)


def idle_fields(obj: Obj) -> list[tuple[Path, str]]:
    if obj.get("kind") == "EC2NodeClass" and isinstance(spec := obj.get("spec"), dict):
        return [(("spec", key), _SIZED_ELSEWHERE) for key in _SIZING_KEYS if key in spec]
    if obj.get("kind") not in ("ScaledObject", "ScaledJob"):
        return []
    from emulator.addons.autoscaling.server import keda_webhook

    return keda_webhook.warnings(obj)


def _warnings(obj: Obj) -> list[str]:
    return [f"{spell(path)}: {text}" for path, text in idle_fields(obj)]


def _of_karpenter(resource: str, check: Callable[[Obj, Obj | None], None]) -> Strategy:
    def validate(obj: Obj, old: Obj | None) -> Problems:
        return check_parses(lambda new: check(new, old), obj, old)

    return Strategy(_KINDS[resource], validate=validate, read_fields=WithConditions)


_KINDS = bundled_kinds((*kinds.DEFINITIONS, *karpenter.DEFINITIONS))
STRATEGIES = (
    Strategy(_KINDS[kinds.VPAS], validate=partial(check_parses, kinds.parse_vpa), read_fields=_Scaler),
    _of_karpenter(karpenter.NODE_POOLS, checks.check_node_pool),
    _of_karpenter(karpenter.NODE_CLAIMS, checks.check_node_claim),
    Strategy(
        bundled_kind(keda.SCALED_OBJECT),
        admit=_admit_scaled_object,
        validate=_check_keda,
        warnings=_warnings,
        read_fields=_Scaler,
    ),
    Strategy(bundled_kind(keda.SCALED_JOB), validate=_check_keda, warnings=_warnings, read_fields=WithConditions),
    *(Strategy(bundled_kind(each)) for each in keda.AUTHENTICATIONS),
    Strategy(bundled_kind(karpenter.NODE_CLASS), warnings=_warnings),
    Strategy(
        bundled_kind(provisioning_requests.DEFINITION), validate=_check_provisioning_request, read_fields=WithConditions
    ),
)
