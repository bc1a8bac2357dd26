"""The sections that a sweep's charts give: its findings, its curves and their values."""

from collections.abc import Iterator, Sequence
from itertools import chain

from apiserver.model.objects import Obj
from emulator.measure.headlines import KEY_TO_BOUNDS
from emulator.measure.meter import Meters
from emulator.measure.styles import UNKNOWN, percent
from emulator.report.page import Section, Table
from emulator.report.sweep import charts as sweep_charts
from emulator.report.sweep import findings as sweep_findings
from emulator.report.sweep.curves import Chart, Curves, Point, curves_of, default_charts, left_undrawn, name_of
from emulator.report.sweep.findings import MARK, across_of, meaning_of_mark, subject_of
from emulator.report.sweep.units import with_interval

_Drawn = list[tuple[Chart, Curves]]


def sweep_sections(runs: list[Obj], wanted: Sequence[Chart], meters: Meters, description: str = "") -> list[Section]:
    done = [run for run in runs if run.get("result")]
    drawn = [(chart, curves) for chart in wanted or default_charts(done) if (curves := curves_of(chart, done, meters))]
    seeds, key = len({run["seed"] for run in done}), _key_to_marks(drawn)
    basis = f"Means of {seeds} seeds, with 95% intervals." if seeds > 1 else "One seed, so there are no intervals."
    findings = sweep_findings.of_sweep(drawn, runs)
    figures = [each for chart, own in drawn for each in sweep_charts.draw(chart, own, [*_beside(chart, own, drawn)])]
    return [
        Section("Findings", f"{description} {key}".strip(), findings=findings),
        Section("Curves", " ".join([basis, *(() if wanted else left_undrawn(done))]), charts=figures),
        Section("Values of the curves", f"{basis} {key}", tables=list(_tables(drawn))),
    ]


def _key_to_marks(drawn: _Drawn) -> str:
    meanings = dict.fromkeys(
        meaning_of_mark(chart)
        for chart, curves in drawn
        if any(point.marked for points in curves.values() for point in points)
    )
    has_bounds = any(point.is_lower_bound for _, curves in drawn for points in curves.values() for point in points)
    return " ".join([f"{MARK} {', or '.join(meanings)}."] * bool(meanings) + [KEY_TO_BOUNDS] * has_bounds)


def _beside(chart: Chart, own: Curves, drawn: _Drawn) -> Iterator[Point]:
    """Yield the points that share a chart's scale: percentages with the same label, such as schedulers' busyness."""
    for other, curves in drawn:
        if other.y_label == chart.y_label and _are_shares(curves) and _are_shares(own):
            yield from (point for points in curves.values() for point in points)


def _are_shares(curves: Curves) -> bool:
    return all(points[0].style is percent for points in curves.values())


def _tables(drawn: _Drawn) -> Iterator[Table]:
    """Yield the tables. Single curves over the same axis share one, so a setting's gain stands beside its cost."""
    lone: dict[str, list[tuple[Chart, list[Point]]]] = {}
    for chart, curves in drawn:
        if list(curves) == [()]:
            lone.setdefault(chart.x, []).append((chart, curves[()]))
        else:
            cells = {name_of(key): _cells(points) for key, points in curves.items()}
            xs = list(dict.fromkeys(chain(*cells.values())))
            rows = [[name, *(row.get(x, UNKNOWN) for x in xs)] for name, row in cells.items()]
            yield Table([f"{subject_of(chart)}, by {across_of(chart)}", *xs], rows)
    for group in lone.values():
        columns = [_cells(points) for _, points in group]
        rows = [[x, *(column.get(x, UNKNOWN) for column in columns)] for x in dict.fromkeys(chain(*columns))]
        yield Table([across_of(group[0][0]), *(subject_of(chart) for chart, _ in group)], rows)


def _cells(points: list[Point]) -> dict[str, str]:
    return {p.x: with_interval(p.estimate, p.style) + MARK * p.marked for p in points}
