"""Finds containers that exit and are restarted, again and again."""

from dataclasses import dataclass

from apiserver.model.emulation.behaviour import behaviour_of
from apiserver.model.samples import Sample
from apiserver.model.use import ContainerExit
from emulator.measure.meter import Meter, PodLife, Shared
from emulator.measure.meters.pods import PodMeter
from emulator.spec.plan import Plan
from kubelet.pods.container import BACKOFF_RESET_SECONDS

EXITS_TO_NOTE = 5
EXITS_TO_STOP = 100  # while no pod ends


@dataclass(slots=True)
class _Streak:
    reason: str = ""
    exits: int = 0
    last_exit: float = 0.0
    backs_off: bool = False
    exits_alone: int = 0  # since any pod last ended
    pods_ended: int = 0  # the meter's count of ended pods at the container's last exit


class RestartMeter(Meter):
    """Notes containers that keep restarting, and reports an endless loop if nothing else can happen."""

    samples = (ContainerExit,)
    dormant = ("ended",)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._unfinished = shared.meter(PodMeter).unfinished
        self._streaks: dict[str, dict[str, _Streak]] = {}  # by the pod's UID and the container
        self._pods_ended = 0

    def sampled(self, sample: Sample) -> None:
        if isinstance(sample, ContainerExit) and sample.pod in self._unfinished:
            self.wake()
            streak = self._streaks.setdefault(sample.pod, {}).setdefault(sample.container, _Streak())
            streak.exits_alone = 1 + (streak.exits_alone if streak.pods_ended == self._pods_ended else 0)
            streak.backs_off, streak.last_exit = sample.time - streak.last_exit < BACKOFF_RESET_SECONDS, sample.time
            streak.reason, streak.exits, streak.pods_ended = sample.reason, streak.exits + 1, self._pods_ended

    def ended(self, life: PodLife, now: float) -> None:
        self._pods_ended += 1
        self._streaks.pop(life.pod.uid, None)

    def endless_loop(self) -> str | None:
        """Describe the worst restart loop, if no pod is going to end."""
        for streak, description in self._worst()[:1]:
            alone = streak.exits_alone >= EXITS_TO_STOP and streak.pods_ended == self._pods_ended
            if alone and not any(map(self._will_end, self._unfinished.values())):
                return description
        return None

    def notes(self, end: float) -> list[str]:
        return [f"A loop: {text}." for streak, text in self._worst() if streak.exits >= EXITS_TO_NOTE]

    def _will_end(self, life: PodLife) -> bool:
        if life.pod.shape.spec.get("activeDeadlineSeconds"):
            return life.bound is not None
        looping = any(streak.exits > 1 for streak in self._streaks.get(life.pod.uid, {}).values())
        return life.started is not None and not looping and behaviour_of(life.pod).duration is not None

    def _worst(self) -> list[tuple[_Streak, str]]:
        found = [(streak, uid, name) for uid, streaks in self._streaks.items() for name, streak in streaks.items()]
        return [
            (
                streak,
                f"container {name} of {self._unfinished[uid].pod.key} exits ({streak.reason}) "
                f"and is restarted{' (CrashLoopBackOff)' * streak.backs_off}, {streak.exits:,} times",
            )
            for streak, uid, name in sorted(found, key=lambda each: -each[0].exits)[:3]
        ]
