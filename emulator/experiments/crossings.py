"""Where a chart's curves pass its objective."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from apiserver.model.duration import parse_duration
from emulator.experiments.figures import estimate, figures_of
from emulator.experiments.grid import label
from emulator.experiments.sweep import Run, by_point
from emulator.report.sweep import Chart


class _Mean(NamedTuple):
    x: Any  # as it was given
    y: float


def crossings(chart: Chart, runs: list[Run]) -> Iterator[str]:
    """A sentence for each curve, taken in the order of its axis."""
    if chart.objective is None or chart.surface:
        return
    curves: dict[str, list[_Mean]] = defaultdict(list)
    for point, results in by_point(runs):
        if found := estimate(figures_of(result).get(chart.y) for result in results):
            name = ", ".join(label(value) for axis, value in point.set.items() if axis != chart.x)
            curves[name].append(_Mean(point.set[chart.x], found.mean))
    for name, means in curves.items():
        yield f"{name}{': ' if name else ''}{chart.y} {_course(chart, chart.objective, means)}"


def _course(chart: Chart, level: float, means: list[_Mean]) -> str:
    above = next((index for index, mean in enumerate(means) if mean.y > level), None)
    if above is None:
        return f"stays within {level:g}"
    if above == 0:
        return f"is past {level:g} from the first point, {chart.x} = {label(means[0].x)}"
    before, after = means[above - 1], means[above]
    between = f"between {label(before.x)} and {label(after.x)}"
    try:
        low, high = parse_duration(before.x), parse_duration(after.x)
    except (TypeError, ValueError):  # an axis of words
        return f"passes {level:g} with {chart.x} {between}"
    # Over an axis of ratios, a figure is taken to follow a power law between two points.
    scale = math.log if (chart.log_x or chart.log_y) and before.y > 0 else float
    share = (scale(level) - scale(before.y)) / (scale(after.y) - scale(before.y))
    x = low * (high / low) ** share if chart.log_x and low > 0 else low + (high - low) * share
    unit = "s" if str(after.x)[-1].isalpha() else ""
    return f"passes {level:g} at {chart.x} ≈ {x:.3g}{unit} ({between})"
