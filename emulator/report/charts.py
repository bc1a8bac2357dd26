"""Plotly figures, as plain data, in the report's common style."""

import html
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from apiserver.model.objects import Obj
from schedulers.concurrency import MODELS

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_PALETTE = ("#0072b2", "#e69f00", "#cc79a7", "#009e73", "#d55e00")
# These colours are for lines that do not differ by model. None of them resembles a model's colour.
_OTHERS = ("#332288", "#999933", "#56b4e9", "#882255", "#555555", "#8c613c", "#9467bd", "#111111")
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_HEAT = [[0, "#f3f6fa"], [0.5, "#7fb2d9"], [1, "#08306b"]]
_HAS_UNIT = re.compile(r"(.*) \((.*)\)")

# What a point stands for: the pods in some state at its time, those on its nodes, the conflicts up to its time
# or between its two replicas, the jobs that took so long to start, or the pod of its lane.
# In a sweep, it stands for the point of the grid whose address is its `customdata`.
Lead = Literal["pending", "waiting", "running", "present", "nodes", "conflicts", "rivals", "starts", "pod", "point"]


class Pen(NamedTuple):
    """The colour and the dash pattern of a line."""

    colour: str
    dash: str


def pens(models: Sequence[str | None]) -> list[Pen]:
    """Return a pen for each line. Each model has one colour everywhere, and lines of one model differ by dash.

    If all the lines have the same model, as when engines are compared, the lines get other colours.
    """
    alike = len(models) > 1 and len(set(models)) == 1
    seen: Counter[str | None] = Counter()
    found = []
    for given in models:
        model = given if given in MODELS and not alike else None
        turn = seen[model]
        seen[model] += 1
        if model:
            found.append(dashed(_PALETTE[MODELS.index(model)], turn))
        else:
            found.append(dashed(_OTHERS[turn % len(_OTHERS)], turn // len(_OTHERS)))
    return found


def dashed(colour: str, turn: int) -> Pen:
    return Pen(colour, _DASHES[turn % len(_DASHES)])


def text(plain: object) -> str:
    """Escape a label, as Plotly reads some HTML in its labels."""
    return html.escape(str(plain), quote=False)


def axis(title: str, log: bool = False, share: bool = False, **more: Any) -> Obj:
    scale = {"type": "log", "dtick": 1, "exponentformat": "none"} if log else {"rangemode": "tozero"}
    look = {"title": {"text": text(title)}, "gridcolor": "#eceef2", "zeroline": False, "automargin": True}
    return look | scale | ({"tickformat": ".3~%"} if share else {}) | more


def log_span(low: float, high: float) -> Obj:
    """Return the range and ticks of a logarithmic axis. Over a few powers of ten, 2 and 5 get ticks too."""
    start, end = math.log10(low), math.log10(high)
    digits = (1, 2, 5) if end - start < 3.5 else (1,)
    ticks = [digit * 10.0**power for power in range(math.floor(start), math.ceil(end) + 1) for digit in digits]
    return {"range": [start, end], "tickmode": "array", "tickvals": ticks, "ticktext": [f"{tick:g}" for tick in ticks]}


def figure(title: str, traces: list[Obj], x: Obj, y: Obj, **layout: Any) -> Obj:
    look = {
        "title": {"text": text(title), "x": 0, "xref": "paper", "font": {"size": 14}},
        "font": {"family": "system-ui, sans-serif", "color": "#1d2430"},
        "height": 350,
        "margin": {"t": 40, "r": 20, "b": 50, "l": 60},
        "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"},
        "hoverlabel": {"namelength": -1},
    }
    named = [trace if "hoverinfo" in trace else {"hovertemplate": _hover(trace, x, y)} | trace for trace in traces]
    return {"data": named, "layout": look | {"xaxis": x, "yaxis": y} | layout}


def _hover(trace: Obj, x: Obj, y: Obj) -> str:
    """Return a hover label that has the trace's name, and each value with the name and the unit of its axis."""
    lines = [_reading("y", y), _reading("x", x)]
    if trace["type"] == "heatmap":
        lines.insert(0, _reading("z", trace["colorbar"]))
    else:
        is_named = trace.get("name") and y.get("type") != "category"  # a lane has the name of its trace
        lines[:0] = ["<b>%{fullData.name}</b>"] * bool(is_named) + ["<b>%{text}</b>"] * ("text" in trace)
    return "<br>".join(lines) + "<extra></extra>"


def _reading(variable: str, scale: Obj) -> str:
    """Turn an axis with the title `time (s)` into `time: 12.5 s`."""
    name = scale["title"]["text"].replace("%{", "%&#123;")
    if scale.get("type") == "category":
        return f"{name}{': ' * bool(name)}%{{{variable}}}"
    name, unit = titled.groups() if (titled := _HAS_UNIT.fullmatch(name)) else (name, "")
    if scale.get("tickformat", "").endswith("%"):
        return f"{name}: %{{{variable}:.1~%}}"
    return f"{name}: %{{{variable}:,.3~f}}{' ' * (unit not in ('', '%'))}{unit}"


def leading(chart: Obj, to: Lead, runs: Sequence[str], size: float = 1.0, **more: str) -> Obj:
    """Return a chart whose points lead to pods. `runs` has each trace's run, and `size` is the x unit in seconds."""
    return chart | {"leads": {"to": to, "runs": list(runs), "size": size, **more}}


def line(name: str, x: Iterable[Any], y: Iterable[Any], pen: Pen, steps: bool = False, **more: Any) -> Obj:
    look = {"color": pen.colour, "dash": pen.dash, "width": 2, "shape": "hv" if steps else "linear"}
    trace = {"type": "scatter", "mode": "lines", "name": text(name), "legendgroup": text(name), "line": look}
    return trace | {"x": list(x), "y": list(y)} | more


def heat_map(x: Sequence[Any], y: Sequence[Any], z: list[list[float | None]], unit: str, **more: Any) -> Obj:
    x, y = ([text(each) if isinstance(each, str) else each for each in values] for values in (x, y))
    bar = {"title": {"text": text(unit), "side": "right"}, "thickness": 12}
    return {
        "type": "heatmap",
        "x": x,
        "y": y,
        "z": z,
        "colorscale": _HEAT,
        "colorbar": bar,
        "hoverongaps": False,
    } | more


def time_unit(longest: float) -> tuple[str, float]:
    """Return the name of a unit that suits a span of time, and the unit's length in seconds."""
    units = (("days", 86400.0), ("h", 3600.0), ("min", 60.0), ("s", 1.0))
    return next(
        ((name, size) for name, size in units if longest >= 5 * size), ("ms", 0.001) if longest < 1 else ("s", 1.0)
    )
