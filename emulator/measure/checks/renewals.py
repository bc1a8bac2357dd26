"""Finds work that its controller makes afresh for ever: the Jobs of a CronJob, and Jobs and groups that restart."""

from collections import Counter

from apiserver.model.change import Change
from apiserver.model.emulation.behaviour import behaviour_of
from apiserver.model.kinds import CRON_JOBS, JOBS, PODS, STATEFUL_SETS
from apiserver.model.objects import controller_of
from emulator.measure.meter import Meter, PodLife, Shared
from emulator.measure.meters.pods import PodMeter
from emulator.spec.plan import Plan

ROUNDS_TO_STOP = 100  # after the scenario's last step, and while no other pod ends


class RenewalMeter(Meter):
    """Reports an endless loop once renewed work is all that is left of a run without a duration."""

    watches = (JOBS, STATEFUL_SETS, CRON_JOBS)
    dormant = ("created", "ended")

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._unfinished = shared.meter(PodMeter).unfinished
        self._rounds: Counter[str] = Counter()  # by the description of what is renewed
        self._seen: set[tuple[str, str]] = set()  # the resource and key of each Job and pod that may come again
        self._stateful: set[str] = set()  # the UIDs of the StatefulSets that an operator has made
        self._renewed: set[str] = set()  # the UIDs of the owners whose pods are renewed work
        self._had_cron_job = False

    def changed(self, change: Change) -> None:
        if change.resource == CRON_JOBS:
            self._had_cron_job |= not change.object["spec"]["suspend"]
            return
        if change.type != "ADDED" or self.plan.until is not None or not (owner := controller_of(change.object)):
            return
        self.wake()
        uid = change.object["metadata"]["uid"]
        if change.resource == STATEFUL_SETS:
            self._stateful.add(uid)
        elif owner["kind"] == "CronJob":
            name = f"{change.object['metadata']['namespace']}/{owner['name']}"
            self._count(f"the CronJob {name} has made a Job", uid, change.time)
        elif self._is_repeat(JOBS, change.key):
            self._count(f"the Job {change.key} has been made again", uid, change.time)

    def created(self, life: PodLife, now: float) -> None:
        owner = life.pod.owner
        if owner and owner["uid"] in self._stateful and self._is_repeat(PODS, life.pod.key):
            self._count(f"the pod {life.pod.key} has been made again", owner["uid"], now)

    def ended(self, life: PodLife, now: float) -> None:
        if self._rounds and not self._is_renewed(life):
            self._rounds.clear()

    def endless_loop(self) -> str | None:
        for description, rounds in self._rounds.most_common(1):
            if rounds >= ROUNDS_TO_STOP and not any(map(self._is_other_work, self._unfinished.values())):
                return f"{description} {rounds:,} times in a row, with no pause in which the run could end"
        return None

    def notes(self, end: float) -> list[str]:
        is_cut_short = self._had_cron_job and self.plan.until is None and self.plan.clock == "virtual"
        return ["A run without a `duration` does not wait for CronJobs' next times."] if is_cut_short else []

    def _count(self, description: str, owner_uid: str, now: float) -> None:
        self._renewed.add(owner_uid)
        if now > self.plan.last_step:
            self._rounds[description] += 1

    def _is_repeat(self, resource: str, key: str) -> bool:
        was_seen = (resource, key) in self._seen
        self._seen.add((resource, key))
        return was_seen

    def _is_renewed(self, life: PodLife) -> bool:
        return life.pod.owner is not None and life.pod.owner["uid"] in self._renewed

    def _is_other_work(self, life: PodLife) -> bool:
        return life.started is not None and not self._is_renewed(life) and behaviour_of(life.pod).duration is not None
