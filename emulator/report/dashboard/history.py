"""The run's report so far, with what the dashboard adds to its charts: running pods, and nodes that were down."""

from bisect import bisect_left
from collections.abc import Sequence

from msgspec.structs import replace

from apiserver.model.objects import Obj
from emulator.measure.meter import Meters
from emulator.measure.output.heat import MAX_COLUMNS
from emulator.report import charts
from emulator.report.dashboard.snapshot import Snapshot
from emulator.report.page import Section
from emulator.report.run import DrawSection
from emulator.report.runs import sections_of

_RED = "#b3261e"


def history_sections(snapshot: Snapshot, meters: Meters, more: Sequence[DrawSection]) -> list[Section]:
    result, sections = snapshot.result, []
    unit, size = charts.time_unit(snapshot.now)
    for section in filter(None, sections_of({result["model"] or "cluster": result}, meters, more)):
        if section.title == "Over time":
            section = replace(section, charts=[_running_pods(snapshot, section.charts[0]), *section.charts])
        elif section.title == "Nodes":
            marked = [_with_outages(snapshot, chart, size) for chart in section.charts]
            caption = f"{section.caption} Red marks a node that was down."
            section = replace(section, title="Nodes over time", caption=caption, charts=marked)
        sections.append(replace(section, charts=[_as_of_now(snapshot, chart, unit, size) for chart in section.charts]))
    return sections


def _as_of_now(snapshot: Snapshot, chart: Obj, unit: str, size: float) -> Obj:
    """Stretch the marks of the faults in force up to now, and add `scale`, the seconds in a unit of the x axis.

    The page needs the scale to keep a zoom when the unit changes.
    """
    layout = chart["layout"]
    if layout["xaxis"]["title"]["text"] != f"time ({unit})":
        return chart | {"scale": 1}
    lasting = {(strike["start"] / size,) * 2 for strike in snapshot.strikes}
    marks = [
        mark | {"x1": snapshot.now / size} if mark["type"] == "rect" and (mark["x0"], mark["x1"]) in lasting else mark
        for mark in layout.get("shapes", ())
    ]
    return chart | {"layout": layout | {"shapes": marks}, "scale": size}


def _running_pods(snapshot: Snapshot, like: Obj) -> Obj:
    """Draw the running pods with the times, the line style and the fault marks of another chart of series.csv."""
    counts = [int(row["running"]) for row in snapshot.result.table("series")]
    x, marks = like["layout"]["xaxis"], like["layout"]["shapes"]
    curve = {key: each for key, each in like["data"][0].items() if key != "hovertemplate"} | {"y": counts}
    return charts.figure("Running pods", [curve], x, charts.axis("pods"), shapes=marks)


def _with_outages(snapshot: Snapshot, chart: Obj, size: float) -> Obj:
    """Paint the heat map's cells red where a node of the row was down. The briefest outage gets one cell."""
    heat = chart["data"][0]
    times, nodes_in_row = heat["x"], -(-snapshot.nodes_ever // MAX_COLUMNS)
    down: list[list[float | None]] = [[None] * len(times) for _ in heat["y"]]
    for outage in snapshot.outages:
        first = min(bisect_left(times, outage.start / size), len(times) - 1)
        for column in range(first, max(first + 1, bisect_left(times, outage.end / size))):
            row = outage.place // nodes_in_row
            down[row][column], heat["z"][row][column] = 1, None
    hover = "%{y}: down" if nodes_in_row == 1 else "%{y}: one or more down"
    look = {"colorscale": [[0, _RED], [1, _RED]], "showscale": False, "hovertemplate": f"{hover}<extra></extra>"}
    red = {"type": "heatmap", "name": "down", "x": times, "y": heat["y"], "z": down, "hoverongaps": False} | look
    return chart | {"data": [heat, red]} if snapshot.outages else chart
