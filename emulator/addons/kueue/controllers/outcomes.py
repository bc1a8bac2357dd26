"""Carries out what admission cycles decide."""

from collections.abc import Callable
from itertools import count
from typing import Protocol

from apiserver.client.context import Context
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.quantity import format_resources
from emulator.addons.kueue.api.names import JOB_UID
from emulator.addons.kueue.api.status import format_spread
from emulator.addons.kueue.controllers.framework import first_owner, is_generated
from emulator.addons.kueue.controllers.status_writer import StatusWriter
from emulator.addons.kueue.quota.check_states import are_ready, needed_states
from emulator.addons.kueue.quota.requests import requests_of
from emulator.addons.kueue.quota.workload import Workload
from emulator.addons.kueue.scheduler.admission_loop import AdmissionLoop
from emulator.addons.kueue.scheduler.cycle import Spreads
from emulator.addons.kueue.scheduler.flavors import Nomination
from emulator.addons.kueue.scheduler.preemption import CAUSES


class Controller(Protocol):
    """The Workload controller, as those that act for it see it."""

    admission: AdmissionLoop
    owners: dict[tuple[str, str], Callable[[Workload], None]]

    def review(self, workload: Workload) -> None: ...

    def evict(self, workload: Workload, reason: str, message: str, **status: object) -> None: ...

    def tell_owner(self, workload: Workload) -> None: ...


class StoredOutcomes:
    """Writes each outcome to the Workload's status, with upstream's events."""

    def __init__(self, context: Context, writer: StatusWriter, controller: Controller) -> None:
        self._context, self._clock, self._writer, self._controller = context, context.clock, writer, controller
        self._unready: dict[Workload, None] = {}
        self._turns = count()

    def blocks_admission(self) -> bool:
        waiting = self._controller.admission.configuration.wait_for_pods_ready
        return bool(waiting and waiting.block_admission and self._unready)

    def note_readiness(self, workload: Workload) -> None:
        if workload.reservation and not workload.holds("PodsReady"):
            self._unready[workload] = None
        elif workload in self._unready:
            was_blocked = self.blocks_admission()
            del self._unready[workload]
            if was_blocked:
                self._controller.admission.plan_all()

    def keep_waiting(self, workload: Workload, reason: str, message: str, plain: str = "Pending") -> None:
        """`plain` is the reason that Kueue gives with the gate UnadmittedWorkloadsObservability off."""
        was_told, choose = "QuotaReserved" in workload.conditions, self._controller.admission.configuration.reason
        if self._writer.mark(workload, "QuotaReserved", False, choose(reason, plain), message):
            self._writer.store(workload)
            if not (was_told and is_generated(workload.raw)):
                self._writer.event(workload.raw, choose(reason, "Pending"), message, "Warning")
            else:
                self._writer.spend(workload, events=1)
            if plain == "Inadmissible" and (owner := first_owner(workload)):
                metadata = {"namespace": workload.namespace, "name": owner["name"], "uid": owner["uid"]}
                self._writer.event(owner | {"metadata": metadata}, "Pending", message, "Warning")

    def note_deactivation(self, workload: Workload) -> None:
        if self._controller.admission.configuration.has_exact_reasons and self._writer.mark(
            workload, "QuotaReserved", False, "Deactivated", "The workload is deactivated"
        ):
            self._writer.store(workload)

    def admit(self, nomination: Nomination, spreads: Spreads) -> None:
        """Reserve the quota. The workload is admitted with it, unless it must wait for admission checks."""
        workload, queue, *_ = nomination.claim
        mark, status = self._writer.mark, {"admission": self._admission(nomination, spreads)}
        self._controller.admission.leave(workload)
        waited = self._clock.unix_time() - workload.since("Requeued")
        reserved = f"Quota reserved in ClusterQueue {queue.name}"
        mark(workload, "QuotaReserved", True, "QuotaReserved", reserved)
        checks = queue.checks and needed_states(workload.checks, queue, status["admission"], self._clock.timestamp())
        if is_admitted := not (nomination.delayed or (checks and not are_ready(checks))):
            mark(workload, "Admitted", True, "Admitted", "The workload is admitted")
        else:
            reason = self._controller.admission.configuration.reason("UnsatisfiedAdmissionChecks", "UnsatisfiedChecks")
            mark(workload, "Admitted", False, reason, "The workload has not all checks ready")
        for type_ in filter(workload.holds, ("Evicted", "Preempted")):
            mark(workload, type_, False, "QuotaReserved", f"Previously: {workload.conditions[type_]['message']}")
        self._writer.store(workload, **status)
        workload.reservation, workload.turn = workload.read_reservation(), next(self._turns)
        self._context.log(
            "%s %s by ClusterQueue %s", "admitted" if is_admitted else "reserved", workload.key, queue.name
        )
        if is_generated(workload.raw):
            self._writer.spend(workload, events=3)  # QuotaReserved, Admitted, and its Job's Started
        else:
            self._writer.event(workload.raw, "QuotaReserved", f"{reserved}, wait time since queued was {waited:.0f}s")
            if is_admitted:
                self._announce_admission(workload)
        self._controller.review(workload)
        self._controller.tell_owner(workload)

    def checks_passed(self, workload: Workload) -> None:
        self._writer.mark(workload, "Admitted", True, "Admitted", "The workload is admitted")
        self._writer.store(workload)
        self._context.log("admitted %s after its admission checks", workload.key)
        if not is_generated(workload.raw):
            self._announce_admission(workload)
        self._controller.review(workload)
        self._controller.tell_owner(workload)

    def preempt(self, victim: Workload, reason: str, nomination: Nomination) -> None:
        if victim.keeps_quota:
            winner, queue, *_ = nomination.claim
            queues = queue, self._controller.admission.cache.queue_of(victim)
            paths = ["".join(f"/{node.name}" for node in reversed(list(each.path_to_root()))) for each in queues]
            job = winner.raw["metadata"].get("labels", EMPTY).get(JOB_UID, "UNKNOWN")
            message = (
                f"Preempted to accommodate a workload (UID: {winner.uid}, JobUID: {job}) due to {CAUSES[reason]}; "
                f"preemptor path: {paths[0]}; preemptee path: {paths[1]}"
            )
            self._writer.mark(victim, "Preempted", True, reason, message)
            self._writer.event(victim.raw, "Preempted", message)
            self._controller.evict(victim, "Preempted", message)

    def _admission(self, nomination: Nomination, spreads: Spreads) -> Obj:
        queue, accounting = nomination.claim.queue, self._controller.admission.cache.accounting
        placement: Obj = {name: {"delayedTopologyRequest": "Pending"} for name in nomination.delayed}
        placement |= {pod_set.name: {"topologyAssignment": format_spread(spread)} for pod_set, spread in spreads}
        assignments = [
            {
                "name": each.name,
                "count": each.size,
                "flavors": nomination.flavors[each.name],
                "resourceUsage": format_resources(requests_of(each, queue, accounting)),
                **placement.get(each.name, EMPTY),
            }
            for each in nomination.pod_sets
        ]
        return {"clusterQueue": queue.name, "podSetAssignments": assignments}

    def _announce_admission(self, workload: Workload) -> None:
        waited = self._clock.unix_time() - workload.since("QuotaReserved")
        queue = workload.status["admission"]["clusterQueue"]
        message = f"Admitted by ClusterQueue {queue}, wait time since reservation was {waited:.0f}s"
        self._writer.event(workload.raw, "Admitted", message)
