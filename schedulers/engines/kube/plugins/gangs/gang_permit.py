"""What the two gang plugins share: members wait at Permit until enough of them have room, and then all go."""

from abc import abstractmethod

from apiserver.model.apis.gangs import Gang, minimum_of
from apiserver.model.core.pod import Pod
from apiserver.model.samples import Hold
from schedulers.engines.kube.api import Cycle, NodeInfo, Permit, Reserve, Status, Wait, unschedulable
from schedulers.engines.kube.framework.status import MAX_PERMIT_WAIT_SECONDS
from schedulers.engines.kube.state.gangs import Members, Placed

_ROUNDS_THAT_KEEP_A_RUN_GOING = 3  # of timeouts, with nothing bound or ended in between


class GangPermit(Reserve, Permit):
    @abstractmethod
    def gang_of(self, pod: Pod) -> Gang | None: ...

    @abstractmethod
    def patience(self, gang: Gang) -> float:
        """How long a member may wait."""

    def minimum(self, gang: Gang) -> int | None:
        """None if it is not declared."""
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
        seconds = min(self.patience(gang), MAX_PERMIT_WAIT_SECONDS)
        self._record_hold(cycle.pod, seconds)
        sign, waits = members.vain_waits
        return Wait(seconds, background=sign == self._sign() and waits > _ROUNDS_THAT_KEEP_A_RUN_GOING * minimum)

    def unreserve(self, cycle: Cycle, node: NodeInfo) -> None:
        if not (gang := self.gang_of(cycle.pod)):
            return
        self._record_hold(cycle.pod, 0.0)
        if members := self.handle.gangs.by_gang.get(gang):
            sign, waits = members.vain_waits
            members.vain_waits = self._sign(), waits + 1 if sign == self._sign() else 1
            members.parked[cycle.pod.uid] = cycle.pod

    def _activate(self, members: Members, all_of_them: bool) -> None:
        siblings, members.parked = members.pods if all_of_them else members.parked, {}
        for pod in list(siblings.values()):
            if pod.uid not in self.handle.cell.pods:
                self.handle.activate(pod)

    def _sign(self) -> object:
        cell = self.handle.cell
        return cell.layout, len(cell.pods) - len(cell.assumed)

    def _record_hold(self, pod: Pod, seconds: float) -> None:
        if context := self.handle.context:
            now = context.clock.now()
            context.client.record(Hold(pod.uid, now, now + seconds))
