"""A sweep's means as curves with bands, as bars with whiskers, or as heat maps."""

import math
import textwrap
from collections.abc import Iterator

from apiserver.model.objects import Obj
from emulator.measure.styles import percent, seconds
from emulator.report import charts
from emulator.report.charts import Pen
from emulator.report.sweep.curves import Chart, Curves, Point, are_times, as_numbers, name_of, panels_of, shortened
from emulator.report.sweep.findings import MARK, across_of, meaning_of_mark
from emulator.report.sweep.units import with_interval, without_unit

_INK = "#1d2430"
# The markers are open and differ in shape, so that curves which coincide can all be seen.
_SYMBOLS = ("circle-open", "square-open", "diamond-open", "triangle-up-open", "triangle-down-open", "star-open")
_PATTERNS = ("", "/", ".", "x", "-", "|")
_GROUP_WIDTH = 0.8  # of the room between two categories
_SHORTEST_BAR = 0.03  # of the axis; a shorter bar is hard to click
_LETTERS_ACROSS = 64
_BAND_ROOM = 2  # an axis reaches at most this many times past the means for the sake of their bands

_Spots = list[tuple[float, Point]]  # each point with its x coordinate


def draw(chart: Chart, curves: Curves, beside: list[Point]) -> Iterator[Obj]:
    """Yield the Plotly figures of a chart. `beside` has the points of other charts that share the chart's scale."""
    if chart.surface:
        yield from _surfaces(chart, curves)
        return
    everything = [point for points in curves.values() for point in points]
    labels = list(dict.fromkeys(point.x for point in everything))
    numbers = as_numbers(labels, chart.x)
    title = chart.x_label or shortened(chart.x) + (" (s)" if numbers and are_times(labels, chart.x) else "")
    low, high = _y_range(chart, [*everything, *beside])
    if numbers and len(labels) > 1:
        traces, spots = _lines(chart, curves, dict(zip(labels, numbers, strict=True)), low)
        ends = [min(numbers), max(numbers)]
        x_axis = charts.axis(title, log=chart.log_x and ends[0] > 0, tickvals=numbers, rangemode="normal")
        x_axis["ticklabelstandoff"] = 6  # clear of the markers at 0
        x_axis.pop("dtick", None)
    else:
        traces, spots = _bars(chart, curves, labels)
        traces += _targets(chart, spots, low, high)
        ends = [-0.5, len(labels) - 0.5]
        x_axis = charts.axis(without_unit(title), range=ends, showgrid=False) | _names_across(labels)
    if marked := [(x, point.mean) for x, point in spots if point.marked]:
        cross = {"symbol": "x-thin", "size": 12, "line": {"width": 2, "color": _INK}}
        look: Obj = {"mode": "markers", "marker": cross, "cliponaxis": False, "hoverinfo": "skip"}
        across, up = zip(*marked, strict=True)
        traces.append(charts.line(meaning_of_mark(chart), across, up, Pen(_INK, "solid"), **look))
    if bounds := [(x, point.mean) for x, point in spots if point.is_lower_bound]:
        above: Obj = {"mode": "text", "text": "  ≥", "textposition": "top right", "cliponaxis": False}
        across, up = zip(*bounds, strict=True)
        traces.append(charts.line("≥", across, up, Pen(_INK, "solid"), showlegend=False, hoverinfo="skip", **above))
    if chart.objective is not None:
        name = f"objective: {everything[0].style(chart.objective)}"
        traces.append(charts.line(name, ends, [chart.objective] * 2, Pen("#555555", "dot"), hoverinfo="skip"))
    span = charts.log_span(low, high) if low > 0 else {"range": [low, high], "zeroline": low < 0}
    y_axis = charts.axis(chart.y_label, log=low > 0, share=everything[0].style is percent) | span
    yield _leading(chart, charts.figure(chart.title, traces, x_axis, y_axis, height=400, barmode="overlay"))


