"""The ReplicationController controller: as upstream, the ReplicaSet controller with another kind of selector."""

from apiserver.model.kinds import REPLICATION_CONTROLLERS
from apiserver.model.objects import Obj
from apiserver.model.values.selectors import Selector, equalities
from emulator.controllers.workloads.replica_set import ReplicaSetController


class ReplicationManager(ReplicaSetController):
    """Keeps each ReplicationController's number of active pods."""

    resource, kind, source = REPLICATION_CONTROLLERS, "ReplicationController", "replication-controller"

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        """Ignore objects without a selector or a template, which an earlier release stored without validation."""
        old, new = (each if each and _has_selector_and_template(each) else None for each in (old, new))
        if old or new:
            super().changed(old, new)

    async def sync(self, obj: Obj) -> None:
        if _has_selector_and_template(obj):
            await super().sync(obj)

    def selector_of(self, owner: Obj) -> Selector:
        return equalities(owner["spec"]["selector"])


def _has_selector_and_template(obj: Obj) -> bool:
    return bool(obj["spec"].get("selector") and obj["spec"].get("template", {}).get("spec"))
