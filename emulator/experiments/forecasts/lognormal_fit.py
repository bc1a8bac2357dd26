"""Fits a lognormal distribution to a Prometheus histogram."""

import math
from itertools import pairwise
from statistics import NormalDist

from emulator.experiments.forecasts.scrapes import Histogram

_SIGMAS = [step / 100 for step in range(5, 301)]
_LEAST_SHARE = 1e-12
_STANDARD = NormalDist()

_Bin = tuple[float, float, float]  # a bucket's two bounds, and the number of times between them


def likeliest_sigma(times: Histogram) -> float | None:
    """Return the sigma of the likeliest lognormal with the histogram's mean, or None if all times are in one bucket."""
    edges = [(0.0, 0.0), *((le, n) for le, n in times.buckets.items() if 0 < le < math.inf), (math.inf, times.number)]
    bins = [(low, high, upto - below) for (low, below), (high, upto) in pairwise(edges) if upto > below]
    if len(bins) < 2 or times.total <= 0:
        return None
    return max(_SIGMAS, key=lambda sigma: _log_likelihood(times, bins, sigma))


def _log_likelihood(times: Histogram, bins: list[_Bin], sigma: float) -> float:
    """Return the log likelihood of the buckets' counts, and of the sum given those counts.

    Most times are often in the first bucket. The counts alone would then fit a very wide distribution as well as a
    narrow one, but a wide one puts that bucket's times too close to zero to reach the sum.
    """
    mu = math.log(times.total / times.number) - sigma**2 / 2

    def moment(power: int, low: float, high: float) -> float:
        """Return the part of E[x ** power] that lies between the bounds."""
        centre = mu + power * sigma**2
        below, upto = (_STANDARD.cdf((math.log(bound) - centre) / sigma) if bound else 0.0 for bound in (low, high))
        return math.exp(power * mu + (power * sigma) ** 2 / 2) * (upto - below)

    of_counts = expected = variance = 0.0
    for low, high, number in bins:
        share = moment(0, low, high)
        of_counts += number * math.log(max(share, _LEAST_SHARE))
        if share < _LEAST_SHARE:
            expected += number * low
            continue
        mean = moment(1, low, high) / share
        expected += number * mean
        variance += number * max(0.0, moment(2, low, high) / share - mean**2)
    if not variance:
        return -math.inf
    return of_counts - ((times.total - expected) ** 2 / variance + math.log(variance)) / 2
