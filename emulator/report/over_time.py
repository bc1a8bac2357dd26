"""Charts over time: time to start, queue length, utilization, conflicts, and how full the nodes were."""

from collections import Counter
from collections.abc import Iterator
from textwrap import wrap

from apiserver.model.objects import Obj
from emulator.measure.meters.conflicts import KINDS
from emulator.measure.wording import counted, listed
from emulator.report import charts
from emulator.report.page import Section
from emulator.report.run import Run
from emulator.spec.figures import Fault

_MAX_WORKLOADS = 8
_MAX_FAULTS = 40
_MAX_LABELLED_FAULTS = 6
_LABEL_WIDTH = 36  # characters that fit the height of a plot
_SHORTEST_SECONDS = 0.001  # a logarithmic axis has no 0


def start_times(runs: list[Run]) -> Section:
    """Draw a chart for each workload. Of many workloads, those whose jobs waited longest in all are drawn."""
    tables = [(run, run.rows("starts")) for run in runs if "starts.csv" in run.result.files]
    waited = dict.fromkeys((row["workload"] for _, rows in tables for row in rows), 0.0)
    for run, _ in tables:
        for name, workload in run.result["workloads"].items():
            if jobs := workload["jobs"]:  # the mean counts a job that never started until the end of the run
                waited[name] = max(waited.get(name, 0.0), jobs * (workload["toStart"]["mean"] or 0.0))
    caption = "From a job's submission until all its pods run. A curve ends below 100% by the jobs that never started."
    if rest := sorted(waited, key=lambda name: -waited[name])[_MAX_WORKLOADS:]:
        caption += (
            f" These are the {_MAX_WORKLOADS} workloads whose jobs waited longest in all."
            f" Figures has the times of {counted(len(rest), 'other')}: {listed(rest)}."
        )
    undrawn = set(rest)
    return Section("Time to start", caption, charts=[_start_times_of(n, tables) for n in waited if n not in undrawn])


def _start_times_of(workload: str, tables: list[tuple[Run, list[dict[str, str]]]]) -> Obj:
    """Draw a workload's times to start. A run in which none of the workload's jobs started is a line along 0."""
    steps = [
        (run, [(max(float(row["seconds"]), _SHORTEST_SECONDS), float(row["share"])) for row in own])
        for run, rows in tables
        if (own := [row for row in rows if row["workload"] == workload]) or workload in run.result["workloads"]
    ]
    times = [time for _, points in steps for time, _ in points]
    curves, start = [], min(times, default=_SHORTEST_SECONDS) / 1.5
    for run, points in steps:
        across, up = zip((start, 0.0), *points, strict=True)
        end = max(across[-1], run.result["simulatedSeconds"], _SHORTEST_SECONDS)
        curves.append(charts.line(run.name, [*across, end], [*up, up[-1]], run.pen, steps=True))
    x = charts.axis("time to start (s)", log=True) | charts.log_span(start, max(curve["x"][-1] for curve in curves))
    chart = charts.figure(workload, curves, x, charts.axis("jobs started (%)", share=True, range=[-0.01, 1.02]))
    return charts.leading(chart, "starts", [run.name for run, _ in steps], workload=workload)


def series(runs: list[Run]) -> Iterator[Obj]:
    tables = [(run, rows) for run in runs if (rows := run.rows("series"))]
    unit, size = charts.time_unit(max(run.result["simulatedSeconds"] for run in runs))

    def chart(title: str, columns: tuple[str, ...], y: Obj, to: charts.Lead = "pending") -> Obj:
        curves = [
            charts.line(
                run.name,
                (round(float(row["time"]) / size, 5) for row in rows),
                (sum(float(row.get(column) or 0) for column in columns) for row in rows),
                run.pen,
                steps=True,
            )
            for run, rows in tables
        ]
        drawn = charts.figure(title, curves, charts.axis(f"time ({unit})"), y, shapes=fault_marks(runs, size))
        return charts.leading(drawn, to, [run.name for run, _ in tables], size)

    if tables:
        yield chart("Queue length", ("pending", "heldByQuota"), charts.axis(_queue_label(tables)))
        if all("waitingJobs" in rows[0] for _, rows in tables) and any(_has_hidden_queue(rows) for _, rows in tables):
            yield chart("Waiting jobs", ("waitingJobs",), charts.axis("jobs that have yet to start"), "waiting")
        yield chart("Conflicts", KINDS, charts.axis("conflicts so far"), "conflicts")
    for resource in dict.fromkeys(
        name for run, _ in tables for name, share in run.result["utilization"].items() if share
    ):
        y = charts.axis("requested (%)", share=True)
        yield chart(f"Utilization: {resource}", (f"utilization.{resource}",), y, "running")


