"""Reads the timeline's `configure` steps, which swap a running scheduler's configuration and roll it back."""

from math import inf
from typing import NamedTuple

from apiserver.model.input.fields import Field, suggestion
from emulator.scenario.sections.outsiders import EXTERNAL
from emulator.scenario.source import Source
from schedulers.engine import ConfigSource
from schedulers.engines import engine_class
from schedulers.process.swaps import Swaps
from schedulers.settings import SchedulerSpec


class Swap(NamedTuple):
    """A span of time during which a scheduler runs with one of its configurations."""

    at: float
    until: float
    scheduler: str
    config: int  # an index into the scheduler's configurations, where 0 is the original


def read_swap(entry: Field, schedulers: list[SchedulerSpec], swaps: Swaps, source: Source) -> Swap:
    """Read a step, and add its `config` to `swaps`. A step without `config` restores the scheduler's original."""
    entry.only("at", "configure", "config", "for")
    known = {f"scheduler/{spec.name}": spec for spec in schedulers}
    if (spec := known.get(target := entry["configure"].text())) is None:
        entry["configure"].fail(f"{target!r} is unknown. {suggestion(target, known)}")
    if spec.engine == EXTERNAL:
        entry["configure"].fail(f"{target} is external, so the run cannot configure it")
    configs, at = swaps.setdefault(spec.name, [spec.config]), entry["at"].duration()
    until = at + entry["for"].duration(inf)
    if not entry["config"].given:
        return Swap(at, until, spec.name, 0)
    given = ConfigSource(spec.name, entry["config"], source.folder, source.warn)
    configs.append(engine_class(spec.engine).configure_swap(given, spec.config))
    return Swap(at, until, spec.name, len(configs) - 1)


def schedule(swaps: list[Swap]) -> list[tuple[float, str, int]]:
    """Return each change as (time, scheduler, configuration). The latest step that is still in force wins."""
    changes = []
    for scheduler in dict.fromkeys(swap.scheduler for swap in swaps):
        own = sorted((swap for swap in swaps if swap.scheduler == scheduler), key=lambda swap: swap.at)
        for time in sorted({0.0, *(swap.at for swap in own), *(swap.until for swap in own)} - {inf}):
            in_force = [swap.config for swap in own if swap.at <= time < swap.until]
            changes.append((time, scheduler, in_force[-1] if in_force else 0))
    return changes
