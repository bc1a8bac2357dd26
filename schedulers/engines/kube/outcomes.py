"""Acts on the outcome of an attempt: requeues the pod, nominates it, preempts victims and writes its status."""

import re
from collections.abc import Sequence
from functools import lru_cache

from apiserver.client.context import Context
from apiserver.model.core.pod import Pod
from apiserver.model.requests import Request
from schedulers.engines.kube import reports
from schedulers.engines.kube.binding import Binding, Failure
from schedulers.engines.kube.framework.diagnosis import summary
from schedulers.engines.kube.framework.handle import Handle
from schedulers.engines.kube.framework.runtime.calls import call
from schedulers.engines.kube.framework.status import AttemptError, Code
from schedulers.engines.kube.queue.queue import SchedulingQueue
from schedulers.engines.kube.queue.queued_pod import QueuedPod
from schedulers.proposal import submit_advisory

_UNDELAYED_REPORTS = 2
_COUNTS_DELAY_SECONDS = 30.0
_COUNT = re.compile(r"[:,] [0-9]+ |\. ")


class Outcomes:
    """Applies each attempt's result to the queue and the nominations, and makes the API writes that report it."""

    def __init__(self, context: Context, handle: Handle, queue: SchedulingQueue, raced: bool) -> None:
        self._context, self._clock = context, context.clock
        self._handle, self._queue, self._raced = handle, queue, raced
        self._cell, self._index = handle.cell, handle.index

    def report(self, queued: QueuedPod, reason: str, message: str, nominated: str | None = None) -> list[Request]:
        """Return the writes that report a failed attempt, if anything has changed since the last report.

        If `nominated` is None, the pod's nomination stays unchanged.
        """
        pod = queued.pod
        if queued.gone:
            return []
        stored = (pod.raw.get("status") or {}).get("nominatedNodeName") or ""
        if nominated == stored == self._index.nominations.node_of.get(pod.uid, ""):
            nominated = None
        if nominated is not None:
            self.nominate(pod, nominated)
        elif self._can_wait(queued, reason, message):
            return []
        return self._writes(queued, reason, message, nominated)

    def report_error(self, queued: QueuedPod, message: str) -> None:
        self.send(self.report(queued, reports.SCHEDULER_ERROR, message))

    def send(self, writes: list[Request]) -> None:
        """Send writes that are in no proposal. They count towards the replica's rate limit, as a plugin's do."""
        assert self._handle.context
        for write in writes:
            submit_advisory(self._handle.context.client, write)

    def nominate(self, pod: Pod, node: str) -> None:
        """Nominate the pod to the node. An empty name ends the pod's nomination."""
        nominations = self._index.nominations
        before = nominations.node_of.get(pod.uid, "")
        nominations.nominate(pod, node)
        if before and before != node:
            self._context.log("ended the nomination of %s to %s", pod.key, before)
            self._index.announce(pod, None)
        if node and before != node:
            self._context.log("nominated %s to %s", pod.key, node)

    def preempt(self, pod: Pod, node: str, victims: Sequence[Pod]) -> list[Request]:
        """Return the writes that evict the victims, and end the node's nominations of lower priority."""
        writes = []
        for victim in victims:
            if waiting := self._handle.waiting.get(victim.uid):
                waiting.reject("DefaultPreemption", "preempted")
            elif not victim.terminating and victim.uid not in self._index.preempted:
                self._index.mark_preempted(victim)
                self._context.log("preempting %s on %s for %s", victim.key, node, pod.key)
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

    def waits(self, binding: Binding) -> None:
        """Log that the pod waits at Permit."""
        self._context.log("%s waits on %s for Permit of %s", binding.pod.key, binding.node.name, [*binding.waits])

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
        cause = failure if isinstance(failure, AttemptError) else failure.status.message
        self._context.log("released the room of %s on %s: %s", binding.pod.key, binding.node.name, cause)
        if isinstance(failure, AttemptError):
            self._queue.retry_after_error(queued, may_recur=True)
            self.send(self.report(queued, reports.SCHEDULER_ERROR, str(failure), ""))
        else:
            plugin, status = failure
            self._queue.reject(queued, (plugin,) if plugin else (), status.code is Code.PENDING)
            self._queue.attempt_ended(queued)
            self.send(self.report(queued, reports.UNSCHEDULABLE, summary(1, dict.fromkeys(status.reasons, 1)), ""))
        self.forget(binding.pod)

    def _can_wait(self, queued: QueuedPod, reason: str, message: str) -> bool:
        """Return whether the report can be skipped or delayed, and start the timer for a delayed one.

        In a busy cluster the counts of nodes change at every attempt. Writing each change would cost more than all
        else.
        """
        if message != queued.message and (
            queued.reports < _UNDELAYED_REPORTS
            or reason != reports.UNSCHEDULABLE
            or _without_counts(message) != _without_counts(queued.message)
        ):
            return False
        if queued.unreported is not None:
            queued.unreported = message
        elif message != queued.message:
            queued.unreported = message
            self._clock.call_later(_COUNTS_DELAY_SECONDS, self._report_late, queued, background=True)
        return True

    def _report_late(self, queued: QueuedPod) -> None:
        message, queued.unreported = queued.unreported, None
        if message and message != queued.message and not queued.gone and queued.pod.uid not in self._cell.pods:
            for write in self._writes(queued, reports.UNSCHEDULABLE, message, None):
                # The attempt that changed the message has already paid the rate limiter.
                submit_advisory(self._context.client, write)

    def _writes(self, queued: QueuedPod, reason: str, message: str, nominated: str | None) -> list[Request]:
        queued.message, queued.reports = message, queued.reports + 1
        if queued.unreported is not None:
            queued.unreported = message
        return [
            reports.not_scheduled(queued.pod, reason, message, nominated, self._clock, self._raced),
            reports.failed_scheduling(queued.pod, message, self._clock),
        ]

    def forget(self, pod: Pod) -> None:
        """Give back the room of an assumed pod, and tell the queues that it is free."""
        if (there := self._cell.pods.get(pod.uid)) and self._cell.forget(pod.uid):
            self._index.announce(there, None)


@lru_cache(maxsize=1024)
def _without_counts(message: str) -> frozenset[str]:
    """Return the message's total of nodes and its reasons, without the number of nodes for each reason."""
    return frozenset(_COUNT.split(message.removesuffix(".")))
