"""Binds through the concurrency model's commit."""

from schedulers.engines.kube.api import SKIP, Bind, Cycle, NodeInfo, Shape, Status


class DefaultBinder(Bind):
    """The commit takes every pod that no other binder has, so this plugin is only its name in a configuration."""

    def concerns(self, shape: Shape) -> bool:
        return False

    async def bind(self, cycle: Cycle, node: NodeInfo) -> Status:
        return SKIP
