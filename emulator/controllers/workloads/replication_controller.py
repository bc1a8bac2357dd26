"""The ReplicationController controller: as upstream, the ReplicaSet controller with another kind of selector."""

from apiserver.model.kinds import REPLICATION_CONTROLLERS
from apiserver.model.objects import Obj
from apiserver.model.values.selectors import Selector, equalities
from emulator.controllers.workloads.replica_set import ReplicaSetController


class ReplicationManager(ReplicaSetController):
    """Keeps each ReplicationController's number of active pods."""

    resource, kind, source = REPLICATION_CONTROLLERS, "ReplicationController", "replication-controller"

    def selector_of(self, owner: Obj) -> Selector:
        return equalities(owner["spec"]["selector"])
