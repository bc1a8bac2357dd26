"""The cooldown protection plugin."""

from apiserver.model.apis.volcano import COOLDOWN
from apiserver.model.core.pod import Pod
from apiserver.model.objects import EMPTY, condition_of, parse_timestamp
from apiserver.model.values.duration import parse_duration
from schedulers.engines.volcano.api import Plugin, Snapshot, Task


class Cdp(Plugin):
    """Protects a running pod until its cooldown time has passed since it was scheduled."""

    def open(self, snapshot: Snapshot) -> None:
        self._now, self._wake_at = snapshot.now, snapshot.wake_at

    def preemptable(self, task: Task, candidates: list[Task]) -> list[Task]:
        victims = []
        for victim in candidates:
            if (end := _end_of_cooldown(victim.pod)) > self._now:
                self._wake_at(end)
            else:
                victims.append(victim)
        return victims

    reclaimable = preemptable


def _end_of_cooldown(pod: Pod) -> float:
    stated = pod.labels.get(COOLDOWN, pod.annotations.get(COOLDOWN))
    since = (condition_of(pod.raw, "PodScheduled") or EMPTY).get("lastTransitionTime") if stated else None
    try:
        return parse_timestamp(since) + parse_duration(stated) if stated and since and pod.phase == "Running" else 0
    except ValueError:  # upstream ignores a time that it cannot read
        return 0
