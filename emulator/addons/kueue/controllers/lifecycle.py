"""A Workload's life: queued, admitted, perhaps evicted and queued again, and finished."""

from collections.abc import Callable
from itertools import count

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.pod import Pod
from apiserver.model.objects import EMPTY, Obj, condition_of, key_of, parse_timestamp
from apiserver.model.values.quantity import format_resources
from emulator.addons.kueue.api.names import JOB_UID, WORKLOADS
from emulator.addons.kueue.api.status import format_spread
from emulator.addons.kueue.controllers.devices import DeviceQuota
from emulator.addons.kueue.controllers.framework import is_generated
from emulator.addons.kueue.controllers.shapes import Shapes
from emulator.addons.kueue.controllers.status_writer import StatusWriter
from emulator.addons.kueue.quota.workload import PODS_READY_TIMEOUT, Workload
from emulator.addons.kueue.scheduler.admission_loop import AdmissionLoop
from emulator.addons.kueue.scheduler.cycle import Cycle
from emulator.addons.kueue.scheduler.flavors import Nomination, requests_of
from emulator.addons.kueue.scheduler.preemption import CAUSES
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.retries import doubling, send_once

# After this many timeouts, a Workload's requeue keeps a run going only if a pod ends or a node joins.
FRUITLESS_TIMEOUTS = 3

_ROUNDING = 1e-3


