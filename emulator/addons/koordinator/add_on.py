"""Koordinator's kinds and controllers as an add-on. Its scheduler plugins are part of the kube engine."""

from functools import partial
from importlib import import_module
from typing import Any

from apiserver.model.apis.quota_kinds import KOORDINATOR_QUOTAS, KOORDLET_METRICS, QUOTA_KINDS, RESERVATIONS
from apiserver.model.objects import Obj
from apiserver.registry.defaults import with_spec_defaults
from apiserver.registry.extension import AdmissionPlugin
from apiserver.registry.strategy import Strategy
from emulator.addons.base.elastic_quota import QuotaSpec, WithUsed
from emulator.controllers.base.controller_context import ControllerContext
from emulator.scenario.add_on import AddOn
from emulator.scenario.expect.spelling.vocabulary import Vocabulary, words
from emulator.scenario.source import ManifestRules
from emulator.spec.scenario import Scenario
from emulator.spec.timeline import swaps_of


def _later(module: str, name: str, *arguments: Any) -> Any:
    """Call a function or class of this package, which only a cluster with Koordinator's objects then imports."""
    return getattr(import_module(f"{__package__}.{module}"), name)(*arguments)


def _reads_load(scenario: Scenario) -> bool:
    """Return whether any configuration of any scheduler has LoadAwareScheduling, which needs koordlet."""
    swaps = swaps_of(scenario.timeline)
    kube = [each for each in scenario.schedulers if each.engine == "kube"]
    configs = filter(None, (config for each in kube for config in swaps.get(each.name, [each.config])))
    return any("LoadAwareScheduling" in each.plugins for config in configs for each in config.profiles.values())


def _start(shared: ControllerContext) -> None:
    context, caches = shared.context, shared.caches
    shared.on_first(RESERVATIONS, partial(_later, "controller", "ReservationController", context, caches))
    start_koordlets = partial(_later, "koordlet", "Koordlets", context, caches)
    if shared.settings:
        start_koordlets()
    else:
        shared.on_first(KOORDLET_METRICS, start_koordlets)


def _with_reservation_defaults(reservation: Obj) -> Obj:
    spec = with_spec_defaults(reservation, ttl="24h")["spec"]
    return reservation | {"spec": {"allocateOnce": True} | spec if isinstance(spec, dict) else spec}


_check_reservation = partial(_later, "validation", "check_reservation")
_check_node_metric = partial(_later, "validation", "check_node_metric")
_KINDS = [
    Strategy(
        QUOTA_KINDS[KOORDINATOR_QUOTAS],
        defaults=with_spec_defaults,
        validate=partial(_later, "quota_webhook", "check_own_fields"),
        read_fields=WithUsed,
    ),
    Strategy(
        QUOTA_KINDS[RESERVATIONS],
        defaults=_with_reservation_defaults,
        validate=_check_reservation,
        validate_status=_check_reservation,
        idle_fields=("preAllocation", "preAllocationPolicy"),
    ),
    Strategy(
        QUOTA_KINDS[KOORDLET_METRICS],
        validate=_check_node_metric,
        validate_status=_check_node_metric,
        keeps_status_on_create=True,
    ),
]
_VOCABULARY = Vocabulary(
    values={("Reservation", "phase"): words("Pending Available Succeeded Failed")},
    condition_types={"Reservation": words("Scheduled Ready")},
    reasons=words("Scheduled Available Succeeded Expired"),
    fields=words(
        """
        min max used nodeName allocatable allocated currentOwners owners template ttl expires allocateOnce
        allocatePolicy updateTime nodeMetric nodeUsage aggregatedNodeUsages podsMetric podUsage resources usage
        """
    ),
)

KOORDINATOR = AddOn(
    "koordinator",
    kinds=_KINDS,
    admission=[
        AdmissionPlugin((KOORDINATOR_QUOTAS,), validate=partial(_later, "quota_webhook", "check_place_in_tree"))
    ],
    start=_start,
    settings=_reads_load,
    manifest_rules=ManifestRules({KOORDINATOR_QUOTAS: {"spec": QuotaSpec}}),
    vocabulary=_VOCABULARY,
)
