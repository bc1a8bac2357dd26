"""Random latencies on a connection that keeps messages in order."""

from random import Random

from apiserver.model.emulation.distributions import Distribution


class Delays:
    """Draws arrival times. No message overtakes an earlier one, and messages of one instant arrive together."""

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
