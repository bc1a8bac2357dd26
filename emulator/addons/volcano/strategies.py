"""The strategies of Volcano's Queue, PodGroup and Job."""

from functools import partial

from msgspec.structs import replace

from apiserver.model.apis.volcano import DEFAULT_QUEUE
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS, VOLCANO_KINDS, VOLCANO_QUEUES
from apiserver.model.kinds import bundled_kind
from apiserver.registry.defaults import with_spec_defaults
from apiserver.registry.strategy import Deletion, Strategy
from apiserver.registry.validation.custom import WithConditions, check_pod_group
from emulator.addons.volcano import queue_webhooks
from emulator.addons.volcano.job import DEFINITION
from emulator.addons.volcano.job_webhooks import RULES

_IDLE_IN_JOBS = ("plugins", "volumes", "networkTopology", "tasks.topologyPolicy")

STRATEGIES = (
    Strategy(
        VOLCANO_KINDS[VOLCANO_QUEUES],
        admit=queue_webhooks.admit_queue,
        prepare=queue_webhooks.prepare_queue,
        validate=queue_webhooks.check_queue,
        warnings=queue_webhooks.queue_warnings,
        read_fields=WithConditions,
        deletion=Deletion(check=queue_webhooks.check_deletable),
    ),
    Strategy(
        VOLCANO_KINDS[VOLCANO_GROUPS],
        defaults=partial(with_spec_defaults, queue=DEFAULT_QUEUE),
        admit=queue_webhooks.admit_group,
        validate=check_pod_group,
        read_fields=WithConditions,
        idle_fields=("networkTopology", "subGroupPolicy"),
    ),
    # A stored Job may have any status, which its controller then replaces.
    replace(RULES.strategy(bundled_kind(DEFINITION), _IDLE_IN_JOBS), admit=queue_webhooks.admit_job, read_fields=None),
)
