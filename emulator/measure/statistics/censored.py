"""Statistics of times of which some are censored: they had not ended, so only their length so far is known."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from emulator.measure.statistics.rounding import rounded
from emulator.spec.figures import Summary

PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "max": 100}
STATISTICS = ("mean", *PERCENTILES)

_LATER = 1e30  # longer than any time; NumPy cannot interpolate towards infinity


def summarize(ended: Sequence[float], censored: Sequence[float] = ()) -> Summary:
    """Return statistics over all the times. A statistic is a lower bound if longer censored times would raise it."""
    exact = np.array(ended, float)
    found = _statistics(np.concatenate((exact, censored)))
    highest = _statistics(np.concatenate((exact, np.full(len(censored), _LATER)))) if censored else found
    return {
        "mean": rounded(found.get("mean")),
        "p50": rounded(found.get("p50")),
        "p90": rounded(found.get("p90")),
        "p99": rounded(found.get("p99")),
        "max": rounded(found.get("max")),
        "lowerBounds": [name for name, value in found.items() if highest[name] > value],
        "censored": len(censored),
        "uncensoredMean": rounded(float(exact.mean())) if len(exact) else None,
    }


def is_lower_bound(summary: Mapping[str, Any], statistic: str) -> bool:
    return statistic in summary.get("lowerBounds", ())


def _statistics(times: "np.ndarray[Any, Any]") -> dict[str, float]:
    if not len(times):
        return {}
    values = (times.mean(), *np.percentile(times, list(PERCENTILES.values())))
    return dict(zip(STATISTICS, map(float, values), strict=True))
