"""A figure's mean over seeds, and the difference between two settings under the same seeds."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from emulator.measure.statistics.censored import is_lower_bound
from emulator.measure.statistics.intervals import interval

AT_LEAST, AT_MOST = "≥ ", "≤ "


class Reading(NamedTuple):
    """One figure of one run."""

    value: float | None
    is_lower_bound: bool = False

    @classmethod
    def of(cls, figures: Mapping[str, Any], name: str) -> "Reading":
        value = figures.get(name)
        return cls(value if isinstance(value, int | float) else None, is_lower_bound(figures, name))


class Estimate(NamedTuple):
    """A mean over runs."""

    mean: float
    half_width: float | None  # of the 95% interval
    known: int  # the runs that have the figure
    runs: int
    bound: str = ""  # AT_LEAST or AT_MOST, if the mean is only a bound


def estimate(readings: Iterable[Reading]) -> Estimate | None:
    """Return the mean with its interval, or None if no run has the figure."""
    sample = list(readings)
    known = [each.value for each in sample if each.value is not None]
    bound = AT_LEAST if any(each.is_lower_bound for each in sample) else ""
    return Estimate(*interval(known), len(known), len(sample), bound) if known else None


def paired_difference(readings: Mapping[int, Reading], baseline: Mapping[int, Reading]) -> Estimate | None:
    """Return the mean difference between runs of the same seed. Such runs share a workload, so its noise cancels out.

    Return None if no seed has both readings, or if both sides have lower bounds, which leave the difference unknown.
    """
    pairs = [(readings[seed], baseline[seed]) for seed in readings if seed in baseline]
    differences = [own.value - base.value for own, base in pairs if own.value is not None and base.value is not None]
    own_is_bound, base_is_bound = (any(pair[side].is_lower_bound for pair in pairs) for side in (0, 1))
    if not differences or (own_is_bound and base_is_bound):
        return None
    bound = AT_LEAST if own_is_bound else AT_MOST if base_is_bound else ""
    return Estimate(*interval(differences), len(differences), len(pairs), bound)