def _queue_label(tables: list[tuple[Run, list[dict[str, str]]]]) -> str:
    """A job that waits for quota has no pods yet, so the queue counts the pods that the job wants."""
    is_held = any(int(row.get("heldByQuota") or 0) for _, rows in tables for row in rows)
    return "pods pending or held by quota" if is_held else "pending pods"


def _has_hidden_queue(rows: list[dict[str, str]]) -> bool:
    """Return whether more jobs waited than pods. Jobs that wait for a controller or a quota have no pending pods."""
    return max(int(row["waitingJobs"]) for row in rows) > max(int(row["pending"]) for row in rows)


def heat_maps(runs: list[Run]) -> Iterator[Obj]:
    for run in runs:
        rows = run.rows("heat")
        if nodes := [name for name in (rows[0] if rows else ()) if name != "time"]:
            unit, size = charts.time_unit(run.result["simulatedSeconds"])
            times = [round(float(row["time"]) / size, 5) for row in rows]
            shares = [[round(float(row[node]) * 100) if row[node] else None for row in rows] for node in nodes]
            heat = charts.heat_map(times, nodes, shares, "full (%)", zmin=0, zmax=100)  # type: ignore[arg-type]
            y = charts.axis("nodes", type="category", autorange="reversed", showticklabels=len(nodes) <= 24, ticks="")
            x = charts.axis(f"time ({unit})", range=[0, times[-1]])
            chart = charts.figure(run.name, [heat], x, y, shapes=fault_marks([run], size))
            yield charts.leading(chart, "nodes", [run.name], size)


def _faults(runs: list[Run]) -> list[Fault]:
    """Return the faults that struck. One that struck several runs at the same time counts once."""
    faults = {}
    for run in runs:
        seen: Counter[tuple[str, str, float]] = Counter()
        for fault in run.result.get("faults", ()):
            if not fault["refused"]:
                seen[key := (fault["verb"], fault["target"], round(fault["start"], 1))] += 1
                faults[key, seen[key]] = fault
    return list(faults.values())


def unmarked_faults(runs: list[Run]) -> str:
    """Return a sentence for a caption if the charts mark only some of the faults, and otherwise nothing."""
    if (count := len(_faults(runs))) <= _MAX_FAULTS:
        return ""
    return f"Of {count:,} faults, a chart marks {_MAX_FAULTS}: those that have not ended, and then the latest."


def fault_marks(runs: list[Run], size: float) -> list[Obj]:
    """Return a shaded span for each fault, in the order of their times."""
    marked = sorted(_faults(runs), key=lambda fault: (fault["end"] is None, fault["start"]))[-_MAX_FAULTS:]
    marks, end = [], max(run.result["simulatedSeconds"] for run in runs)
    for index, fault in enumerate(sorted(marked, key=lambda fault: fault["start"])):
        span: Obj = {"x0": fault["start"] / size, "x1": (fault["end"] or fault["start"]) / size, "y0": 0, "y1": 1}
        look = {"fillcolor": "rgba(179,38,30,0.08)", "line": {"color": "#b3261e", "width": 1, "dash": "dot"}}
        name = f"{fault['verb']} {fault['target']}"
        # A label hangs from the top of the plot, on the side of the fault's start that has room for it.
        side = "bottom" if fault["start"] > 0.9 * end else "top"  # the text is turned, and so are its anchors
        place = {"textposition": "top left", "textangle": -90, "xanchor": "right", "yanchor": side}
        said = "<br>".join(map(charts.text, wrap(name, _LABEL_WIDTH))) if index < _MAX_LABELLED_FAULTS else ""
        label = {"text": said, **place, "font": {"size": 10, "color": "#b3261e"}}
        marks.append({"type": "rect", "name": name, "yref": "paper", **span, **look, "label": label})
    return marks
