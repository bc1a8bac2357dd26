"""The ReplicationController controller. As upstream, it is the ReplicaSet controller with another kind of selector."""

from apiserver.model.kinds import REPLICATION_CONTROLLERS
from apiserver.model.objects import Obj
from apiserver.model.values.selectors import Selector, equalities
from emulator.controllers.workloads.replica_set import ReplicaSetController


class ReplicationManager(ReplicaSetController):
    """Keeps each ReplicationController's number of active pods."""

    resource, kind, source = REPLICATION_CONTROLLERS, "ReplicationController", "replication-controller"

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        """An earlier release stored these unchecked. One without a selector or a template owns no pods."""
        old, new = (each if each and _is_whole(each) else None for each in (old, new))
        if old or new:
            super().changed(old, new)

    async def sync(self, obj: Obj) -> None:
        if _is_whole(obj):
            await super().sync(obj)

    def selector_of(self, owner: Obj) -> Selector:
        return equalities(owner["spec"]["selector"])


def _is_whole(obj: Obj) -> bool:
    return bool(obj["spec"].get("selector") and obj["spec"].get("template", {}).get("spec"))
