"""A sweep's figures by point and seed, so that points can be compared in pairs."""

from collections import defaultdict
from collections.abc import Iterable

from emulator.experiments.sweep.figures import readings_of
from emulator.experiments.sweep.run import Run
from emulator.measure.statistics.estimates import Reading

# One point's readings by figure and seed; a figure that the point lacks has no seeds.
Readings = dict[str, dict[int, Reading]]


def by_seed(runs: Iterable[Run]) -> list[Readings]:
    """Return each point's readings. A run that lacks a figure of its point's other runs has None for that figure."""
    points: dict[str, dict[int, dict[str, Reading]]] = {}
    for run in runs:
        seeds = points.setdefault(run.point.folder, {})
        if run.result is not None:
            seeds[run.seed] = readings_of(run.result)
    return [_by_figure(seeds) for seeds in points.values()]


def _by_figure(seeds: dict[int, dict[str, Reading]]) -> Readings:
    names = dict.fromkeys(name for readings in seeds.values() for name in readings)
    filled = {name: {seed: each.get(name, Reading(None)) for seed, each in seeds.items()} for name in names}
    return defaultdict(dict, filled)
