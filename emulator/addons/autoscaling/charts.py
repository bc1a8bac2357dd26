"""The report's charts of load, replicas and nodes over time."""

from collections.abc import Iterator

from apiserver.model.objects import Obj
from emulator.report import charts
from emulator.report.page import Section
from emulator.report.run import Run

_MAX_LINES = 8  # for one run in one chart; with more, the chart shows their sum
_CHARTS = {
    "load": ("Load", "cores"),
    "metric": ("Metrics", "value"),
    "replicas": ("Replicas", "pods"),
    "nodes": ("Nodes", "nodes"),
}


def autoscaling_section(runs: list[Run]) -> Section:
    return Section("Autoscaling", charts=list(_over_time(runs)))


def _over_time(runs: list[Run]) -> Iterator[Obj]:
    tables = [(run, rows) for run in runs if (rows := run.rows("autoscaling"))]
    unit, size = charts.time_unit(max(run.result["simulatedSeconds"] for run in runs))
    for prefix, (title, measure) in _CHARTS.items():
        curves, of_runs = [], []
        for run, rows in tables:
            columns = [name for name in rows[0] if name.startswith(f"{prefix}.")]
            lines = (
                {name.partition(".")[2]: [name] for name in columns} if len(columns) <= _MAX_LINES else {"all": columns}
            )
            times = [round(float(row["time"]) / size, 5) for row in rows]
            own = [charts.dashed(run.pen.colour, turn) for turn in range(len(lines))]
            pens = own if len(runs) > 1 else charts.pens([None] * len(lines))
            for (name, summed), pen in zip(lines.items(), pens, strict=True):
                values = (sum(float(row[column]) for column in summed) for row in rows)
                label = f"{run.name}: {name}" if len(runs) > 1 else name
                curves.append(charts.line(label, times, values, pen, steps=prefix in ("replicas", "nodes")))
                of_runs.append(run.name)
        if curves:
            chart = charts.figure(title, curves, charts.axis(f"time ({unit})"), charts.axis(measure), showlegend=True)
            yield charts.leading(chart, "present", of_runs, size)
