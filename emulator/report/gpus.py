"""Charts of the GPUs over time: what they were doing, and how much of each node's devices was allocated."""

from collections.abc import Iterator

from apiserver.model.objects import Obj
from emulator.measure.meters.gpus.names import CAUSES
from emulator.report import charts
from emulator.report.over_time import fault_marks
from emulator.report.run import Run

_STATES = {  # the columns of gpus.csv from the bottom up, each with its colour
    "allocated": "#7fb2d9",
    "gang": "#cc79a7",
    "remainder": "#d55e00",
    "cpuOrMemory": "#e69f00",
    "model": "#009e73",
    "closedNode": "#555555",
    "quota": "#332288",
    "scheduler": "#f0e442",
    "notWanted": "#e4e7ec",
}
_LABELS = {name: f"idle: {label}" for name, label in CAUSES.items()} | {"notWanted": "free, with no GPU pod waiting"}
_HEIGHT = 460
_MOST_LABELS = 26  # that fit this height
_MOST_CELLS = 120_000  # of all the heat maps of a page


def gpu_charts(runs: list[Run]) -> Iterator[Obj]:
    having = [run for run in runs if {"gpus.csv", "devices.csv"} <= run.result.files.keys()]
    for run in having:
        yield _states(run)
        yield _devices(run, _MOST_CELLS // len(having))


def _time_axis(run: Run, rows: list[dict[str, str]]) -> tuple[list[float], Obj, list[Obj]]:
    """Return the rows' times, the axis for them, and the marks of the faults on it."""
    unit, size = charts.time_unit(run.result["simulatedSeconds"])
    times = [round(float(row["time"]) / size, 5) for row in rows]
    return times, charts.axis(f"time ({unit})", range=[0, times[-1]]), fault_marks([run], size)


def _states(run: Run) -> Obj:
    rows, areas = run.rows("gpus"), []
    times, x, marks = _time_axis(run, rows)
    for name, colour in _STATES.items():
        if any(amounts := [round(float(row[name]), 2) for row in rows]):
            look: Obj = {"stackgroup": "GPUs", "fillcolor": colour, "showlegend": True}
            area = charts.line(_LABELS.get(name, name), times, amounts, charts.Pen(colour, "solid"), True, **look)
            areas.append(area | {"line": area["line"] | {"width": 0}})
    chart = charts.figure(f"{run.name}: all GPUs", areas, x, charts.axis("GPUs"), shapes=marks, height=_HEIGHT)
    return charts.leading(chart, "present", [run.name] * len(areas), _unit_size(run))


def _devices(run: Run, most_cells: int) -> Obj:
    rows = run.rows("devices")
    names = [name for name in rows[0] if name != "time"]
    rows = [*rows[: -1 : 1 + len(rows) * len(names) // most_cells], rows[-1]]
    times, x, marks = _time_axis(run, rows)
    shares: list[list[float | None]] = [
        [round(float(row[name]) * 100) if row[name] else None for row in rows] for name in names
    ]
    heat = charts.heat_map(times, names, shares, "allocated (%)", zmin=0, zmax=100)
    firsts: dict[str, int] = {}  # the first row of each node, or of each kind of node
    for index, name in enumerate(names):
        firsts.setdefault(name.rpartition(": ")[0] or name.partition("/")[0], index)
    ticks = _spaced({name: i for i, name in enumerate(names)} if len(names) <= _MOST_LABELS else firsts, len(names))
    labels: Obj = {"tickvals": list(ticks.values()), "ticktext": list(map(charts.text, ticks))}
    y = charts.axis("", type="category", autorange="reversed", showgrid=False, ticks="outside", **labels)
    if len(firsts) <= 2 * _MOST_LABELS:
        rule = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "line": {"color": "#ffffff", "width": 1}}
        marks += [rule | {"y0": index - 0.5, "y1": index - 0.5} for index in firsts.values() if index]
    chart = charts.figure(f"{run.name}: devices by node", [heat], x, y, shapes=marks, height=_HEIGHT)
    return charts.leading(chart, "nodes", [run.name], _unit_size(run))


def _unit_size(run: Run) -> float:
    return charts.time_unit(run.result["simulatedSeconds"])[1]


def _spaced(ticks: dict[str, int], rows: int) -> dict[str, int]:
    """Leave out labels that would overlap. Those that stand for the most rows are kept."""
    ends = dict(zip(ticks, [*ticks.values(), rows][1:], strict=True))
    kept: dict[str, int] = {}
    for name in sorted(ticks, key=lambda name: ticks[name] - ends[name]):
        if all(abs(ticks[name] - other) >= rows / _MOST_LABELS for other in kept.values()):
            kept[name] = ticks[name]
    return kept