class Lifecycle:
    """The Workload controller. It carries out what admission cycles decide, and evicts and requeues workloads."""

    def __init__(self, context: Context, caches: Caches) -> None:
        self._context, self._clock, self._caches = context, context.clock, caches
        self._writer, self._shapes, self._arrivals = StatusWriter(context), Shapes(caches), count()
        # By the owner's apiVersion and kind: called when pods must start or stop.
        self.owners: dict[tuple[str, str], Callable[[Workload], None]] = {}
        self._devices = DeviceQuota(caches, self._review)
        self.admission = AdmissionLoop(context, caches, self._review)
        self.admission.run_cycle = lambda root: Cycle(self.admission.cache, self).run(root)
        self._unready: dict[Workload, None] = {}
        self._fruitless_timeouts: dict[Workload, int] = {}  # counted since room was last freed
        caches.ending_handlers.append(self._pod_ending)
        caches.node_handlers.append(lambda old, new: None if old else self._room_made())

    def start(self) -> None:
        for raw in in_order(self._caches.watch(WORKLOADS, self._changed)):
            self._changed(None, raw)

    def blocks_admission(self) -> bool:
        waiting = self.admission.configuration.wait_for_pods_ready
        return bool(waiting and waiting.block_admission and self._unready)

    def keep_waiting(self, workload: Workload, reason: str, message: str) -> None:
        was_told = workload.conditions.get("QuotaReserved", EMPTY).get("reason") == reason
        if self._writer.mark(workload, "QuotaReserved", False, reason, message):
            self._writer.store(workload)
            if not (was_told and is_generated(workload.raw)):
                self._writer.event(workload.raw, "Pending", message, "Warning")
            else:
                self._writer.spend(workload, events=1)
            if reason == "Inadmissible" and (owner := _owner(workload)):
                metadata = {"namespace": workload.namespace, "name": owner["name"], "uid": owner["uid"]}
                self._writer.event(owner | {"metadata": metadata}, "Pending", message, "Warning")

    def admit(self, nomination: Nomination) -> None:
        workload, queue, _, placed = nomination.claim
        cache, mark = self.admission.cache, self._writer.mark
        found = cache.place(placed)
        assert not isinstance(found, str)
        spreads = {pod_set.name: {"topologyAssignment": format_spread(spread)} for pod_set, spread in found}
        assignments = [
            {
                "name": each.name,
                "count": each.size,
                "flavors": nomination.flavors[each.name],
                "resourceUsage": format_resources(requests_of(each, queue, cache.excluded)),
                **spreads.get(each.name, EMPTY),
            }
            for each in workload.pod_sets
        ]
        self.admission.leave(workload)
        waited = self._clock.unix_time() - workload.since("Requeued")
        reserved = f"Quota reserved in ClusterQueue {queue.name}"
        mark(workload, "QuotaReserved", True, "QuotaReserved", reserved)
        mark(workload, "Admitted", True, "Admitted", "The workload is admitted")
        for type_ in filter(workload.holds, ("Evicted", "Preempted")):
            mark(workload, type_, False, "QuotaReserved", f"Previously: {workload.conditions[type_]['message']}")
        self._writer.store(workload, admission={"clusterQueue": queue.name, "podSetAssignments": assignments})
        workload.reservation = workload.read_reservation()
        self._context.log("admitted %s by ClusterQueue %s", workload.key, queue.name)
        if not is_generated(workload.raw):
            self._writer.event(workload.raw, "QuotaReserved", f"{reserved}, wait time since queued was {waited:.0f}s")
            admitted = f"Admitted by ClusterQueue {queue.name}, wait time since reservation was 0s"
            self._writer.event(workload.raw, "Admitted", admitted)
        else:
            self._writer.spend(workload, events=3)  # QuotaReserved, Admitted, and its Job's Started
        self._review(workload)
        self._tell_owner(workload)

    def preempt(self, victim: Workload, reason: str, nomination: Nomination) -> None:
        if victim.is_admitted:
            winner, queues = nomination.claim.workload, (nomination.claim.queue, self.admission.cache.queue_of(victim))
            paths = ["".join(f"/{node.name}" for node in reversed(list(queue.path_to_root()))) for queue in queues]
            job = winner.raw["metadata"].get("labels", EMPTY).get(JOB_UID, "UNKNOWN")
            message = (
                f"Preempted to accommodate a workload (UID: {winner.uid}, JobUID: {job}) due to {CAUSES[reason]}; "
                f"preemptor path: {paths[0]}; preemptee path: {paths[1]}"
            )
            self._writer.mark(victim, "Preempted", True, reason, message)
            self._writer.event(victim.raw, "Preempted", message)
            self.evict(victim, "Preempted", message)

    def evict(self, workload: Workload, reason: str, message: str, **status: object) -> None:
        """Mark the workload as evicted. It keeps its quota until its owner has stopped the pods and calls `release`."""
        self._context.log("evicted %s: %s", workload.key, message)
        self._writer.mark(workload, "Evicted", True, reason, message)
        self._writer.store(workload, **status)
        self._writer.event(workload.raw, f"EvictedDueTo{reason}", message)
        self._tell_owner(workload)
        self._review(workload)

    def release(self, workload: Workload) -> None:
        if not (workload.reservation and workload.holds("Evicted")):
            return
        evicted, mark = workload.conditions["Evicted"], self._writer.mark
        ran = (
            workload.since("Evicted") - workload.since("Admitted")
            if "maximumExecutionTimeSeconds" in workload.spec
            else 0
        )
        self._give_back(workload)
        mark(workload, "QuotaReserved", False, "Pending", evicted["message"])
        mark(workload, "Admitted", False, "NoReservation", "The workload has no reservation")
        workload.conditions.pop("Requeued", None)
        mark(
            workload,
            "Requeued",
            evicted["reason"] in ("Preempted", "NodeFailures"),
            evicted["reason"],
            evicted["message"],
        )
        if "PodsReady" in workload.conditions:
            mark(workload, "PodsReady", False, "WaitForStart", "Not all pods are ready or succeeded")
        total = workload.status.get("accumulatedPastExecutionTimeSeconds", 0) + int(ran)
        self._writer.store(workload, admission=None, accumulatedPastExecutionTimeSeconds=total or None)
        self._review(workload)

    def finish(self, workload: Workload, succeeded: bool, message: str) -> None:
        if not workload.holds("Finished"):
            self._writer.mark(workload, "Finished", True, "Succeeded" if succeeded else "Failed", message)
            self._writer.store(workload)
            self._writer.spend(workload, writes=1, events=1)  # the finalizer's removal, and FinishedWorkload
            self._retire(workload)

    def report_pods(self, workload: Workload, are_ready: bool, reclaimable: list[Obj]) -> None:
        if self.admission.configuration.wait_for_pods_ready and workload.is_admitted:
            had_started = workload.conditions.get("PodsReady", EMPTY).get("reason", "WaitForStart") != "WaitForStart"
            if are_ready != workload.holds("PodsReady") or "PodsReady" not in workload.conditions:
                reason = (("WaitForStart", "WaitForRecovery"), ("Started", "Recovered"))[are_ready][had_started]
                message = "All pods reached readiness" if are_ready else "Not all pods are ready or succeeded"
                self._writer.mark(workload, "PodsReady", are_ready, reason, message)
                self._writer.store(workload)
                self._review(workload)
        if reclaimable and reclaimable != workload.status.get("reclaimablePods"):
            self._writer.store(workload, reclaimablePods=reclaimable)
            self.admission.freed(workload)
            self._reread(workload, workload.spec)

    def _changed(self, old: Obj | None, new: Obj | None) -> None:
        workloads = self.admission.workloads
        if new is None:
            assert old
            self._retire(workload := workloads.pop(key_of(old)))
            self._tell_owner(workload)
            return
        if old is None:
            workloads[key_of(new)] = Workload(new, next(self._arrivals))
            if is_generated(new) and not new.get("status"):
                self._writer.spend(workloads[key_of(new)], events=1)  # CreatedWorkload
        workload = workloads[key_of(new)]
        workload.raw = new
        if old is None or old["spec"] != new["spec"]:
            self._reread(workload, new["spec"])
            self._tell_owner(workload)
        if (end := condition_of(new, "Finished")) and end["status"] == "True":
            self.finish(workload, end["reason"] != "Failed", end.get("message", ""))

    def _reread(self, workload: Workload, spec: Obj) -> None:
        self.admission.leave(workload)
        workload.spec = spec
        workload.read_spec(self._shapes.of)
        if workload.status.get("admission") and not workload.holds("Finished"):
            workload.reservation = workload.read_reservation()
        self._review(workload)

    def _review(self, workload: Workload) -> None:
        """Queue the workload or count its quota, act on any deadline that has passed, and set a timer for the next."""
        self.admission.leave(workload)
        if workload.timer:
            workload.timer.cancel()
            workload.timer = None
        if workload.holds("Finished"):
            return
        waiting = self.admission.configuration.wait_for_pods_ready
        workload.take_rank(bool(waiting and waiting.requeues_by_eviction_time))
        is_eligible = not workload.reservation and workload.spec["active"] and self._has_backed_off(workload)
        uncounted = self._devices.count(workload, self.admission.configuration.device_resources) if is_eligible else ""
        if obstacle := self.admission.enter(workload, is_eligible, uncounted):
            self.keep_waiting(workload, "Inadmissible", obstacle)
        self._note_readiness(workload, bool(waiting and workload.reservation and not workload.holds("PodsReady")))
        if workload.is_admitted:
            self._supervise(workload)
        elif workload.reservation and owner_type(workload) not in self.owners:
            self._clock.call_later(0, self.release, workload)

    def _has_backed_off(self, workload: Workload) -> bool:
        requeued = workload.conditions.get("Requeued")
        if requeued is None or requeued["status"] == "True":
            return True
        state, reason = workload.status.get("requeueState"), requeued["reason"]
        if reason == PODS_READY_TIMEOUT and state and state.get("requeueAt"):
            is_fruitless = self._fruitless_timeouts.get(workload, 0) >= FRUITLESS_TIMEOUTS
            if not self._is_due(workload, parse_timestamp(state["requeueAt"]), is_fruitless):
                return False
        causes = {PODS_READY_TIMEOUT: "BackoffFinished", "Deactivated": "Reactivated"}
        self._writer.mark(workload, "Requeued", True, causes.get(reason, reason.replace("Stopped", "Restarted")), "")
        self._writer.store(workload)
        return True

    def _supervise(self, workload: Workload) -> None:
        assert workload.reservation
        queue = self.admission.cache.hierarchy.queues.get(workload.reservation.queue)
        local = self.admission.local_queues.get(workload.local_queue)
        waiting, limit = (
            self.admission.configuration.wait_for_pods_ready,
            workload.spec.get("maximumExecutionTimeSeconds"),
        )
        if not workload.spec["active"]:
            self.evict(workload, "Deactivated", "The workload is deactivated")
        elif queue and queue.spec.stop_policy == "HoldAndDrain":
            self.evict(workload, "ClusterQueueStopped", "The ClusterQueue is stopped")
        elif local and local["spec"]["stopPolicy"] == "HoldAndDrain":
            self.evict(workload, "LocalQueueStopped", "The LocalQueue is stopped")
        else:
            deadlines: list[tuple[float, Callable[[Workload], None]]] = []
            if limit:
                left = limit - workload.status.get("accumulatedPastExecutionTimeSeconds", 0)
                deadlines.append((workload.since("Admitted") + left, self._ran_too_long))
            if waiting and not workload.holds("PodsReady"):
                if workload.conditions.get("PodsReady", EMPTY).get("reason") != "WaitForRecovery":
                    deadlines.append((workload.since("Admitted") + waiting.timeout, self._time_out))
                elif waiting.recovery_timeout:
                    deadlines.append((workload.since("PodsReady") + waiting.recovery_timeout, self._time_out))
            if deadlines and self._is_due(workload, (first := min(deadlines, key=lambda each: each[0]))[0]):
                first[1](workload)

    def _is_due(self, workload: Workload, when: float, background: bool = False) -> bool:
        if (left := when - self._clock.unix_time()) > _ROUNDING:
            workload.timer = self._clock.call_later(left, self._review, workload, background=background)
        return left <= _ROUNDING

    def _time_out(self, workload: Workload) -> None:
        waiting = self.admission.configuration.wait_for_pods_ready
        assert waiting
        tries = workload.status.get("requeueState", EMPTY).get("count", 0) + 1
        if waiting.backoff_limit is None:
            self._fruitless_timeouts[workload] = self._fruitless_timeouts.get(workload, 0) + 1
        elif tries > waiting.backoff_limit:
            self._deactivate(workload, "exceeding the maximum number of re-queuing retries")
            return
        delay = doubling(waiting.backoff_base, waiting.backoff_max, tries)
        state = {"count": tries, "requeueAt": self._clock.timestamp(delay)}
        self.evict(workload, PODS_READY_TIMEOUT, f"Exceeded the PodsReady timeout {workload.key}", requeueState=state)

    def _ran_too_long(self, workload: Workload) -> None:
        self._deactivate(workload, "exceeding the maximum execution time")

    def _deactivate(self, workload: Workload, cause: str) -> None:
        workload.spec = workload.spec | {"active": False}
        send_once(self._context.client, requests.patch(WORKLOADS, workload.raw, {"spec": {"active": False}}))
        self.evict(workload, "Deactivated", f"The workload is deactivated due to {cause}", requeueState=None)

    def _give_back(self, workload: Workload) -> None:
        self.admission.freed(workload)
        self.admission.leave(workload)
        workload.reservation = None
        self._note_readiness(workload, False)

    def _retire(self, workload: Workload) -> None:
        self._give_back(workload)
        self._fruitless_timeouts.pop(workload, None)
        if workload.timer:
            workload.timer.cancel()

    def _note_readiness(self, workload: Workload, is_unready: bool) -> None:
        if is_unready:
            self._unready[workload] = None
        elif workload in self._unready:
            was_blocked = self.blocks_admission()
            del self._unready[workload]
            if was_blocked:
                self.admission.plan_all()

    def _pod_ending(self, pod: Pod) -> None:
        if self._fruitless_timeouts and pod.node:
            owner = (pod.owner or EMPTY).get("uid")
            if all((_owner(each) or EMPTY).get("uid", "") != owner for each in self._fruitless_timeouts):
                self._room_made()

    def _room_made(self) -> None:
        stuck, self._fruitless_timeouts = self._fruitless_timeouts, {}
        for workload in stuck:
            self._review(workload)

    def _tell_owner(self, workload: Workload) -> None:
        if tell := self.owners.get(owner_type(workload)):
            tell(workload)


def in_order(objects: dict[str, Obj]) -> list[Obj]:
    """Return the objects in the order of their creation, as far as their metadata tells it."""
    return sorted(
        objects.values(), key=lambda o: (o["metadata"]["creationTimestamp"], int(o["metadata"]["resourceVersion"]))
    )


def owner_type(workload: Workload) -> tuple[str, str]:
    """Return the apiVersion and kind of the workload's first owner, or empty texts."""
    owner = _owner(workload)
    return (owner["apiVersion"], owner["kind"]) if owner else ("", "")


def _owner(workload: Workload) -> Obj | None:
    return next(iter(workload.raw["metadata"].get("ownerReferences", ())), None)
