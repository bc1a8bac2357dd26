"""A Workload's timers: the time for its pods to be ready, its maximum execution time, and the wait before a requeue."""

from collections.abc import Callable

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.pod import Pod
from apiserver.model.objects import EMPTY, parse_timestamp
from emulator.addons.kueue.api.names import WORKLOADS
from emulator.addons.kueue.controllers.framework import first_owner, owner_type
from emulator.addons.kueue.controllers.outcomes import Controller
from emulator.addons.kueue.controllers.status_writer import StatusWriter
from emulator.addons.kueue.quota.workload import ADMISSION_CHECK, PODS_READY_TIMEOUT, Workload
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.retries import doubling, send_once

# After this many timeouts, a Workload's requeue keeps a run going only if a pod ends or a node joins.
FRUITLESS_TIMEOUTS = 3
# Workloads can preempt each other in a circle, and a cycle takes no time. After this many, one sits out the second.
MOST_PREEMPTIONS_A_SECOND = 5

_ROUNDING = 1e-3


class Deadlines:
    """Acts on a deadline that has passed, and otherwise has the workload reviewed when it passes."""

    def __init__(self, context: Context, caches: Caches, writer: StatusWriter, controller: Controller) -> None:
        self._context, self._clock, self._writer, self._controller = context, context.clock, writer, controller
        self._started = self._clock.unix_time()
        self._fruitless_timeouts: dict[Workload, int] = {}  # counted since room was last freed
        self._preemptions: dict[Workload, tuple[float, int]] = {}  # when a second ends, and the preemptions in it
        caches.ending_handlers.append(self._pod_ending)
        caches.node_handlers.append(lambda old, new: None if old else self._room_made())

    def note_preemption(self, workload: Workload) -> None:
        now = self._clock.unix_time()
        end, times = self._preemptions.get(workload, (now, 0))
        self._preemptions[workload] = (end, times + 1) if now < end - _ROUNDING else (now + 1, 1)

    def has_backed_off(self, workload: Workload) -> bool:
        end, times = self._preemptions.get(workload, (0.0, 0))
        if times >= MOST_PREEMPTIONS_A_SECOND and not self._is_due(workload, end, background=True):
            return False
        requeued = workload.conditions.get("Requeued")
        if requeued is None or requeued["status"] == "True":
            return True
        state, reason = workload.status.get("requeueState"), requeued["reason"]
        backs_off = reason in (PODS_READY_TIMEOUT, ADMISSION_CHECK)
        if backs_off and state and state.get("requeueAt"):
            is_fruitless = self._fruitless_timeouts.get(workload, 0) >= FRUITLESS_TIMEOUTS
            if not self._is_due(workload, parse_timestamp(state["requeueAt"]), is_fruitless):
                return False
        resumed = "Reactivated" if reason.startswith("Deactivated") else reason.replace("Stopped", "Restarted")
        self._writer.mark(workload, "Requeued", True, "BackoffFinished" if backs_off else resumed, "")
        self._writer.store(workload)
        return True

    def watch_admitted(self, workload: Workload) -> None:
        waiting = self._controller.admission.configuration.wait_for_pods_ready
        deadlines: list[tuple[float, Callable[[Workload], None]]] = []
        if limit := workload.spec.get("maximumExecutionTimeSeconds"):
            left = limit - workload.status.get("accumulatedPastExecutionTimeSeconds", 0)
            deadlines.append((workload.since("Admitted") + left, self._ran_too_long))
        # Nobody here reports on the pods of an owner whose kind is not emulated.
        is_reported = not first_owner(workload) or owner_type(workload) in self._controller.owners
        if waiting and is_reported and not workload.holds("PodsReady"):
            if "PodsReady" not in workload.conditions:  # it may be from a cluster that did not wait for pods
                deadlines.append((max(workload.since("Admitted"), self._started) + waiting.timeout, self._time_out))
            elif workload.conditions["PodsReady"]["reason"] != "WaitForRecovery":
                deadlines.append((workload.since("Admitted") + waiting.timeout, self._time_out))
            elif waiting.recovery_timeout:
                deadlines.append((workload.since("PodsReady") + waiting.recovery_timeout, self._time_out))
        if deadlines and self._is_due(workload, (first := min(deadlines, key=lambda each: each[0]))[0]):
            first[1](workload)

    def deactivate(self, workload: Workload, cause: str, message: str) -> None:
        workload.spec = workload.spec | {"active": False}
        send_once(self._context.client, requests.patch(WORKLOADS, workload.raw, {"spec": {"active": False}}))
        message = f"The workload is deactivated due to {message}"
        self._controller.evict(workload, f"DeactivatedDueTo{cause}", message, requeueState=None)

    def forget(self, workload: Workload) -> None:
        self._fruitless_timeouts.pop(workload, None)
        self._preemptions.pop(workload, None)
        if workload.timer:
            workload.timer.cancel()

    def _is_due(self, workload: Workload, when: float, background: bool = False) -> bool:
        if (left := when - self._clock.unix_time()) > _ROUNDING:
            workload.timer = self._clock.call_later(left, self._controller.review, workload, background=background)
        return left <= _ROUNDING

    def _time_out(self, workload: Workload) -> None:
        waiting = self._controller.admission.configuration.wait_for_pods_ready
        assert waiting
        tries = workload.status.get("requeueState", EMPTY).get("count", 0) + 1
        if waiting.backoff_limit is None:
            self._fruitless_timeouts[workload] = self._fruitless_timeouts.get(workload, 0) + 1
        elif tries > waiting.backoff_limit:
            self.deactivate(workload, "RequeuingLimitExceeded", "exceeding the maximum number of re-queuing retries")
            return
        delay = doubling(waiting.backoff_base, waiting.backoff_max, tries)
        state = {"count": tries, "requeueAt": self._clock.timestamp(delay)}
        message = f"Exceeded the PodsReady timeout {workload.key}"
        self._controller.evict(workload, PODS_READY_TIMEOUT, message, requeueState=state)

    def _ran_too_long(self, workload: Workload) -> None:
        self.deactivate(workload, "MaximumExecutionTimeExceeded", "exceeding the maximum execution time")

    def _pod_ending(self, pod: Pod) -> None:
        if self._fruitless_timeouts and pod.node:
            owner = (pod.owner or EMPTY).get("uid")
            if all((first_owner(each) or EMPTY).get("uid", "") != owner for each in self._fruitless_timeouts):
                self._room_made()

    def _room_made(self) -> None:
        stuck, self._fruitless_timeouts = self._fruitless_timeouts, {}
        for workload in stuck:
            self._controller.review(workload)
