"""The server's side of Kueue: its kinds, and its webhooks."""

from apiserver.model import kinds
from apiserver.model.apis.kueue_kinds import DEFINITIONS
from apiserver.model.kinds import bundled_kinds
from apiserver.registry.add_ons.kueue import admission
from apiserver.registry.extension import AdmissionPlugin, Extension
from apiserver.registry.strategy import Strategy

_KINDS = bundled_kinds(DEFINITIONS)
EXTENSION = Extension(
    strategies=tuple(
        Strategy(kind, check_stored=admission.check_stored, trusts_components=kind.has_status)
        for kind in _KINDS.values()
    ),
    admission=(
        AdmissionPlugin(tuple(admission.FRAMEWORKS), admit=admission.hold_back, allows_fast_paths=True),
        AdmissionPlugin(tuple(_KINDS), admit=admission.check_fields, allows_fast_paths=True),
        AdmissionPlugin((kinds.CLUSTER_SETTINGS,), admit=admission.check_configuration),
    ),
)