def _leading(chart: Chart, figure: Obj) -> Obj:
    return charts.leading(figure, "point", (), figure=chart.y)


def _names_across(labels: list[str]) -> Obj:
    """Return the x axis's tick labels. They are wrapped, as slanted labels seem to belong to the next bar."""
    width = max(8, _LETTERS_ACROSS // len(labels))
    wrapped = ["<br>".join(map(charts.text, textwrap.wrap(label, width, break_long_words=False))) for label in labels]
    return {"tickvals": list(range(len(labels))), "ticktext": wrapped, "autotickangles": [0, -90]}


def _top(point: Point) -> float:
    top = point.mean + (point.half_width or 0)
    return min(top, max(1.0, point.mean)) if point.style is percent else top


def _y_range(chart: Chart, points: list[Point]) -> tuple[float, float]:
    """Return the y range, with 0 unless it is logarithmic. A wide band is cut off, or it would flatten the means."""
    levels = [point.mean for point in points] + [chart.objective or 0.0]
    high = max(*levels, min(max(_top(point) for point in points), _BAND_ROOM * max(levels)))
    if chart.log_y and high > 0:
        return min(level for level in levels if level > 0) / _BAND_ROOM, high * 1.5
    low = min(0.0, *(point.mean - (point.half_width or 0) for point in points)) if chart.baseline else 0.0
    return low * 1.05, high * 1.05 or -low * 0.05 or 1.0


def _pens(curves: Curves) -> list[Pen]:
    models = ({point.model for point in points} for points in curves.values())
    return charts.pens([each.pop() if len(each) == 1 else None for each in models])


def _hover(chart: Chart, points: list[Point]) -> Obj:
    addresses = [point.lead.address for point in points]
    return {
        "hovertext": [_reading(chart, point) for point in points],
        "hoverinfo": "text+name",
        "customdata": addresses,
    }


def _reading(chart: Chart, point: Point) -> str:
    """Return a point's value and its place, each with its name."""
    has_unit = point.style in (seconds, percent)  # these styles write a unit, which may not be the axis's
    value = (
        f"{without_unit(chart.y_label) if has_unit else chart.y_label}: {with_interval(point.estimate, point.style)}"
    )
    return f"{charts.text(value)}<br>{charts.text(f'{across_of(chart)}: {point.x}')}"


def _lines(chart: Chart, curves: Curves, place: dict[str, float], floor: float) -> tuple[list[Obj], _Spots]:
    """Draw the curves with their bands. A band stops at the foot of the axis."""
    bands, lines = [], []
    for index, ((key, points), pen) in enumerate(zip(curves.items(), _pens(curves), strict=True)):
        name, x = name_of(key), [place[point.x] for point in points]
        edge = [max(_top(point), floor) for point in points]
        edge += [max(point.mean - (point.half_width or 0), floor) for point in reversed(points)]
        fill: Obj = {"fill": "toself", "fillcolor": f"{pen.colour}22", "mode": "none", "hoverinfo": "skip"}
        bands.append(charts.line(name, x + x[::-1], edge, pen, showlegend=False, **fill))
        marker = {"symbol": _SYMBOLS[index % len(_SYMBOLS)], "size": 9, "line": {"width": 1.5}}
        look: Obj = {"mode": "lines+markers", "marker": marker, "cliponaxis": False, "showlegend": bool(key)}
        lines.append(charts.line(name, x, (point.mean for point in points), pen, **look, **_hover(chart, points)))
    return bands + lines, [(place[point.x], point) for points in curves.values() for point in points]


def _bars(chart: Chart, curves: Curves, labels: list[str]) -> tuple[list[Obj], _Spots]:
    """Draw bars. Where the model changes along the axis, the colour shows the model and a pattern shows the series."""
    spots: _Spots = []
    traces, width = [], _GROUP_WIDTH / len(curves)
    for index, ((key, points), pen) in enumerate(zip(curves.items(), _pens(curves), strict=True)):
        x = [labels.index(point.x) + (index + 0.5) * width - _GROUP_WIDTH / 2 for point in points]
        by_model = len({point.model for point in points}) > 1
        colours = [each.colour for each in charts.pens([point.model for point in points])] if by_model else pen.colour
        pattern = _PATTERNS[index % len(_PATTERNS)] if by_model or pen.dash != "solid" else ""
        whiskers = {
            "array": [_top(point) - point.mean for point in points],
            "arrayminus": [min(math.inf if chart.baseline else p.mean, p.half_width or 0) for p in points],
            "visible": any(point.half_width for point in points),
            "color": _INK,
        }
        look = {"marker": {"color": colours, "pattern": {"shape": pattern}}, "width": width, "error_y": whiskers}
        bars = {"type": "bar", "name": charts.text(name_of(key)), "x": x, "y": [point.mean for point in points]}
        traces.append(bars | look | {"showlegend": bool(key)} | _hover(chart, points))
        spots += zip(x, points, strict=True)
    return traces, spots


def _targets(chart: Chart, spots: _Spots, low: float, high: float) -> Iterator[Obj]:
    """Yield unseen markers that take the pointer in place of the bars that are too short to hit."""
    least = low if low > 0 else _SHORTEST_BAR * (high - low)
    if short := [(x, point) for x, point in spots if abs(point.mean) < least]:
        across, points = zip(*short, strict=True)
        look: Obj = {"mode": "markers", "marker": {"opacity": 0}, "showlegend": False} | _hover(chart, [*points])
        yield charts.line("", across, [max(low, 0.0)] * len(short), Pen(_INK, "solid"), **look) | {"hoverinfo": "text"}


def _surfaces(chart: Chart, curves: Curves) -> Iterator[Obj]:
    """Yield a heat map for each value of the remaining axes, all on one scale. A mean past the objective is bold."""
    everything = [point for points in curves.values() for point in points]
    means, style = [point.mean for point in everything], everything[0].style
    least = min((mean for mean in means if mean > 0), default=0.0) if chart.log_y else 0.0

    def shade(mean: float) -> float:
        return math.log10(max(mean, least)) if least else mean

    def cell(point: Point) -> str:
        said = charts.text(point.estimate.bound + style(point.mean) + MARK * point.marked)
        return f"<b>{said}</b>" if chart.objective is not None and point.mean > chart.objective else said

    look: Obj = {
        "zmin": shade(least or min(0.0, *means)),
        "zmax": shade(max(means)),
        "texttemplate": "%{text}",
        "hoverinfo": "text",
    }
    titles = across_of(chart), shortened(str(chart.surface))
    for rest, panel in panels_of(chart, curves).items():
        rows = {name: {point.x: point for point in points} for name, points in panel.items()}
        columns = list(dict.fromkeys(x for row in rows.values() for x in row))
        z = [[shade(row[x].mean) if x in row else None for x in columns] for row in rows.values()]
        said = [[cell(row[x]) if x in row else "" for x in columns] for row in rows.values()]
        hovers = [
            [f"{_reading(chart, row[x])}<br>{charts.text(f'{titles[1]}: {y}')}" if x in row else "" for x in columns]
            for y, row in rows.items()
        ]
        heat = charts.heat_map(columns, list(rows), z, chart.y_label, text=said, hovertext=hovers, **look)
        heat["customdata"] = [[row[x].lead.address if x in row else "" for x in columns] for row in rows.values()]
        if least:
            powers = list(range(math.ceil(look["zmin"]), math.floor(look["zmax"]) + 1))
            heat["colorbar"] |= {"tickvals": powers, "ticktext": [f"{10.0**power:g}" for power in powers]}
        elif style is percent:
            heat["colorbar"]["tickformat"] = ".3~%"
        x, y = (charts.axis(title, type="category") for title in titles)
        yield _leading(chart, charts.figure(f"{chart.title}: {name_of(rest)}" if rest else chart.title, [heat], x, y))
