"""One pod at a time, through the framework."""

from apiserver.model import requests
from apiserver.model.kinds import PODS
from apiserver.model.pod import Pod
from schedulers.engine import Engine, Host, is_waiting
from schedulers.engines.kube.framework import Framework
from schedulers.engines.kube.plugins import default_filters, default_scores
from schedulers.engines.kube.queue import QueuedPod, SchedulingQueue
from schedulers.proposal import Place, Proposal
from schedulers.view import View


class KubeEngine(Engine):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._queue = SchedulingQueue(self.clock, host.wake)
        self._framework = Framework(default_filters(), default_scores(), host.random)
        self._in_flight: dict[int, tuple[QueuedPod, int]] = {}  # by the proposal's identity

    def own_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new and is_waiting(new):
            self._queue.add(new)
        elif old:
            self._queue.remove(old.uid)

    def placed_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old:
            self.room_freed()

    def room_freed(self) -> None:
        self._queue.retry_unschedulable()

    def oldest_work(self) -> float | None:
        queued = self._queue.peek()
        return queued.since if queued else None

    async def decide(self, view: View) -> Proposal:
        queued = self._queue.pop()
        proposal = Proposal(view, [queued.pod.job], 1)
        self._in_flight[id(proposal)] = queued, self._queue.moves
        outcome = self._framework.schedule(queued.pod, view)
        if isinstance(outcome, int):
            proposal.place(queued.pod, outcome)
        elif outcome != queued.message:
            queued.message = outcome
            proposal.writes = self._unschedulable(queued.pod, outcome)
        return proposal

    def learn(self, proposal: Proposal, lost: list[Place]) -> None:
        queued, moves = self._in_flight.pop(id(proposal))
        if not proposal.groups:
            self._queue.rejected(queued, moves)
        elif lost:
            self._queue.errored(queued)
        else:
            pod, node = proposal.groups[0][0]
            message = f"Successfully assigned {pod.key} to {node}"
            self.host.context.emit_event(pod.raw, "Normal", "Scheduled", message, pod.shape.scheduler)

    def _unschedulable(self, pod: Pod, message: str) -> list[requests.Request]:
        now = self.clock.timestamp()
        condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
        status = {"conditions": [{**condition, "message": message, "lastTransitionTime": now}]}
        return [
            requests.patch_status(PODS, pod.raw, status),
            requests.event(pod.raw, "Warning", "FailedScheduling", message, pod.shape.scheduler, now),
        ]
