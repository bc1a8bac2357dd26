"""A backtest as tables for a terminal."""

from collections.abc import Iterator

from rich.table import Table

from apiserver.model.objects import Obj
from emulator.display.tables import plain_table
from emulator.experiments.backtest.comparison import SIDES, error
from emulator.measure.statistics.censored import is_lower_bound
from emulator.measure.styles import UNKNOWN, number, seconds

_WAITS = {"toStart": "time to start", "toStartOnceCreated": "  from the pod's creation"}
_STATISTICS = {"p50": "median", "p90": "p90"}
_LEVELS = {"pendingPods": "pending pods", "nodes": "nodes", "schedulableNodes": "schedulable nodes"}
_MOST_WORKLOADS = 20
_TIMES_SHOWN = 10


def tables_of(figures: Obj) -> list[Table]:
    summary = plain_table(("", *SIDES, "error"), _summary_rows(figures))
    if any(figures[name][side]["lowerBounds"] for name in _WAITS for side in SIDES):
        summary.caption = "≥: some pods had not started by the end"
    return [
        summary,
        *([_workloads(figures["podsCreated"])] if figures["podsCreated"] else []),
        _over_time(figures["series"]),
    ]


def _summary_rows(figures: Obj) -> Iterator[list[str]]:
    for statistic, word in _STATISTICS.items():
        for name, title in _WAITS.items():
            sides = (figures[name][side] for side in SIDES)
            cells = ("≥ " * is_lower_bound(each, statistic) + seconds(each[statistic]) for each in sides)
            yield [
                f"{title}, {word}" if name == "toStart" else title,
                *cells,
                _signed(figures[name]["error"][statistic]),
            ]
    yield _counts("pods created", *(sum(each[side] for each in figures["podsCreated"].values()) for side in SIDES))
    for name, title in _LEVELS.items():
        for statistic, word in (("mean", "mean"), ("max", "peak")):
            yield _counts(f"{title}, {word}", *(figures[name][side][statistic] for side in SIDES))


def _workloads(created: dict[str, dict[str, int]]) -> Table:
    """The workloads whose counts differ most come first, and then the largest."""
    counts = {name: [each[side] for side in SIDES] for name, each in created.items()}
    names = sorted(counts, key=lambda name: (min(counts[name]) - max(counts[name]), -max(counts[name])))
    table = plain_table(
        ("pods created", *SIDES, "error"), (_counts(name, *counts[name]) for name in names[:_MOST_WORKLOADS])
    )
    exact = sum(predicted == recorded for predicted, recorded in counts.values())
    table.caption = f"exact for {exact:,} of {len(names):,} workloads"
    if len(names) > _MOST_WORKLOADS:
        table.caption += ". -o json lists all"
    return table


def _over_time(series: Obj) -> Table:
    rows = (
        [
            seconds(series["time"][index]),
            *(" / ".join(f"{series[name][side][index]:,}" for side in SIDES) for name in _LEVELS),
        ]
        for index in range(0, len(series["time"]), (len(series["time"]) - 1) // _TIMES_SHOWN)
    )
    table = plain_table(("at", *_LEVELS.values()), rows, names=0)
    table.caption = " / ".join(SIDES)
    return table


def _counts(title: str, predicted: float, recorded: float) -> list[str]:
    return [title, number(predicted), number(recorded), _signed(error(predicted, recorded))]


def _signed(share: float | None) -> str:
    return UNKNOWN if share is None else f"{share:+.1%}"
