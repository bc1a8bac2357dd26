"""Computes how `cpu.max` throttles work that comes in bursts, without stepping through the periods."""

import math
from functools import lru_cache
from typing import NamedTuple

from apiserver.model.emulation.behaviour import Burst
from apiserver.model.use import CpuTrouble
from apiserver.model.values.curve import Line

_NOISE = 1e-9


class _Served(NamedTuple):
    """The state after a burst has been served. Times are in periods, and work is in core periods."""

    end: float = 0.0
    last_period: int = -1
    used: float = 0.0  # of the last period's quota
    throttled: float = 0.0
    throttled_periods: int = 0


@lru_cache(maxsize=4096)
def bursts_under_quota(burst: Burst, threads: int, speed: float, limit: float | None, period: float) -> CpuTrouble:
    """Return the steady-state throttling of bursts that run at `speed` cores while quota is left, with no backlog.

    Bursts and periods begin together, so the pattern repeats when they next coincide. The first
    such cycle starts with no work left over, and every later cycle is like the second.
    """
    alone = burst.work / threads
    if limit is None:
        took = burst.work / speed
        stalled = took / burst.interval if speed < threads - _NOISE else 0.0
        return CpuTrouble(stalled=stalled, bursts=1 / burst.interval, burst_times=(Line(took),))
    interval_ms, period_ms = round(burst.interval * 1000), round(period * 1000)
    count = period_ms // math.gcd(interval_ms, period_ms)
    served, times, periods, throttled, throttled_periods = _Served(), [], 0, 0.0, 0
    for index in range(2 * count):
        arrival, before = index * interval_ms / period_ms, served
        start = max(arrival, before.end)
        served = _serve(start, before, burst.work / period, speed, limit)
        if index >= count:
            times.append(Line((served.end - arrival) * period))
            periods += served.last_period - max(before.last_period, int(start + _NOISE) - 1)
            throttled += served.throttled * period
            throttled_periods += served.throttled_periods
    cycle = count * burst.interval
    waiting = throttled + (count * burst.work / speed if burst.work / speed > alone + _NOISE else 0.0)
    return CpuTrouble(
        periods=periods / cycle,
        throttled_periods=throttled_periods / cycle,
        throttled=throttled / cycle,
        stalled=min(1.0, waiting / cycle),
        bursts=1 / burst.interval,
        burst_times=tuple(times),
    )


def _serve(start: float, before: _Served, work: float, speed: float, quota: float) -> _Served:
    first = int(start + _NOISE)
    used, time_left = before.used if first == before.last_period else 0.0, first + 1 - start
    at_once = max(0.0, min(quota - used, speed * time_left))
    if work <= at_once + _NOISE:
        return _Served(start + work / speed, first, used + work)
    per_period = min(quota, speed)
    whole = max(0, math.ceil((work - at_once) / per_period - _NOISE) - 1)  # periods between the first and the last
    rest = work - at_once - whole * per_period
    first_wait, later_wait = time_left - at_once / speed, 1 - per_period / speed
    last = first + whole + 1
    waits = (first_wait > _NOISE) + whole * (later_wait > _NOISE)
    return _Served(last + rest / speed, last, rest, max(0.0, first_wait) + whole * later_wait, waits)
