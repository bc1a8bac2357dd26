"""The Permit step that the two gang plugins share."""

from abc import abstractmethod

from apiserver.model.apis.gangs import Gang, minimum_of
from apiserver.model.core.pod import Pod
from apiserver.model.samples import Hold
from schedulers.engines.kube.api import Cycle, NodeInfo, Permit, Reserve, Status, Wait, unschedulable
from schedulers.engines.kube.framework.status import MAX_PERMIT_WAIT_SECONDS
from schedulers.engines.kube.state.gangs import Members, Placed

_ROUNDS_THAT_KEEP_A_RUN_GOING = 3  # rounds of timeouts, with no pod bound or ended in between


class GangPermit(Reserve, Permit):
    """Makes a gang's members wait at Permit until enough of them have room, and then releases them all."""

    @abstractmethod
    def gang_of(self, pod: Pod) -> Gang | None: ...

    @abstractmethod
    def permit_timeout(self, gang: Gang) -> float:
        """Return the seconds for which a member may wait at Permit."""

    def minimum(self, gang: Gang) -> int | None:
        """Return how many members must start together, or None if no object declares the gang."""
        declaration = self.handle.catalog.get(gang.resource, gang.group)
        return minimum_of(gang, declaration) if declaration else None

    def placed(self, members: Members) -> int:
        return self.handle.cell.follower(Placed).counts[members.gang] + len(members.succeeded)

    def reserve(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        return None

    def permit(self, cycle: Cycle, node: NodeInfo) -> Status | Wait | None:
        if not (gang := self.gang_of(cycle.pod)):
            return None
        if (minimum := self.minimum(gang)) is None:
            return unschedulable("PodGroup not found")
        members = self.handle.gangs.of(gang)
        placed = self.placed(members)
        self._activate(members, all_of_them=placed == 1)
        if placed >= minimum:
            for uid in list(members.pods) if self.handle.waiting else ():
                if waiting := self.handle.waiting.get(uid):
                    waiting.allow(self.name)
            return None
        seconds = min(self.permit_timeout(gang), MAX_PERMIT_WAIT_SECONDS)
        self._record_hold(cycle.pod, seconds, node)
        fingerprint, waits = members.failed_waits
        return Wait(
            seconds, background=fingerprint == self._fingerprint() and waits > _ROUNDS_THAT_KEEP_A_RUN_GOING * minimum
        )

    def unreserve(self, cycle: Cycle, node: NodeInfo) -> None:
        if not (gang := self.gang_of(cycle.pod)):
            return
        self._record_hold(cycle.pod, 0.0, node)
        if members := self.handle.gangs.by_gang.get(gang):
            fingerprint, waits = members.failed_waits
            members.failed_waits = self._fingerprint(), waits + 1 if fingerprint == self._fingerprint() else 1
            members.parked[cycle.pod.uid] = cycle.pod

    def _activate(self, members: Members, all_of_them: bool) -> None:
        """Move unplaced members to the active queue: all of them, or only those that were parked."""
        siblings, members.parked = members.pods if all_of_them else members.parked, {}
        for pod in list(siblings.values()):
            if pod.uid not in self.handle.cell.pods:
                self.handle.activate(pod)

    def _fingerprint(self) -> object:
        cell = self.handle.cell
        return cell.layout, len(cell.pods) - len(cell.assumed)

    def _record_hold(self, pod: Pod, seconds: float, node: NodeInfo) -> None:
        if context := self.handle.context:
            now = context.clock.now()
            context.client.record(Hold(pod.uid, now, now + seconds, node.name))
