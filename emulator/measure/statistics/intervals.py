"""Means with 95% confidence intervals, by Student's t."""

import math
import statistics
from collections.abc import Iterable
from functools import cache

CONFIDENCE = 0.95


def interval(values: Iterable[float]) -> tuple[float, float | None]:
    """Return the mean and the interval's half width. There must be a value, and a single value gives no interval."""
    sample = list(values)
    mean = statistics.fmean(sample)
    if len(sample) < 2:
        return mean, None
    return mean, _critical_t(len(sample) - 1) * statistics.stdev(sample) / math.sqrt(len(sample))


@cache
def _critical_t(freedom: int) -> float:
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        low, high = (angle, high) if _central_mass(angle, freedom) < CONFIDENCE else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def _central_mass(angle: float, freedom: int) -> float:
    """Return P(|T| < t) for t = √freedom · tan(angle), which is a finite series for whole degrees of freedom."""
    odd, cosine = freedom % 2, math.cos(angle)
    term, total = cosine if odd else 1.0, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total
