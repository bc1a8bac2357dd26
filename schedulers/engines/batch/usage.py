"""CPU time by consumer, which fades with a half-life. It is worked out when it is read, so it needs no timer."""

from collections.abc import Hashable
from math import expm1, log


class DecayingUsage:
    def __init__(self, half_life: float) -> None:
        """With a half-life of 0 nothing fades."""
        self._decay = log(2) / half_life if half_life else 0.0
        self._accounts: dict[Hashable, tuple[float, float, float]] = {}  # a time, the usage then, the cores since

    def add_cores(self, consumer: Hashable, cores: float, now: float) -> None:
        _, _, before = self._accounts.get(consumer, (now, 0.0, 0.0))
        self._accounts[consumer] = now, self.of(consumer, now), round(before + cores, 6)

    def of(self, consumer: Hashable, now: float) -> float:
        """In CPU seconds."""
        since, usage, cores = self._accounts.get(consumer, (now, 0.0, 0.0))
        if not self._decay:
            return usage + cores * (now - since)
        faded = -expm1(-self._decay * max(0.0, now - since))
        return usage * (1 - faded) + cores * faded / self._decay
