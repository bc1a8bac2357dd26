"""Latencies that vary, on a line that keeps its order."""

from random import Random

from apiserver.model.emulation.distributions import Distribution


class Delays:
    """Nothing overtakes what was sent before it, and what is sent at one instant arrives together."""

    __slots__ = ("_arrival", "_draw", "_sent")

    def __init__(self, latency: Distribution, random: Random) -> None:
        self._draw = latency.sampler(random)
        self._sent = self._arrival = -1.0

    def arrival(self, sent: float) -> float:
        if sent != self._sent:
            self._sent, arrival = sent, sent + self._draw()
            if arrival > self._arrival:
                self._arrival = arrival
        return self._arrival
