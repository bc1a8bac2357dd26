"""Finds jobs whose pods fail and are replaced, again and again."""

from dataclasses import dataclass

from cachetools import FIFOCache

from apiserver.model.change import Change
from apiserver.model.core.pod import Pod
from apiserver.model.emulation.behaviour import behaviour_of
from apiserver.model.kinds import EVENTS, JOBS
from apiserver.model.objects import EMPTY, Obj, condition_of, object_key
from emulator.controllers.nodes.taint_eviction import EVICTION_EVENT, MARKING
from emulator.measure.meter import Meter, PodLife, Shared
from emulator.spec.plan import Plan

ROUNDS_TO_NOTE = 20
ROUNDS_TO_STOP = 100  # while no pod succeeds

# A wide job whose pods never start need not fail a hundred times over: after its first rounds, 20 pods are a round.
_FIRST_ROUNDS = 3
_WIDEST_ROUND = 20
_MAX_STREAKS = 10_000
_NO_BACKOFF_LIMIT = 2**31 - 1


@dataclass(slots=True)
class _Streak:
    reason: str = ""
    ran: bool = False  # the last pod to fail had started
    ends: bool = False  # the Job will give up
    failures: int = 0
    rounds: float = 0.0
    rounds_alone: float = 0.0  # since any pod last succeeded
    successes: int = 0  # the run's count of succeeded pods at the job's last failure


class LoopMeter(Meter):
    """Notes jobs whose pods keep failing, and reports an endless loop if nothing else can happen."""

    watches = (EVENTS, JOBS)
    dormant = ("started",)  # until the first failure

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._lives = shared.lives
        self._streaks: FIFOCache[str, _Streak] = FIFOCache(_MAX_STREAKS)  # drops the job with the oldest last failure
        self._successes = 0
        self._giving_up: set[str] = set()  # the UIDs of Jobs that do not retry for ever

    def started(self, life: PodLife, now: float) -> None:
        if (streak := self._streaks.get(life.pod.job)) and not streak.ran:
            del self._streaks[life.pod.job]  # a kubelet has admitted one of the job's pods

    def changed(self, change: Change) -> None:
        if change.resource == EVENTS:
            if change.type == "ADDED":
                self._note_eviction(change.object)
        elif change.type == "DELETED":
            self._giving_up.discard(change.object["metadata"]["uid"])
        elif change.type == "ADDED" and _gives_up(change.object["spec"]):
            self._giving_up.add(change.object["metadata"]["uid"])

    def _note_eviction(self, event: Obj) -> None:
        """Count an eviction as a failure. A pod that is evicted from a dead node is replaced, though it never ends."""
        if event.get("reason") == EVICTION_EVENT and MARKING in event.get("message", ""):
            about = event.get("involvedObject") or {}
            life = self._lives.get(object_key(about.get("namespace", ""), about.get("name", "")))
            if life and life.pod.owner and life.ended is None:
                self._count(life, "evicted by a taint")

    def ended(self, life: PodLife, now: float) -> None:
        pod = life.pod
        if pod.terminating:
            return
        if pod.phase == "Succeeded":
            self._successes += 1
            if not self.dormant:
                self._streaks.pop(pod.job, None)
        elif pod.owner and pod.phase == "Failed":
            self._count(life, _cause_of_failure(pod))

    def _count(self, life: PodLife, reason: str) -> None:
        pod = life.pod
        streak = self._streaks[pod.job] = self._streaks.pop(pod.job, _Streak())
        alone = streak.rounds_alone if streak.successes == self._successes else 0.0
        streak.reason, streak.ran, streak.successes = reason, life.started is not None, self._successes
        streak.failures += 1
        streak.ends = pod.owner is not None and pod.owner["uid"] in self._giving_up
        step = 1 / (pod.job_size if streak.ran or streak.rounds < _FIRST_ROUNDS else min(pod.job_size, _WIDEST_ROUND))
        streak.rounds, streak.rounds_alone = streak.rounds + step, alone + step
        self.wake()

    def endless_loop(self) -> str | None:
        """Describe a loop that cannot be broken, because no running pod is going to end."""
        looping = {
            job: streak
            for job, streak in self._streaks.items()
            if streak.rounds_alone >= ROUNDS_TO_STOP and streak.successes == self._successes and not streak.ends
        }
        if not looping or any(self._will_end(life) for life in self._lives.values()):
            return None
        return _described(*next(iter(looping.items())))

    def notes(self, end: float) -> list[str]:
        worst = sorted(self._streaks.items(), key=lambda item: -item[1].rounds)[:3]
        return [f"A loop: {_described(job, streak)}." for job, streak in worst if streak.rounds >= ROUNDS_TO_NOTE]

    def _will_end(self, life: PodLife) -> bool:
        if life.started is None or life.ended is not None or life.pod.terminating:
            return False
        behaviour = behaviour_of(life.pod)
        return behaviour.duration is not None and not (behaviour.exit_code and life.pod.job in self._streaks)


def _gives_up(job: Obj) -> bool:
    if "activeDeadlineSeconds" in job:
        return True
    if any(rule["action"] == "Ignore" for rule in (job.get("podFailurePolicy") or EMPTY).get("rules") or ()):
        return False
    return bool(min(job["backoffLimit"], job.get("backoffLimitPerIndex", _NO_BACKOFF_LIMIT)) < _NO_BACKOFF_LIMIT)


def _cause_of_failure(pod: Pod) -> str:
    return pod.reason or (condition_of(pod.raw, "DisruptionTarget") or {}).get("reason") or "Error"


def _described(job: str, streak: _Streak) -> str:
    return f"the pods of {job} fail ({streak.reason}) and are replaced, {streak.failures:,} times in a row"
