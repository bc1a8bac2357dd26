"""The strategies of Kueue's kinds, and the resources that each of its webhooks sees."""

from apiserver.model import kinds
from apiserver.model.kinds import bundled_kinds
from apiserver.registry.extension import AdmissionPlugin
from apiserver.registry.strategy import Strategy
from emulator.addons.kueue.api.definitions import DEFINITIONS
from emulator.addons.kueue.server import admission

_KINDS = bundled_kinds(DEFINITIONS)
STRATEGIES = [
    Strategy(kind, check_stored=admission.check_stored, trusts_components=kind.has_status) for kind in _KINDS.values()
]
WEBHOOKS = (
    AdmissionPlugin(tuple(admission.FRAMEWORKS), admit=admission.hold_back, allows_fast_paths=True),
    AdmissionPlugin(tuple(_KINDS), admit=admission.check_fields, allows_fast_paths=True),
    AdmissionPlugin((kinds.CLUSTER_SETTINGS,), admit=admission.check_configuration),
)
