"""The GangScheduling plugin, whose gangs are declared by the native Workload API."""

from apiserver.model.apis.gang_kinds import NATIVE_WORKLOADS
from apiserver.model.apis.gangs import Gang, native_gang
from apiserver.model.core.pod import Pod
from schedulers.engines.kube.api import Hints, PreEnqueue, Shape, Status, events, unresolvable
from schedulers.engines.kube.plugins.gangs.gang_permit import GangPermit

_PERMIT_SECONDS = 300.0


class GangScheduling(PreEnqueue, GangPermit):
    """Keeps a gang out of the queue until `minCount` of its pods exist, and then starts them together."""

    watches = (NATIVE_WORKLOADS,)

    def concerns(self, shape: Shape) -> bool:
        return "workloadRef" in shape.spec

    def gang_of(self, pod: Pod) -> Gang | None:
        return native_gang(pod)

    def permit_timeout(self, gang: Gang) -> float:
        return _PERMIT_SECONDS

    def pre_enqueue(self, pod: Pod) -> Status | None:
        if "workloadRef" not in pod.shape.spec or not (gang := native_gang(pod)):
            return None
        if (minimum := self.minimum(gang)) is None:
            return self._undeclared(pod, gang)
        if self.handle.gangs.of(gang).size < minimum:
            return unresolvable("waiting for minCount pods from a gang to appear in scheduling queue")
        if minimum and (context := self.handle.context):
            self.handle.gangs.place_in_queue(gang, context.clock.now())
        return None

    def hints(self) -> Hints:
        return {NATIVE_WORKLOADS: self._is_whole, events.UNPLACED_POD_ADDED: self._is_completed_by}

    def _is_whole(self, pod: Pod, old: object, new: object) -> bool:
        gang = native_gang(pod)
        return gang is None or self.handle.gangs.of(gang).size >= (self.minimum(gang) or 0)

    def _is_completed_by(self, pod: Pod, old: None, new: Pod) -> bool:
        gang = native_gang(pod)
        return gang == native_gang(new) and gang is not None and self.handle.gangs.of(gang).size == self.minimum(gang)

    def _undeclared(self, pod: Pod, gang: Gang) -> Status:
        """Return the refusal of a pod whose gang is not declared, and emit an event, which upstream does not."""
        if self.handle.catalog.get(gang.resource, gang.group):
            why = f'pod group "{gang.part}" doesn\'t exist for a workload "{gang.name}"'
        else:
            why = f'waiting for pods\'s workload "{gang.name}" to appear in scheduling queue'
        messages = self.handle.gangs.of(gang).gate_messages
        if messages.get(pod.uid) != why and self.handle.context:
            messages[pod.uid] = why
            self.handle.context.emit_event(pod.raw, "Warning", "FailedScheduling", why, pod.shape.scheduler)
        return unresolvable(why)
