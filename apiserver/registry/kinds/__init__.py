"""The strategies of Kubernetes' kinds and schedlab's own, in a file for each kind or API group."""

from functools import lru_cache

from apiserver.model.kinds import KINDS
from apiserver.registry.extension import Extension
from apiserver.registry.kinds import (
    apps,
    autoscaling,
    batch,
    definitions,
    events,
    namespaces,
    nodes,
    pods,
    policies,
    resource,
    schedlab,
    scheduling,
    services,
    storage,
    stored_only,
    webhooks,
)
from apiserver.registry.strategy import Strategy

_STRATEGIES = (
    *apps.STRATEGIES,
    *autoscaling.STRATEGIES,
    *batch.STRATEGIES,
    *definitions.STRATEGIES,
    *events.STRATEGIES,
    *namespaces.STRATEGIES,
    *nodes.STRATEGIES,
    *pods.STRATEGIES,
    *policies.STRATEGIES,
    *resource.STRATEGIES,
    *schedlab.STRATEGIES,
    *scheduling.STRATEGIES,
    *services.STRATEGIES,
    *storage.STRATEGIES,
    *stored_only.STRATEGIES,
    *webhooks.STRATEGIES,
)


@lru_cache(maxsize=8)
def strategies_with(extension: Extension) -> dict[str, Strategy]:
    """Return the built-in strategies and the extension's, by resource. An unlisted built-in kind gets a plain one."""
    strategies = {kind.resource: Strategy(kind) for kind in KINDS.values()}
    strategies.update((strategy.kind.resource, strategy) for strategy in _STRATEGIES)
    for strategy in extension.strategies:
        if strategies.setdefault(strategy.kind.resource, strategy) is not strategy:
            raise ValueError(f"two strategies are given for {strategy.kind.resource}")
    return strategies
