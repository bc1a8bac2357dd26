"""Coscheduling's PodGroup and its controller as an add-on. Its scheduler plugin is part of the kube engine."""

from apiserver.model.apis.gang_kinds import COSCHEDULING_GROUPS, GANG_KINDS
from apiserver.model.apis.gangs import PodGroupSpec
from apiserver.registry.defaults import with_spec_defaults
from apiserver.registry.strategy import Strategy
from apiserver.registry.validation.custom import WithConditions, check_pod_group
from emulator.addons.coscheduling.pod_group import start_coscheduling
from emulator.scenario.add_on import AddOn
from emulator.scenario.expect.spelling.vocabulary import Vocabulary, words
from emulator.scenario.source import ManifestRules

_POD_GROUP = Strategy(
    GANG_KINDS[COSCHEDULING_GROUPS], defaults=with_spec_defaults, validate=check_pod_group, read_fields=WithConditions
)
_VOCABULARY = Vocabulary(
    values={("PodGroup", "phase"): words("Pending Scheduling Scheduled PreScheduling Running Unknown Finished Failed")},
    fields=words("running succeeded failed minMember minResources occupiedBy scheduleStartTime"),
)

COSCHEDULING = AddOn(
    "coscheduling",
    kinds=[_POD_GROUP],
    start=start_coscheduling,
    manifest_rules=ManifestRules({COSCHEDULING_GROUPS: {"spec": PodGroupSpec}}),
    vocabulary=_VOCABULARY,
)
