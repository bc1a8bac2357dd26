"""A value in a scenario: a constant, or a distribution to draw from."""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, pairwise, repeat
from random import Random

from apiserver.model.input.fields import Field, parse_number

_FORMS = ("exponential", "uniform", "lognormal", "pareto", "weibull", "choice", "empirical")
# The keys of the forms whose second parameter is a shape, which has no unit.
_SHAPED = {"lognormal": ("median", "sigma"), "pareto": ("min", "shape", "max"), "weibull": ("scale", "shape")}
_MAX_SIGMA = 10
_LEAST_SHAPE, _MOST_SHAPE = 0.1, 100  # beyond these, draws overflow

Reader = Callable[[Field], float]


@dataclass(frozen=True)
class Distribution:
    """A random variable, given by its form and parameters. A constant is a `choice` of one value.

    An empirical distribution has the form `weighted` or `quantiles`, and a cumulative probability for each parameter.
    """

    form: str
    parameters: tuple[float, ...]
    cumulative: tuple[float, ...] = ()

    @classmethod
    def constant(cls, value: float) -> "Distribution":
        return cls("choice", (value,))

    @property
    def values(self) -> tuple[float, ...]:
        """The parameters that have the unit of a draw."""
        return self.parameters[::2] if self.form in _SHAPED else self.parameters

    @property
    def always_zero(self) -> bool:
        return not any(self.values)

    @cached_property
    def is_constant(self) -> bool:
        return self.form not in (*_SHAPED, "exponential") and len(set(self.parameters)) == 1

    @property
    def mean(self) -> float:
        match self.form, self.parameters:
            case "lognormal", (median, sigma):
                return median * math.exp(sigma**2 / 2)
            case "weibull", (scale, shape):
                return scale * math.gamma(1 + 1 / shape)
            case "pareto", (least, shape):
                return least * shape / (shape - 1) if shape > 1 else math.inf
            case "pareto", (least, shape, most):
                ratio = least / most
                integral = -math.log(ratio) if shape == 1 else (1 - math.pow(ratio, shape - 1)) / (shape - 1)
                return least * shape * integral / (1 - math.pow(ratio, shape))
            case "weighted", values:
                return sum(value * weight for value, weight in zip(values, self._weights(), strict=True))
            case "quantiles", values:
                spans = zip(pairwise(values), self._weights()[1:], strict=True)
                return sum((low + high) / 2 * weight for (low, high), weight in spans)
        return sum(self.parameters) / len(self.parameters)

    @property
    def typical(self) -> float:
        """The mean, or the median of a form with a long tail, whose mean may come from draws that a run never sees."""
        if self.form == "lognormal":
            return self.parameters[0]
        return self._quantile(0.5) if self.form in _SHAPED else self.mean

    def is_in_multiples_of(self, unit: int) -> bool:
        """Return whether each value that the distribution was given with is a multiple of the unit."""
        return not any(each % unit for each in self.values)

    def converted(self, convert: Callable[[float], float]) -> "Distribution":
        """Return the distribution in another unit."""
        shape_at = 1 if self.form in _SHAPED else None
        parameters = (each if at == shape_at else convert(each) for at, each in enumerate(self.parameters))
        return replace(self, parameters=tuple(parameters))

    def scaled(self, factor: float) -> "Distribution":
        return self.converted(lambda value: value * factor)

    def draw(self, random: Random) -> float:
        match self.form, self.parameters:
            case "choice", (only,):
                return only
            case "exponential", (mean,):
                return random.expovariate(1.0) * mean
            case "uniform", (low, high):
                return random.uniform(low, high)
            case "lognormal", (median, sigma):
                return median * math.exp(random.gauss(0.0, sigma))
            case "choice", values:
                return random.choice(values)
        return self._quantile(random.random())

    def sampler(self, random: Random) -> Callable[[], float]:
        """Return a function that draws a value, for a caller that needs many."""
        if self.is_constant:
            return repeat(self.parameters[0]).__next__
        if self.form == "lognormal":
            (median, sigma), gauss, exp = self.parameters, random.gauss, math.exp
            return lambda: median * exp(gauss(0.0, sigma))
        return partial(self.draw, random)

    def total(self, count: int, random: Random) -> float:
        """Return the sum of `count` draws."""
        if self.is_constant:
            return self.parameters[0] * count
        return self.draw(random) if count == 1 else sum(self.draw(random) for _ in range(count))

    def written(self, write: Callable[[float], object]) -> object:
        """Return the distribution as a scenario would give it. `write` formats each value."""
        values = [*map(write, self.values)]
        if self.is_constant:
            return values[0]
        if keys := _SHAPED.get(self.form):
            return {self.form: dict(zip(keys, [values[0], self.parameters[1], *values[1:]], strict=False))}
        if self.form == "weighted":
            return {"empirical": {"values": values, "weights": self._weights()}}
        if self.form == "quantiles":
            return {"empirical": {"quantiles": dict(zip(map(str, self.cumulative), values, strict=True))}}
        return {self.form: values[0] if self.form == "exponential" else values}

    def draw_count(self, random: Random) -> int:
        """Draw a whole number, rounded up. `uniform` and `pareto` can give each of their ends."""
        if self.form == "uniform":
            low, high = map(math.ceil, self.parameters)
            return random.randint(low, high)
        if self.form == "pareto":
            least, shape, *most = self.parameters
            widened = replace(self, parameters=(math.ceil(least), shape, *(math.ceil(each) + 1 for each in most)))
            return math.floor(widened.draw(random))
        return math.ceil(self.draw(random))

    def _weights(self) -> list[float]:
        return [high - low for low, high in pairwise((0.0, *self.cumulative))]

    def _quantile(self, share: float) -> float:
        """Return the value below which lies a `share` of the draws, from 0 up to but not including 1."""
        match self.form, self.parameters:
            case "weibull", (scale, shape):
                return scale * math.pow(-math.log1p(-share), 1 / shape)
            case "pareto", (least, shape, *most):
                cut_off = math.pow(least / most[0], shape) if most else 0.0
                return least * math.pow(1 - share * (1 - cut_off), -1 / shape)
        values, shares, at = self.parameters, self.cumulative, bisect_right(self.cumulative, share)
        if self.form == "weighted":
            return values[at]
        return values[at - 1] + (values[at] - values[at - 1]) * (share - shares[at - 1]) / (shares[at] - shares[at - 1])


