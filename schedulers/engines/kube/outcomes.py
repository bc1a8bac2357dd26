"""What follows from an attempt: the queue, nominations and victims, and what is written about it."""

from collections.abc import Sequence

from apiserver.client.context import Context
from apiserver.model.pod import Pod
from apiserver.model.requests import Request
from schedulers.engines.kube import reports
from schedulers.engines.kube.binding import Binding, Failure
from schedulers.engines.kube.framework.calls import call
from schedulers.engines.kube.framework.diagnosis import summary
from schedulers.engines.kube.framework.handle import Handle
from schedulers.engines.kube.framework.status import AttemptError, Code
from schedulers.engines.kube.queue.queue import SchedulingQueue
from schedulers.engines.kube.queue.queued_pod import QueuedPod
from schedulers.proposal import submit_advisory


class Outcomes:
    def __init__(self, context: Context, handle: Handle, queue: SchedulingQueue, raced: bool) -> None:
        self._context, self._clock, self._handle, self._queue, self._raced = (
            context,
            context.clock,
            handle,
            queue,
            raced,
        )
        self._cell, self._index = handle.cell, handle.index

    def report(self, queued: QueuedPod, reason: str, message: str, nominated: str | None = None) -> list[Request]:
        """As upstream, it writes only what has changed. `nominated` None leaves the nomination as it is."""
        pod = queued.pod
        if queued.gone:
            return []
        stored = (pod.raw.get("status") or {}).get("nominatedNodeName") or ""
        if nominated == stored == self._index.nominations.node_of.get(pod.uid, ""):
            nominated = None
        if nominated is not None:
            self.nominate(pod, nominated)
        elif message == queued.message:
            return []
        queued.message = message
        return [
            reports.not_scheduled(pod, reason, message, nominated, self._clock, self._raced),
            reports.failed_scheduling(pod, message, self._clock),
        ]

    def report_error(self, queued: QueuedPod, message: str) -> None:
        self.send(self.report(queued, reports.SCHEDULER_ERROR, message))

    def send(self, writes: list[Request]) -> None:
        for write in writes:
            submit_advisory(self._context.client, write)

    def nominate(self, pod: Pod, node: str) -> None:
        nominations = self._index.nominations
        before = nominations.node_of.get(pod.uid, "")
        nominations.nominate(pod, node)
        if before and before != node:
            self._index.announce(pod, None)

    def preempt(self, pod: Pod, node: str, victims: Sequence[Pod]) -> list[Request]:
        writes = []
        for victim in victims:
            if waiting := self._handle.waiting.get(victim.uid):
                waiting.reject("DefaultPreemption", "preempted")
            elif not victim.terminating and victim.uid not in self._index.preempted:
                self._index.preempted.add(victim.uid)
                writes += reports.preemption_of(victim, pod, node, self._clock)
        for other in list(self._index.nominations.by_node.get(node, {}).values()):
            if other.shape.priority < pod.shape.priority:
                self.nominate(other, "")
                writes.append(reports.nomination_ended(other))
        return writes

    def placed(self, pod: Pod, node: str) -> None:
        self._queue.remove(pod.uid)
        if there := self._cell.pods.get(pod.uid):
            self._index.announce(None, there)
        message = f"Successfully assigned {pod.key} to {node}"
        self._context.emit_event(pod.raw, "Normal", "Scheduled", message, pod.shape.scheduler)

    def bound(self, binding: Binding, node: str) -> None:
        self.placed(binding.pod, node)
        for plugin in binding.profile.post_binds:
            try:
                call(plugin, "PostBind", plugin.post_bind, binding.cycle, self._cell.by_name[node])
            except AttemptError as error:
                pod = binding.pod
                self._context.emit_event(pod.raw, "Warning", "FailedPostBind", str(error), pod.shape.scheduler)

    def failed(self, binding: Binding, failure: Failure) -> None:
        queued = binding.queued
        if isinstance(failure, AttemptError):
            self._queue.retry_after_error(queued, may_recur=True)
            self.send(self.report(queued, reports.SCHEDULER_ERROR, str(failure), ""))
        else:
            plugin, status = failure
            self._queue.reject(queued, (plugin,) if plugin else (), status.code is Code.PENDING)
            self._queue.attempt_ended(queued)
            self.send(self.report(queued, reports.UNSCHEDULABLE, summary(1, dict.fromkeys(status.reasons, 1)), ""))
        self.forget(binding.pod)

    def forget(self, pod: Pod) -> None:
        if (there := self._cell.pods.get(pod.uid)) and self._cell.forget(pod.uid):
            self._index.announce(there, None)
