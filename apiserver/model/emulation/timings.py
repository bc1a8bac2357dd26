"""Latencies and think times, with their defaults."""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple, TypeVar

from apiserver.model.emulation.distributions import Distribution, read_distribution
from apiserver.model.input.fields import Field

_NONE = Distribution.constant(0.0)


@dataclass(frozen=True)
class Latency:
    """How long things take to travel, in seconds."""

    request: Distribution = _NONE  # from sending a request to its effect
    watch: Distribution = _NONE  # from a change to its arrival at a watcher
    start: Distribution = _NONE  # from a pod's admission to Running


@dataclass(frozen=True)
class ThinkTime:
    """How long a scheduler takes from its view to its commit, in seconds."""

    job: Distribution = _NONE  # for each job that it attempts
    task: Distribution = _NONE  # for each task


class Timings(NamedTuple):
    """The defaults for a scenario's `latency` and `thinkTime`."""

    latency: Latency
    think_time: ThinkTime


NO_LATENCY = Latency()
# The defaults under `controlPlane: unlimited`.
ROUND_TIMINGS = Timings(
    Latency(Distribution.constant(0.001), Distribution.constant(0.005)), ThinkTime(task=Distribution.constant(0.001))
)
# What `schedlab calibrate` reads from upstream's own metrics. docs/reference/control-plane.md has the method.
MEASURED_TIMINGS = Timings(
    Latency(Distribution("lognormal", (0.00433, 0.6)), Distribution("lognormal", (0.000774, 0.98))),
    ThinkTime(task=Distribution("lognormal", (0.000684, 0.81))),
)

Times = TypeVar("Times", Latency, ThinkTime)


def read_times(section: Field, defaults: Times) -> Times:
    section.only(*(each.name for each in fields(defaults)))
    return replace(
        defaults, **{key: read_distribution(each, Field.duration) for key, each in section.items() if each.given}
    )