def read_distribution(field: Field, read: Reader) -> Distribution:
    if not isinstance(field.value, dict):
        return Distribution.constant(read(field))
    if len(field.only(*_FORMS).value) != 1:
        field.fail(f"takes exactly one of {', '.join(_FORMS)}")
    ((form, given),) = field.items()
    if form == "exponential":
        return Distribution(form, (read(given),))
    if form in _SHAPED:
        return _read_shaped(form, given.only(*_SHAPED[form]), read)
    if form == "empirical" and isinstance(given.value, dict):
        given.only("values", "weights", "quantiles", "trace")  # the scenario's loader has turned a `trace` into values
        return _read_quantiles(given, read) if given["quantiles"].given else _read_weighted(given, read)
    values = _read_values(given, read)
    if form == "uniform" and (len(values) != 2 or values[0] > values[1]):
        given.fail("takes two values, the lower first")
    return Distribution("choice" if form == "empirical" else form, values)


def _read_values(field: Field, read: Reader) -> tuple[float, ...]:
    return tuple(map(read, field.entries())) or field.fail("needs at least one value")


def _read_shaped(form: str, given: Field, read: Reader) -> Distribution:
    first, shape = (given[key] for key in _SHAPED[form][:2])
    if form == "lognormal" and shape.number() > _MAX_SIGMA:
        shape.fail(f"is past the limit of {_MAX_SIGMA}")
    if form != "lognormal" and not _LEAST_SHAPE <= shape.number() <= _MOST_SHAPE:
        shape.fail(f"must be from {_LEAST_SHAPE} to {_MOST_SHAPE}")
    scale, most = read(first), [read(given["max"])] if given["max"].given else []
    if form == "pareto" and not scale:
        first.fail("must be more than 0")
    if most and most[0] <= scale:
        given["max"].fail("must be more than `min`")
    return Distribution(form, (scale, shape.number(), *most))


def _read_weighted(given: Field, read: Reader) -> Distribution:
    values = _read_values(given["values"], read)
    if not given["weights"].given:
        return Distribution("choice", values)
    sums = list(accumulate(each.number() for each in given["weights"].entries()))
    if len(sums) != len(values) or not 0 < sums[-1] < math.inf:
        given["weights"].fail(f"needs a number for each of the {len(values):,} values, and one of them above 0")
    return Distribution("weighted", values, tuple(each / sums[-1] for each in sums))


def _read_quantiles(given: Field, read: Reader) -> Distribution:
    field = given.only("quantiles")["quantiles"]
    points = sorted((replace(value, value=key).read(_share), read(value)) for key, value in field.items())
    shares, values = tuple(share for share, _ in points), tuple(value for _, value in points)
    if not points or (shares[0], shares[-1]) != (0, 1) or len(set(shares)) < len(shares):
        field.fail("must go from 0 to 1 and give each quantile once, as in {0: 1s, 0.5: 1m, 1: 2h}")
    if list(values) != sorted(values):
        field.fail("has a quantile that is less than the one before it")
    return Distribution("quantiles", values, shares)


def _share(key: str) -> float:
    """Parse a quantile, written as 0.99 or p99."""
    return parse_number(key[1:]) / 100 if key.startswith("p") else parse_number(key)
