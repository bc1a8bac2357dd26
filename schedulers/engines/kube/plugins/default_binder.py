"""The default Bind plugin, which leaves binding to the concurrency model's commit."""

from schedulers.engines.kube.api import SKIP, Bind, Cycle, NodeInfo, Shape, Status


class DefaultBinder(Bind):
    """Exists so that a configuration can name it. The commit binds every pod that no other binder has bound."""

    def concerns(self, shape: Shape) -> bool:
        return False

    async def bind(self, cycle: Cycle, node: NodeInfo) -> Status:
        return SKIP
