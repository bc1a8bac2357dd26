"""Reads the `metrics:` section: named curves and queues."""

import math
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from apiserver.model.emulation.named_metrics import Metric
from apiserver.model.input.fields import Field
from apiserver.model.input.text_files import read_text
from apiserver.model.kinds import KINDS
from apiserver.model.values.curve import MAX_POINTS, Curve, parse_curve
from apiserver.model.values.duration import parse_duration
from apiserver.model.values.quantity import parse_quantity
from emulator.scenario.names import refuse_repeats
from emulator.scenario.sections.timeline import parse_target
from emulator.scenario.source import Source
from emulator.scenario.traces.notation import UNIX_TIMES, is_date
from emulator.scenario.traces.tables import read_rows

MAX_ROWS = 50_000
_LARGEST = 1e15


def read_metrics(section: Field, has_duration: bool, source: Source) -> list[Metric]:
    entries = section.entries()
    metrics = [_read_metric(entry, has_duration, source) for entry in entries]
    refuse_repeats(entries, [metric.series for metric in metrics])
    return metrics


def spell_out_loads(metrics: list[Metric], section: Field, objects: Iterable[Any]) -> None:
    """Replace a curve's name by its points in each `schedlab/shared-cpu` annotation, in place."""
    curves = {metric.series: metric for metric in metrics if not metric.is_queue}
    left = list(objects) if curves else []
    while left:
        holder = left.pop()
        for key, value in holder.items() if isinstance(holder, dict) else ():
            if key.startswith("schedlab/shared-cpu") and (curve := curves.get(str(value))):
                if len(curve.times) > MAX_POINTS:
                    section.fail(f"{value} is used as a CPU load, which may have at most {MAX_POINTS:,} points")
                points = zip(curve.times, curve.values, strict=True)
                holder[key] = ",".join(f"{time:.3f}s={round(cores * 1000)}m" for time, cores in points)
        left += holder.values() if isinstance(holder, dict) else holder if isinstance(holder, list) else ()


def _read_metric(entry: Field, has_duration: bool, source: Source) -> Metric:
    entry.only(
        "name", "labels", "points", "trace", "column", "scale", "queue", "servedBy", "perPod", "outages", "partitions"
    )
    queue, served_by = entry["queue"].only("fill", "drain", "initial"), entry["servedBy"]
    given = [field for field in (entry["points"], entry["trace"], queue["fill"]) if field.given]
    if len(given) > 1 or not (given or queue.given):
        entry.fail("needs exactly one of `points`, `trace` and `queue.fill`")
    if entry["trace"].given:
        curve = read_curve_file(entry, source)
    else:
        curve = read_points(given[0]) if given else Curve((0.0,), (0.0,))
    values = tuple(value * entry["scale"].number(1.0) for value in curve.values)
    if max(*values, queue["initial"].number(0.0)) > _LARGEST:
        entry.fail(f"has a value past the limit of {_LARGEST:g}")
    if queue.given and values[-1] and not has_duration:
        queue.fail("would fill for ever. End its curve at 0, or give the scenario a `duration`")
    rate = queue["drain"] if queue.given else entry["perPod"]
    if queue.given and entry["perPod"].given:
        entry["perPod"].fail("applies only to a curve. For a queue, give `queue.drain`")
    if rate.given != served_by.given:
        (served_by if rate.given else rate).fail(
            "is required: give both the rate for each pod and `servedBy: deployment/NAME`, or neither"
        )
    labels = served_by.labels() if isinstance(served_by.value, dict) else None
    target = served_by.read(lambda text: parse_target(str(text), KINDS)) if served_by.given and labels is None else None
    workload = target and (target[0].name, target[1], target[2])
    initial = queue["initial"].number(0.0)
    name, own_labels = entry["name"].text(), entry["labels"].labels()
    outages = tuple(map(_read_outage, entry["outages"].entries()))
    partitions = entry["partitions"].integer(0, most=10**5)
    return Metric(
        name,
        curve.times,
        values,
        queue.given,
        initial,
        rate.number(0.0),
        workload,
        labels,
        own_labels,
        outages,
        partitions,
    )


def _read_outage(entry: Field) -> tuple[float, float]:
    start = entry.only("at", "for")["at"].duration()
    return start, start + entry["for"].duration(math.inf)


def read_points(field: Field) -> Curve:
    """Read a curve, given as `0s=1,5m=20`, as one number, as a mapping or as a list of pairs."""
    if isinstance(points := field.plain(), dict | list):
        pairs = points.items() if isinstance(points, dict) else points
        text = ",".join("=".join(map(str, pair)) if isinstance(pair, list | tuple) else str(pair) for pair in pairs)
        field = Field(text, field.source, field.line, field.path)
    return field.read(lambda text: parse_curve(str(text), _amount))


def _amount(text: str) -> float:
    if not 0 <= (amount := parse_quantity(text)) <= _LARGEST:
        raise ValueError(f"{text.strip()!r} is not a number from 0 to {_LARGEST:g}")
    return float(amount)


def read_curve_file(entry: Field, source: Source) -> Curve:
    path, column = source.path(entry["trace"]), entry["column"].text("value").lower()
    times: list[float] = []
    values = []
    warn = partial(source.warn, entry["trace"])
    for row in read_rows(read_text(path, entry["trace"]), path, ("time", column), warn=warn):
        times.append(row.instant("time") if is_date(row.cell("time")) else row["time"].read(_seconds))
        values.append(row.number(column))
        if len(times) > 1 and times[-1] < times[-2]:
            row["time"].fail("is earlier than the row before it. Sort the rows by time")
        if len(times) > MAX_ROWS:
            entry["trace"].fail(f"{path} has more rows than the limit of {MAX_ROWS:,}. Use fewer samples")
    if not times:
        entry["trace"].fail(f"{path} has no rows")
    start = times[0] if times[0] >= UNIX_TIMES else 0.0
    return Curve(tuple(time - start for time in times), tuple(values))


def _seconds(cell: str) -> float:
    """Read a time: a duration, or a Unix time in seconds or milliseconds."""
    with suppress(ValueError):
        if UNIX_TIMES <= float(cell) < 1e14:
            return float(cell) / (1000 if float(cell) > 1e11 else 1)
    return parse_duration(cell)
