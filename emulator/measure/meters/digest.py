"""One hash of every pod's transitions: in two runs with the same digest, every pod did the same."""

from hashlib import blake2b
from typing import TypedDict

from emulator.measure.figure import Figure
from emulator.measure.meter import Meter, PodLife, Shared
from emulator.spec.plan import Plan

_MOST_LINES = 100


class DigestFigures(TypedDict):
    """The result's fields that come from DigestMeter."""

    digest: str


class DigestMeter(Meter):
    """Gives `digest`."""

    position = 30
    shows = (Figure("digest"),)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._hash = blake2b(digest_size=16)
        self._lines: list[str] = []  # not hashed yet
        self._now, self._time = 0.0, "0.000000"

    def created(self, life: PodLife, now: float) -> None:
        if now != self._now:
            self._now, self._time = now, f"{now:.6f}"
            if len(self._lines) > _MOST_LINES:
                self._hash_lines()
        pod = life.pod
        reason = pod.raw["status"].get("reason", "")
        self._lines.append(f"{self._time} {pod.key} {pod.node} {pod.phase} {reason}\n")

    bound = started = ended = created

    def figures(self, end: float) -> DigestFigures:
        self._hash_lines()
        return {"digest": self._hash.hexdigest()}

    def _hash_lines(self) -> None:
        self._hash.update("".join(self._lines).encode())
        self._lines.clear()
