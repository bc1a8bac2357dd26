"""The scenario keys of the remedies for conflicts."""

from apiserver.model.input.fields import Field
from schedulers.settings import Remedies

MAX_FALLBACKS = 64
MAX_PARTS = 1024

KEYS = ("bestOf", "fallbacks", "ownSliceFirst", "refresh", "conflictPause")


def read_remedies(section: Field, inherited: Remedies) -> Remedies:
    """Read the remedies from the `concurrency` section, or from one scheduler's entry."""
    refresh = section["refresh"].only("interval", "parts")
    return Remedies(
        best_of=section["bestOf"].integer(inherited.best_of, least=1),
        fallbacks=section["fallbacks"].integer(inherited.fallbacks, most=MAX_FALLBACKS),
        own_slice_first=section["ownSliceFirst"].flag(inherited.own_slice_first),
        refresh_interval=refresh["interval"].duration(inherited.refresh_interval),
        refresh_parts=refresh["parts"].integer(inherited.refresh_parts, least=1, most=MAX_PARTS),
        conflict_pause=section["conflictPause"].duration(inherited.conflict_pause),
    )
