"""Random latencies on a connection that keeps messages in order."""

from collections.abc import Callable, Iterator
from itertools import chain
from random import Random

from apiserver.model.emulation.distributions import Distribution

_DRAWN_AHEAD = 32


class Delays:
    """Draws arrival times. No message overtakes an earlier one, and messages of one instant arrive together."""

    __slots__ = ("_arrival", "_delays", "_sent")

    def __init__(self, latency: Distribution, random: Random) -> None:
        self._delays = chain.from_iterable(_in_blocks(latency.sampler(random)))
        self._sent = self._arrival = -1.0

    def arrival(self, sent: float) -> float:
        if sent != self._sent:
            self._sent, arrival = sent, sent + next(self._delays)
            if arrival > self._arrival:
                self._arrival = arrival
        return self._arrival


def _in_blocks(draw: Callable[[], float]) -> Iterator[list[float]]:
    """Draw ahead, as draws in a row are quicker than draws between other work."""
    while True:
        yield [draw() for _ in range(_DRAWN_AHEAD)]
