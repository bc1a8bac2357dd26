"""Says where a chart's curves pass its objective, in the words that the command prints."""

from collections.abc import Iterator

from apiserver.model.objects import Obj
from emulator.report.sweep.curves import Chart, Crossing, Point, crossing, curves_of


def crossings(chart: Chart, runs: list[Obj]) -> Iterator[str]:
    """Yield a sentence for each of the chart's curves."""
    if chart.objective is None or chart.surface:
        return
    for key, points in curves_of(chart, [run for run in runs if run.get("result")]).items():
        name, found = ", ".join(value for _, value in key), crossing(chart, points)
        back = f", and is within it from {found.within_from} on" if found and found.within_from else ""
        yield f"{name}{': ' if name else ''}{chart.y} {_course(chart, points, found)}{back}"


def _course(chart: Chart, points: list[Point], found: Crossing | None) -> str:
    level = f"{chart.objective:g}"
    if found is None:
        unsure = any(point.is_lower_bound for point in points)
        return f"is not known to stay within {level}, as it has lower bounds" if unsure else f"stays within {level}"
    if found.before is None:
        where = "from the first point," if found.after == points[0].x else "by"
        return f"is past {level} {where} {chart.x} = {found.after}"
    between = f"between {found.before} and {found.after}"
    if found.x is None:
        return f"passes {level} with {chart.x} {between}"
    return f"passes {level} at {chart.x} ≈ {found.x:.3g}{'s' * found.is_time} ({between})"
