"""The server's side of Coscheduling: its PodGroup."""

from apiserver.model.apis import gang_kinds
from apiserver.model.kinds import bundled_kind
from apiserver.registry.defaults import with_spec_defaults
from apiserver.registry.extension import Extension
from apiserver.registry.strategy import Strategy
from apiserver.registry.validation.custom import WithConditions, check_pod_group

_POD_GROUP = bundled_kind(gang_kinds.COSCHEDULING_GROUP)
EXTENSION = Extension(
    (Strategy(_POD_GROUP, defaults=with_spec_defaults, validate=check_pod_group, read_fields=WithConditions),)
)
