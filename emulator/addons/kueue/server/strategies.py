"""The strategies of Kueue's kinds, and the resources that each of its webhooks sees."""

from collections.abc import Sequence
from functools import partial

from apiserver.model import kinds
from apiserver.model.kinds import bundled_kinds
from apiserver.registry.extension import AdmissionPlugin
from apiserver.registry.strategy import Strategy
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.definitions import DEFINITIONS
from emulator.addons.kueue.api.integrations import Integrations
from emulator.addons.kueue.server import admission
from emulator.controllers.base.job_kind import JobKind

_KINDS = bundled_kinds(DEFINITIONS)
_DEFAULTS = (names.LOCAL_QUEUES, names.WORKLOAD_PRIORITY_CLASSES)  # a job that names neither gets `default`
STRATEGIES = [
    Strategy(kind, check_stored=admission.check_stored, trusts_components=kind.has_status) for kind in _KINDS.values()
]
WEBHOOKS = (
    AdmissionPlugin(tuple(_KINDS), admit=admission.check_fields, allows_fast_paths=True),
    AdmissionPlugin((kinds.CLUSTER_SETTINGS,), admit=admission.check_configuration),
)


def job_webhooks(job_kinds: Sequence[JobKind]) -> list[AdmissionPlugin]:
    integrations = Integrations(job_kinds)
    hold_back = partial(admission.hold_back, integrations)
    return [
        AdmissionPlugin(tuple(admission.FRAMEWORKS), admit=hold_back, allows_fast_paths=True, reads=_DEFAULTS),
        *(
            AdmissionPlugin(
                (each.kind.resource,),
                admit=partial(admission.suspend, integrations, each),
                validate=partial(admission.check_job, integrations, each),
            )
            for each in job_kinds
        ),
    ]
