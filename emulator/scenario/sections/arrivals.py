"""Reads a workload's `arrivals` where they are a rate that follows a curve."""

from apiserver.model.emulation.distributions import Distribution
from apiserver.model.input.fields import Field
from emulator.scenario.sections.metrics import read_curve_file, read_points
from emulator.scenario.source import Source
from emulator.spec.arrival_rate import RateCurve

_GAPS = {"random": Distribution("exponential", (1.0,)), "even": Distribution.constant(1.0)}


def read_arrival_rate(field: Field, source: Source) -> tuple[Distribution, RateCurve]:
    """Return the gaps between jobs, counted in expected jobs, and the curve that turns them into times."""
    rate = field.only("rate", "per", "period", "spacing")["rate"]
    is_file = isinstance(rate.value, dict) and "trace" in rate.value
    times, values = read_curve_file(rate.only("trace", "column"), source) if is_file else read_points(rate)
    per = field["per"].duration(1.0) or field["per"].fail("must be more than 0")
    times, values = (0.0, *times), (values[0], *values)
    if repeats := field["period"].given:
        if not (period := field["period"].duration()) or period < times[-1]:
            field["period"].fail("must be more than 0, and reach to the last point of `rate`")
        times, values = (*times, period), (*values, values[0])
    curve = RateCurve(times, tuple(value / per for value in values), repeats)
    if not curve.mean(None) and (repeats or curve.ends):
        rate.fail("is never above 0, so no job would arrive")
    return _GAPS[field["spacing"].choice(_GAPS, "random")], curve
