"""Tracks CPU time by consumer, for fair share."""

from collections.abc import Hashable
from math import expm1, log


class DecayingUsage:
    """CPU time that decays with a half-life. The decay is computed when usage is read, so it needs no timer."""

    def __init__(self, half_life: float) -> None:
        """With a half-life of 0, usage never decays."""
        self._decay = log(2) / half_life if half_life else 0.0
        # For each consumer: the time of its last change, its usage then, and the cores that it has used since.
        self._accounts: dict[Hashable, tuple[float, float, float]] = {}

    def add_cores(self, consumer: Hashable, cores: float, now: float) -> None:
        """Record that the consumer uses `cores` more cores from now on, or fewer if negative."""
        _, _, before = self._accounts.get(consumer, (now, 0.0, 0.0))
        self._accounts[consumer] = now, self.of(consumer, now), round(before + cores, 6)

    def of(self, consumer: Hashable, now: float) -> float:
        """Return the consumer's decayed usage, in CPU seconds."""
        since, usage, cores = self._accounts.get(consumer, (now, 0.0, 0.0))
        if not self._decay:
            return usage + cores * (now - since)
        faded = -expm1(-self._decay * max(0.0, now - since))
        return usage * (1 - faded) + cores * faded / self._decay
