"""The curves that give the number of users at each moment."""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

_PERIOD_OF_AN_ENDLESS_RUN = 30.0
_BURSTS = 3
_QUIET_SHARE_OF_TIME, _QUIET_SHARE_OF_USERS = 0.7, 0.1


class Load(NamedTuple):
    """The options from which a curve works out the number of users."""

    users: int
    spawn_rate: float
    seconds: float | None  # None: until it is stopped
    steps: int
    period: float  # 0: a share of `seconds`

    def period_for(self, repeats: int) -> float:
        return self.period or (self.seconds / repeats if self.seconds else _PERIOD_OF_AN_ENDLESS_RUN)


def steady(load: Load, now: float) -> int:
    return min(load.users, ceil(load.spawn_rate * (int(now) + 1)))


def step(load: Load, now: float) -> int:
    reached = min(load.steps, int(now / load.period_for(load.steps)) + 1)
    return ceil(load.users * reached / load.steps)


def burst(load: Load, now: float) -> int:
    is_quiet = now / load.period_for(_BURSTS) % 1 < _QUIET_SHARE_OF_TIME
    return ceil(load.users * _QUIET_SHARE_OF_USERS) if is_quiet else load.users


CURVES: dict[str, Callable[[Load, float], int]] = {"steady": steady, "step": step, "burst": burst}
