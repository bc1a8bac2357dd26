"""Amounts that change linearly with time, and the moment at which a comparison of two will flip."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec import Struct

from apiserver.model.values.duration import parse_duration

MAX_POINTS = 10_000
INSTANT = 2e-6  # seconds; timers are rounded to a microsecond, so a crossing this near is happening now

_NOISE = 1e-12


class Line(Struct, frozen=True, array_like=True, gc=False):
    """An amount now, and its change per second."""

    value: float
    slope: float = 0.0

    def __add__(self, other: "Line") -> "Line":
        return Line(self.value + other.value, self.slope + other.slope)

    def __sub__(self, other: "Line") -> "Line":
        return Line(self.value - other.value, self.slope - other.slope)

    def __mul__(self, factor: float) -> "Line":
        return Line(self.value * factor, self.slope * factor)

    def after(self, seconds: float) -> float:
        return self.value + self.slope * seconds if self.slope else self.value

    def area(self, seconds: float) -> float:
        return self.after(seconds / 2) * seconds

    def time_to_cover(self, area: float) -> float:
        """Return the seconds in which the line covers `area`, or infinity if it falls to zero first."""
        square = self.value**2 + 2 * self.slope * area
        pace = self.value + math.sqrt(square) if square >= 0 else 0.0
        return 2 * area / pace if pace > _NOISE else math.inf


ZERO = Line(0.0)


def total(lines: Iterable[Line]) -> Line:
    value = slope = 0.0
    for line in lines:
        value += line.value
        slope += line.slope
    return Line(value, slope)


class Horizon:
    """Compares lines, and tracks for how many seconds all its answers will stay true."""

    __slots__ = ("seconds",)

    def __init__(self) -> None:
        self.seconds = math.inf

    def within(self, seconds: float) -> None:
        if seconds < self.seconds:
            self.seconds = max(seconds, INSTANT)

    def less(self, left: Line, right: Line) -> bool:
        """Whether `left` is below `right` from now on."""
        gap, closing = right.value - left.value, left.slope - right.slope
        if abs(closing) <= _NOISE * (1 + abs(left.slope)):
            return gap > _NOISE * (1000 + abs(left.value))
        meeting = gap / closing
        if meeting < INSTANT:
            return closing < 0
        self.within(meeting)
        return gap > 0

    def least(self, left: Line, right: Line) -> Line:
        return right if self.less(right, left) else left


class Curve(NamedTuple):
    """A value over time that is linear between its points, and level before the first and after the last."""

    times: tuple[float, ...]
    values: tuple[float, ...]

    def since(self, start: float) -> "Curve":
        """Return the same curve on a clock whose 0 is at `start`."""
        return Curve(tuple(time - start for time in self.times), self.values)

    def line(self, time: float, horizon: Horizon, pace: float = 1.0) -> Line:
        """Return the curve's value and slope at `time`, on a clock that runs at `pace`."""
        times, values = self
        index = bisect_right(times, time + INSTANT)
        if index == len(times):
            return Line(values[-1])
        if pace:
            horizon.within((times[index] - time) / pace)
        if index == 0:
            return Line(values[0])
        slope = (values[index] - values[index - 1]) / (times[index] - times[index - 1])
        return Line(values[index - 1] + slope * max(0.0, time - times[index - 1]), slope * pace)


def parse_curve(text: str, parse_value: Callable[[str], float]) -> Curve:
    """Parse one value, or points such as `0s=100Mi,60s=1Gi`. Two points at one time make a step."""
    if "=" not in text:
        return Curve((0.0,), (parse_value(text),))
    if text.count(",") >= MAX_POINTS:
        raise ValueError(f"a curve may have at most {MAX_POINTS:,} points")
    times: list[float] = []
    values = []
    for point in text.split(","):
        time, equals, value = point.partition("=")
        if not equals:
            raise ValueError(f"{point!r} is not a point, such as 60s=1Gi")
        times.append(parse_duration(time))
        values.append(parse_value(value))
        if len(times) > 1 and times[-1] < times[-2]:
            raise ValueError(f"the point {point.strip()!r} is earlier than the one before it")
    return Curve(tuple(times), tuple(values))
