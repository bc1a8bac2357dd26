"""Kueue's queues as rows of text, for the terminal and the report."""

from collections.abc import Iterator, Mapping
from typing import Any

from apiserver.model.values.quantity import counts_bytes
from emulator.measure.figure import FigureTable, Headline
from emulator.measure.styles import number

_WAIT_HEADER = ("queue", "admitted", "never admitted", "evicted", "mean wait", "longest")
_CAPTION = "The wait lasts from a Workload's creation until Kueue first admits it."
_USE_HEADER = ("queue", "resource", "nominal", "mean use", "most", "mean borrowed", "most")


def _wait_rows(result: Mapping[str, Any]) -> Iterator[list[str]]:
    for name, queue in result.get("queues", {}).items():
        counts = (f"{queue[key]:,}" for key in ("admitted", "neverAdmitted", "evicted"))
        yield [name, *counts, *(str(Headline.of(queue["wait"], statistic)) for statistic in ("mean", "max"))]


def _use_rows(result: Mapping[str, Any]) -> Iterator[list[str]]:
    for name, queue in result.get("queues", {}).items():
        for resource, nominal in queue["nominal"].items():
            label, unit = (f"{resource} (Gi)", 2**30) if counts_bytes(resource) else (resource, 1)
            found = (queue[what][resource][how] for what in ("use", "borrowed") for how in ("mean", "max"))
            yield [name, label, *(number(amount and amount / unit) for amount in (nominal, *found))]


QUEUE_TABLES = (
    FigureTable("Queues", _WAIT_HEADER, _wait_rows, _CAPTION, position=20),
    FigureTable("Queues", _USE_HEADER, _use_rows, _CAPTION, position=20),
)
