"""A Workload's life: queued, given quota, checked, admitted, perhaps evicted and queued again, and finished."""

from collections.abc import Callable
from itertools import count

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.objects import EMPTY, Obj, condition_of, key_of
from emulator.addons.kueue.api import names
from emulator.addons.kueue.controllers.deadlines import Deadlines
from emulator.addons.kueue.controllers.devices import DeviceQuota
from emulator.addons.kueue.controllers.framework import is_generated, owner_type
from emulator.addons.kueue.controllers.outcomes import StoredOutcomes
from emulator.addons.kueue.controllers.placements import Placements
from emulator.addons.kueue.controllers.shapes import Shapes
from emulator.addons.kueue.controllers.status_writer import StatusWriter
from emulator.addons.kueue.quota import check_states
from emulator.addons.kueue.quota.workload import ADMISSION_CHECK, Workload
from emulator.addons.kueue.scheduler.admission_loop import AdmissionLoop, Obstacle
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.retries import send_once

_LACKS_PODS = "WaitingForReplacementPods"


class Lifecycle:
    """The Workload controller. It queues workloads, admits those that pass their checks, and evicts them."""

    def __init__(self, context: Context, caches: Caches) -> None:
        self._context, self._clock, self._caches = context, context.clock, caches
        self._writer, self._arrivals = StatusWriter(context, self.review), count()
        # By the owner's apiVersion and kind: called when pods must start or stop.
        self.owners: dict[tuple[str, str], Callable[[Workload], None]] = {}
        self._shapes, self._devices = Shapes(caches, self._reread_all), DeviceQuota(caches, self.review)
        self._outcomes = StoredOutcomes(context, self._writer, self)
        self._deadlines = Deadlines(context, caches, self._writer, self)
        self._placements = Placements(caches, self._writer, self)
        self.admission = AdmissionLoop(context, caches, self._outcomes, self.review)

    def start(self) -> None:
        self._caches.watch(names.WORKLOAD_PRIORITY_CLASSES, self._class_changed)
        for raw in in_order(self._caches.watch(names.WORKLOADS, self._changed)):
            self._changed(None, raw)

    def review(self, workload: Workload) -> None:
        """Queue the workload or count its quota, act on its checks and deadlines, and set a timer for the next."""
        self.admission.leave(workload)
        if workload.timer:
            workload.timer.cancel()
            workload.timer = None
        if workload.holds("Finished") or self.admission.workloads.get(workload.key) is not workload:
            return
        self._sync_checks(workload)
        is_eligible = not workload.reservation and workload.spec["active"] and not workload.holds(_LACKS_PODS)
        is_eligible = is_eligible and self._deadlines.has_backed_off(workload)
        obstacle = self._obstacle(workload) if is_eligible else None
        waiting = self.admission.configuration.wait_for_pods_ready
        workload.take_rank(bool(waiting and waiting.requeues_by_eviction_time))
        if obstacle := self.admission.enter(workload, is_eligible, obstacle):
            self._outcomes.keep_waiting(workload, *obstacle, "Inadmissible")
        elif not (workload.reservation or workload.spec["active"]):
            self._outcomes.note_deactivation(workload)
        self._outcomes.note_readiness(workload)
        if workload.keeps_quota:
            self._supervise(workload)
        elif workload.reservation and owner_type(workload) not in self.owners:
            self._clock.call_later(0, self.release, workload)

    def evict(self, workload: Workload, reason: str, message: str, **status: object) -> None:
        """Mark the workload as evicted. It keeps its quota until its owner has stopped the pods and calls `release`."""
        self._context.log("evicted %s: %s", workload.key, message)
        self._writer.mark(workload, "Evicted", True, reason, message)
        if workload.checks:
            status["admissionChecks"] = check_states.after_eviction(workload.checks, self._clock.timestamp())
        self._writer.store(workload, **status)
        self._writer.event(workload.raw, f"EvictedDueTo{reason}", message)
        self.tell_owner(workload)
        self.review(workload)

    def release(self, workload: Workload) -> None:
        if not (workload.reservation and workload.holds("Evicted")):
            return
        reason, message = workload.reason("Evicted"), workload.conditions["Evicted"]["message"]
        total = workload.status.get("accumulatedPastExecutionTimeSeconds", 0)
        if reason.endswith("MaximumExecutionTimeExceeded"):  # a reactivated workload has its whole time again
            total = 0
        elif "maximumExecutionTimeSeconds" in workload.spec and workload.holds("Admitted"):
            total += int(workload.since("Evicted") - workload.since("Admitted"))
        if reason == "Preempted":
            self._deadlines.note_preemption(workload)
        workload.conditions.pop("Requeued", None)
        self._writer.mark(workload, "Requeued", reason in ("Preempted", "NodeFailures"), reason, message)
        self._unreserve(workload, message, accumulatedPastExecutionTimeSeconds=total or None)

    def finish(self, workload: Workload, reason: str, message: str) -> None:
        if not workload.holds("Finished"):
            self._writer.mark(workload, "Finished", True, reason, message)
            self._writer.store(workload)
            self._writer.spend(workload, writes=1, events=1)  # the finalizer's removal, and FinishedWorkload
            self._retire(workload)

    def report_pods(self, workload: Workload, are_ready: bool, reclaimable: list[Obj]) -> None:
        if self.admission.configuration.wait_for_pods_ready and workload.is_admitted:
            had_started = workload.conditions.get("PodsReady", EMPTY).get("reason", "WaitForStart") != "WaitForStart"
            if are_ready != workload.holds("PodsReady") or "PodsReady" not in workload.conditions:
                if are_ready and "PodsReady" not in workload.conditions:
                    self._writer.spend(workload, writes=1)  # the write that would have said they were not
                reason = (("WaitForStart", "WaitForRecovery"), ("Started", "Recovered"))[are_ready][had_started]
                message = "All pods reached readiness" if are_ready else "Not all pods are ready or succeeded"
                self._writer.mark(workload, "PodsReady", are_ready, reason, message)
                self._writer.store(workload)
                self.review(workload)
        if reclaimable and reclaimable != workload.status.get("reclaimablePods"):
            self._writer.store(workload, reclaimablePods=reclaimable)
            self.admission.freed(workload)
            self._reread(workload, workload.spec)

    def report_missing_pods(self, workload: Workload, are_missing: bool) -> None:
        """A pod group that lacks members keeps any quota that it has, and is not queued for more."""
        if are_missing != workload.holds(_LACKS_PODS):
            reason = "PodsFailed" if are_missing else "PodsReady"
            message = "Some Failed pods need replacement" if are_missing else "No pods need replacement"
            self._writer.mark(workload, _LACKS_PODS, are_missing, reason, message)
            self._writer.store(workload)
            self.review(workload)

    def tell_owner(self, workload: Workload) -> None:
        if tell := self.owners.get(owner_type(workload)):
            tell(workload)

    def _changed(self, old: Obj | None, new: Obj | None) -> None:
        workloads = self.admission.workloads
        if new is None:
            assert old
            self._retire(workload := workloads.pop(key_of(old)))
            self.tell_owner(workload)
            return
        if old is None:
            workloads[key_of(new)] = Workload(new, next(self._arrivals))
            if is_generated(new) and not new.get("status"):
                self._writer.spend(workloads[key_of(new)], events=1)  # CreatedWorkload
        workload = workloads[key_of(new)]
        workload.raw = new
        if old is None or old["spec"] != new["spec"]:
            self._reread(workload, new["spec"])
            self.tell_owner(workload)
        elif old["metadata"].get("annotations") != new["metadata"].get("annotations"):
            self.review(workload)
        if (end := condition_of(new, "Finished")) and end["status"] == "True":
            self.finish(workload, end["reason"], end.get("message", ""))
        elif workload.checks:
            self._writer.read_checks(workload)

    def _class_changed(self, old: Obj | None, new: Obj | None) -> None:
        """Give the workloads of a WorkloadPriorityClass its new value."""
        if not (old and new) or old["value"] == new["value"]:
            return
        reference = {"group": names.GROUP, "kind": new["kind"], "name": new["metadata"]["name"]}
        for workload in self.admission.workloads.values():
            if workload.spec.get("priorityClassRef") == reference and not workload.holds("Finished"):
                change = requests.patch(names.WORKLOADS, workload.raw, {"spec": {"priority": new["value"]}})
                send_once(self._context.client, change)

    def _reread(self, workload: Workload, spec: Obj) -> None:
        self.admission.leave(workload)
        workload.spec = spec
        workload.read_spec(*self._shapes.of(workload.namespace, spec["podSets"]))
        if workload.status.get("admission") and not workload.holds("Finished"):
            workload.reservation = workload.read_reservation()
        self.review(workload)

    def _reread_all(self) -> None:
        for workload in list(self.admission.workloads.values()):
            self._reread(workload, workload.spec)

    def _sync_checks(self, workload: Workload) -> None:
        if (workload.checks or self.admission.cache.hierarchy.has_checks) and (
            queue := self.admission.queue_for(workload)
        ):
            admission, now = workload.status.get("admission"), self._clock.timestamp()
            if (needed := check_states.needed_states(workload.checks, queue, admission, now)) != workload.checks:
                self._writer.store(workload, admissionChecks=needed or None)

    def _obstacle(self, workload: Workload) -> Obstacle | None:
        """Return why the workload itself may not be queued, or None."""
        if gates := workload.raw["metadata"].get("annotations", EMPTY).get(names.GATED_BY):
            return "AdmissionGated", f"Admission is gated by: {gates}"
        if any(each["state"] in ("Retry", "Rejected") for each in workload.checks):
            return "PendingEvaluation", "The workload has failed admission checks"
        fault = self._devices.count(workload, self.admission.configuration.device_resources)
        return ("Misconfigured", fault) if fault else None

    def _supervise(self, workload: Workload) -> None:
        queue, local = self.admission.queue_for(workload), self.admission.local_queues.get(workload.local_queue)
        policies = queue.spec.stop_policy if queue else "", local["spec"]["stopPolicy"] if local else ""
        if not workload.spec["active"]:
            self.evict(workload, "Deactivated", "The workload is deactivated", requeueState=None)
        elif workload.checks and self._has_failed_a_check(workload):
            return
        elif not workload.holds("Admitted"):
            if check_states.are_ready(workload.checks) and self._placements.place_delayed(workload):
                self._outcomes.checks_passed(workload)
            elif policies != ("None", "None"):
                self._unreserve(workload, "The queue is stopped or missing")
        elif policies[0] == "HoldAndDrain":
            self.evict(workload, "ClusterQueueStopped", "The ClusterQueue is stopped")
        elif policies[1] == "HoldAndDrain":
            self.evict(workload, "LocalQueueStopped", "The LocalQueue is stopped")
        else:
            self._deadlines.watch_admitted(workload)

    def _has_failed_a_check(self, workload: Workload) -> bool:
        """Deactivate a workload that a check rejects, and evict one that a check wants tried again."""
        if message := check_states.complaint(workload.checks, "Rejected"):
            self._writer.event(workload.raw, "AdmissionCheckRejected", f"Deactivated due to {message}", "Warning")
            self._deadlines.deactivate(workload, ADMISSION_CHECK, message)
        elif message := check_states.complaint(workload.checks, "Retry"):
            due = self._clock.timestamp(check_states.retry_delay(workload.checks, self._clock.unix_time()))
            state = workload.status.get("requeueState", {}) | {"requeueAt": due}
            self.evict(workload, ADMISSION_CHECK, f"Evicted due to {message}", requeueState=state)
        return bool(message)

    def _unreserve(self, workload: Workload, message: str, **status: object) -> None:
        mark = self._writer.mark
        self._give_back(workload)
        mark(
            workload,
            "QuotaReserved",
            False,
            self.admission.configuration.reason("PendingEvaluation", "Pending"),
            message,
        )
        mark(workload, "Admitted", False, "NoReservation", "The workload has no reservation")
        if "PodsReady" in workload.conditions:
            mark(workload, "PodsReady", False, "WaitForStart", "Not all pods are ready or succeeded")
        self._writer.store(workload, admission=None, **status)
        self.review(workload)

    def _give_back(self, workload: Workload) -> None:
        self.admission.freed(workload)
        self.admission.leave(workload)
        workload.reservation = None
        self._outcomes.note_readiness(workload)

    def _retire(self, workload: Workload) -> None:
        self._give_back(workload)
        self._deadlines.forget(workload)


def in_order(objects: dict[str, Obj]) -> list[Obj]:
    """Return the objects in the order of their creation, as far as their metadata tells it."""
    return sorted(
        objects.values(), key=lambda o: (o["metadata"]["creationTimestamp"], int(o["metadata"]["resourceVersion"]))
    )
