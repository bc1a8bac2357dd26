"""The report of a sweep: means over seeds as curves, with 95% bands."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from apiserver.model.objects import Obj
from emulator.measure.headlines import UNKNOWN, has_lagged, number
from emulator.report import charts
from emulator.report.curves import (
    Chart,
    Curves,
    Key,
    Point,
    are_times,
    as_numbers,
    curves_of,
    default_charts,
    name_of,
    shortened,
)
from emulator.report.page import Section, Table, write_page
from emulator.scenario.overrides import split_path

__all__ = ["FORMAT_VERSION", "Chart", "sweep_sections", "write_sweep_report"]

FORMAT_VERSION = 1  # of sweep.json

_MODEL = "concurrency.model"


def write_sweep_report(path: Path, title: str, runs: list[Obj], charts: Sequence[Chart] = ()) -> None:
    write_page(path, title, sweep_sections(runs, charts))


def sweep_sections(runs: list[Obj], wanted: Sequence[Chart]) -> list[Section]:
    done = [run for run in runs if run.get("result")]
    drawn = [(chart, curves) for chart in wanted or default_charts(done) if (curves := curves_of(chart, done))]
    seeds = len({run["seed"] for run in done})
    basis = f"Means of {seeds} seeds, with 95% intervals." if seeds > 1 else "One seed, so there are no intervals."
    points = [point for chart, curves in drawn for point in _findings(chart, curves)]
    if failed := len(runs) - len(done):
        points.append(f"{failed} of {len(runs)} runs failed, and are left out.")
    if lagged := sum(has_lagged(run["result"]) for run in done):
        points.append(f"{lagged} of {len(done)} runs lagged behind the clock, which adds to waits and conflicts.")
    figures = [figure for chart, curves in drawn for figure in (_surfaces if chart.surface else _lines)(chart, curves)]
    return [
        Section("Findings", points=points),
        Section("Curves", basis, charts=figures),
        Section("Figures", basis, tables=[_table(chart, curves) for chart, curves in drawn]),
    ]


def _x_title(chart: Chart, values: list[Any]) -> str:
    return chart.x_label or shortened(chart.x) + (" (s)" if are_times(values) and as_numbers(values) else "")


def _lines(chart: Chart, curves: Curves) -> Iterator[Obj]:
    labels = list(dict.fromkeys(point.x for points in curves.values() for point in points))
    numbers = as_numbers(labels)
    place: dict[str, Any] = dict(zip(labels, numbers or map(charts.text, labels), strict=True))
    traces, crosses = [], []
    for (key, points), pen in zip(curves.items(), charts.pens([_model_in(key) for key in curves]), strict=True):
        points = sorted(points, key=lambda point: place[point.x]) if numbers else points
        x, means = [place[point.x] for point in points], [point.mean for point in points]
        if numbers and len(points) > 1:
            traces += [
                _band(chart, name_of(key), x, points, pen),
                charts.line(name_of(key), x, means, pen, mode="lines+markers"),
            ]
        else:
            colours = (
                [each.colour for each in charts.pens([point.x for point in points])]
                if chart.x == _MODEL
                else pen.colour
            )
            whiskers = {"type": "data", "array": [point.half_width for point in points], "color": "#1d2430"}
            bars = {"type": "bar", "marker": {"color": colours}, "error_y": whiskers, "showlegend": bool(key)}
            traces.append({"name": charts.text(name_of(key)), "x": x, "y": means} | bars)
        crosses += [(place[point.x], point.mean) for point in points if point.marked]
    if crosses and chart.mark:
        look: Obj = {
            "mode": "markers",
            "marker": {"symbol": "x-thin", "size": 14, "line": {"width": 2, "color": "#1d2430"}},
        }
        across, up = zip(*crosses, strict=True)
        said = f"{split_path(chart.mark)[-1]} above 0"
        traces.append(charts.line(said, across, up, charts.Pen("#1d2430", "solid"), **look))
    if chart.objective is not None:
        ends = [min(place.values()), max(place.values())] if numbers else list(place.values())
        traces.append(charts.line("objective", ends, [chart.objective] * len(ends), charts.Pen("#555555", "dot")))
    ticks = {"tickvals": numbers, "rangemode": "normal"} if numbers else {"type": "category"}
    x_axis = charts.axis(_x_title(chart, labels), log=chart.log_x and bool(numbers)) | ticks
    x_axis.pop("dtick", None)
    yield charts.figure(chart.title, traces, x_axis, charts.axis(chart.y_label, log=chart.log_y), height=400)


def _model_in(key: Key) -> str | None:
    return dict(key).get(_MODEL)


def _band(chart: Chart, name: str, x: list[float], points: list[Point], pen: charts.Pen) -> Obj:
    """Figures are never negative, so a band stops at 0 or, on a logarithmic axis, well below its mean."""
    high = [point.mean + (point.half_width or 0) for point in points]
    low = [max(point.mean - (point.half_width or 0), point.mean / 100 if chart.log_y else 0) for point in points]
    look: Obj = {
        "fill": "toself",
        "fillcolor": f"{pen.colour}26",
        "mode": "none",
        "hoverinfo": "skip",
        "showlegend": False,
    }
    return charts.line(name, x + x[::-1], high + low[::-1], pen, **look)


def _surfaces(chart: Chart, curves: Curves) -> Iterator[Obj]:
    panels: dict[str, dict[str, dict[str, float]]] = {}
    for key, points in curves.items():
        rest = tuple(pair for pair in key if pair[0] != chart.surface)
        row = panels.setdefault(f": {name_of(rest)}" if rest else "", {}).setdefault(
            dict(key).get(str(chart.surface), ""), {}
        )
        row.update((point.x, point.mean) for point in points)
    highest = max(point.mean for points in curves.values() for point in points)
    for suffix, rows in panels.items():
        columns = list(dict.fromkeys(x for row in rows.values() for x in row))
        z = [[row.get(x) for x in columns] for row in rows.values()]
        heat = charts.heat_map(columns, list(rows), z, chart.y_label, zmin=0, zmax=highest, texttemplate="%{z:.3~r}")
        x, y = (
            charts.axis(title, type="category")
            for title in (chart.x_label or shortened(chart.x), shortened(str(chart.surface)))
        )
        yield charts.figure(chart.title + suffix, [heat], x, y)


def _findings(chart: Chart, curves: Curves) -> Iterator[str]:
    def described(key: Key, point: Point) -> str:
        return f"{_shown(point)} at {name_of((*key, (chart.x, point.x)))}"

    everything = [(key, point) for key, points in curves.items() for point in points]
    low, high = (pick(everything, key=lambda each: each[1].mean) for pick in (min, max))
    subject = f"{chart.title}, {chart.y_label},"
    if low[1].mean == high[1].mean:
        yield f"{subject} is {_shown(low[1])} throughout."
    else:
        overlap = high[1].mean - low[1].mean < (low[1].half_width or 0) + (high[1].half_width or 0)
        doubt = " Their intervals overlap, so this may be chance." if overlap else ""
        yield f"{subject} runs from {described(*low)} to {described(*high)}.{doubt}"
    if chart.objective is not None and not chart.surface:
        firsts = ((key, next((p for p in points if p.mean > chart.objective), None)) for key, points in curves.items())
        passed = [name_of((*key, (chart.x, point.x))) for key, point in firsts if point]
        bound = number(chart.objective)
        yield f"It first passes {bound} at {'; '.join(passed)}." if passed else f"It never passes {bound}."


def _shown(point: Point) -> str:
    spread = "" if point.half_width is None else f" ± {number(point.half_width)}"
    return f"{number(point.mean)}{spread}{' †' if point.marked else ''}"


def _table(chart: Chart, curves: Curves) -> Table:
    columns = list(dict.fromkeys(point.x for points in curves.values() for point in points))
    cells = {key: {point.x: _shown(point) for point in points} for key, points in curves.items()}
    rows = [[name_of(key), *(row.get(x, UNKNOWN) for x in columns)] for key, row in cells.items()]
    dagger = f" († {split_path(chart.mark)[-1]} above 0)" if chart.mark else ""
    return Table([f"{chart.title}, {chart.y_label}, by {shortened(chart.x) or 'run'}{dagger}", *columns], rows)
