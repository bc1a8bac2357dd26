"""Ways to cut conflicts, for the two models that have any."""

from dataclasses import dataclass

from apiserver.model.input.fields import Field

MAX_FALLBACKS = 64
MAX_PARTS = 1024

KEYS = ("bestOf", "fallbacks", "ownSliceFirst", "refresh", "conflictPause")


@dataclass(frozen=True)
class Remedies:
    best_of: int = 1  # a random pick among this many of the best nodes
    fallbacks: int = 0  # further nodes carried in the commit, for the API server to try in turn
    own_slice_first: bool = False
    refresh_interval: float = 0.0  # 0: the view follows the watch
    refresh_parts: int = 1
    conflict_pause: float = 0.0

    @property
    def steers(self) -> bool:
        """Whether the choice of a node is any other than the engine's own."""
        return self.best_of > 1 or self.fallbacks > 0 or self.own_slice_first or self.refresh_interval > 0


def read_remedies(section: Field, inherited: Remedies) -> Remedies:
    """From `concurrency:`, or from one scheduler."""
    refresh = section["refresh"].only("interval", "parts")
    return Remedies(
        best_of=section["bestOf"].integer(inherited.best_of, least=1),
        fallbacks=section["fallbacks"].integer(inherited.fallbacks, most=MAX_FALLBACKS),
        own_slice_first=section["ownSliceFirst"].flag(inherited.own_slice_first),
        refresh_interval=refresh["interval"].duration(inherited.refresh_interval),
        refresh_parts=refresh["parts"].integer(inherited.refresh_parts, least=1, most=MAX_PARTS),
        conflict_pause=section["conflictPause"].duration(inherited.conflict_pause),
    )
