"""A value in a scenario: a constant, or a distribution to draw from."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import repeat
from random import Random

from apiserver.model.input.fields import Field

_FORMS = ("exponential", "uniform", "lognormal", "choice")
_MAX_SIGMA = 10


@dataclass(frozen=True)
class Distribution:
    """A random variable, given by its form and parameters. A constant is a `choice` of one value."""

    form: str
    parameters: tuple[float, ...]

    @classmethod
    def constant(cls, value: float) -> "Distribution":
        return cls("choice", (value,))

    @property
    def always_zero(self) -> bool:
        return not any(self.parameters[:1] if self.form == "lognormal" else self.parameters)

    @cached_property
    def is_constant(self) -> bool:
        return self.form in ("choice", "uniform") and len(set(self.parameters)) == 1

    @property
    def mean(self) -> float:
        if self.form == "lognormal":
            median, sigma = self.parameters
            return median * math.exp(sigma**2 / 2)
        return sum(self.parameters) / len(self.parameters)

    def is_in_multiples_of(self, unit: int) -> bool:
        """Return whether each value that the distribution was given with is a multiple of the unit."""
        return not any(each % unit for each in (self.parameters[:1] if self.form == "lognormal" else self.parameters))

    def scaled(self, factor: float) -> "Distribution":
        first, *rest = self.parameters
        others = rest if self.form == "lognormal" else [each * factor for each in rest]
        return Distribution(self.form, (first * factor, *others))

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
        return random.choice(self.parameters)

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
        first, *rest = self.parameters
        if self.is_constant:
            return write(first)
        if self.form == "lognormal":
            return {self.form: {"median": write(first), "sigma": rest[0]}}
        return {self.form: write(first) if self.form == "exponential" else [*map(write, self.parameters)]}

    def draw_count(self, random: Random) -> int:
        """Draw a whole number, rounded up. `uniform` gives each number equally often, both ends included."""
        if self.form == "uniform":
            low, high = map(math.ceil, self.parameters)
            return random.randint(low, high)
        return math.ceil(self.draw(random))


def read_distribution(field: Field, read: Callable[[Field], float]) -> Distribution:
    if not isinstance(field.value, dict):
        return Distribution.constant(read(field))
    if len(field.only(*_FORMS).value) != 1:
        field.fail(f"takes exactly one of {', '.join(_FORMS)}")
    ((form, given),) = field.items()
    if form == "exponential":
        return Distribution(form, (read(given),))
    if form == "lognormal":
        sigma = given.only("median", "sigma")["sigma"]
        if sigma.number() > _MAX_SIGMA:
            sigma.fail(f"is past the limit of {_MAX_SIGMA}")
        return Distribution(form, (read(given["median"]), sigma.number()))
    values = tuple(map(read, given.entries()))
    if form == "uniform" and (len(values) != 2 or values[0] > values[1]):
        given.fail("takes two values, the lower first")
    return Distribution(form, values) if values else given.fail("needs at least one value")
