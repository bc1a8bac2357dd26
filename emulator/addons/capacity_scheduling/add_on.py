"""CapacityScheduling's ElasticQuota and its controller as an add-on."""

from apiserver.model.apis.quota_kinds import ELASTIC_QUOTAS, QUOTA_KINDS
from apiserver.registry.defaults import with_spec_defaults
from apiserver.registry.strategy import Strategy
from emulator.addons.base.elastic_quota import QuotaSpec, WithUsed, check_quota
from emulator.controllers.base.controller_context import ControllerContext
from emulator.scenario.add_on import AddOn
from emulator.scenario.expect.spelling.vocabulary import Vocabulary, words
from emulator.scenario.source import ManifestRules


def _start(shared: ControllerContext) -> None:
    def build() -> object:
        from emulator.addons.capacity_scheduling.controller import ElasticQuotaController

        return ElasticQuotaController(shared.context, shared.caches)

    shared.on_first(ELASTIC_QUOTAS, build)


CAPACITY_SCHEDULING = AddOn(
    "capacity-scheduling",
    kinds=[
        Strategy(QUOTA_KINDS[ELASTIC_QUOTAS], defaults=with_spec_defaults, validate=check_quota, read_fields=WithUsed)
    ],
    start=_start,
    manifest_rules=ManifestRules({ELASTIC_QUOTAS: {"spec": QuotaSpec}}),
    vocabulary=Vocabulary(fields=words("min max used")),
)
