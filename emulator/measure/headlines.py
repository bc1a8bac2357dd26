"""The figures that lead a table, in the terminal and in the report, and how each is written."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from emulator.measure.lag import TOLERATED_MEAN_SECONDS

UNKNOWN = "-"
LAGGED = "LAGGED"

Style = Callable[[float | None], str]


class Headline(NamedTuple):
    value: float | None
    style: Style


def seconds(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if 0 < value < 1:
        return f"{value * 1000:.3g} ms" if value < 0.9995 else "1 s"
    return f"{value:.3g} s" if value < 100 else f"{value:,.0f} s"


def percent(share: float | None) -> str:
    if share is None:
        return UNKNOWN
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def number(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def has_lagged(result: Mapping[str, Any]) -> bool:
    return bool(result["lag"]["mean"] > TOLERATED_MEAN_SECONDS)


def headlines(result: Mapping[str, Any]) -> dict[str, str]:
    rows = {label: style(value) for label, (value, style) in headline_values(result).items()}
    if result["clock"] == "real":
        rows["kept up with the clock"] = f"no: {LAGGED}" if has_lagged(result) else "yes"
    return rows


def headline_values(result: Mapping[str, Any]) -> dict[str, Headline]:
    conflicts, workloads, schedulers = result["conflicts"], result["workloads"], result["schedulers"]
    rows = {
        "emulated time": Headline(result["simulatedSeconds"], seconds),
        "throughput (pods/s)": Headline(result["throughput"], number),
    }
    for name, workload in workloads.items():
        of = f" ({name})" if len(workloads) > 1 else ""
        rows[f"time to start, median{of}"] = Headline(workload["toStart"]["p50"], seconds)
        rows[f"time to start, p99{of}"] = Headline(workload["toStart"]["p99"], seconds)
        rows[f"jobs never started{of}"] = Headline(workload["neverStarted"], number)
    for name, scheduler in schedulers.items():
        rows[f"busyness ({name})" if len(schedulers) > 1 else "busyness"] = Headline(scheduler["busyness"], percent)
    rows |= {f"utilization, {name}": Headline(share, percent) for name, share in result["utilization"].items()}
    rows["pods left pending"] = Headline(result["pods"]["pending"], number)
    rows["conflicts at commit"] = Headline(conflicts["atCommit"], number)
    rows["conflicts at the kubelet"] = Headline(conflicts["atKubelet"], number)
    rows["conflicts unnoticed"] = Headline(conflicts["unnoticed"], number)
    rows["conflict rate"] = Headline(conflicts["rate"], percent)
    if (scaling := result.get("autoscaling")) and (
        scaling["targets"]
        or result["cost"] is not None
        or any(pool["added"] or pool["removed"] for pool in scaling["pools"].values())
    ):
        rows["node-hours"] = Headline(result["nodeHours"], number)
        rows["cost"] = Headline(result["cost"], number)
        rows["demand unserved"] = Headline(result["unservedSeconds"], seconds)
    if deadlocks := result.get("deadlocks", {}).get("count"):
        rows["deadlocks"] = Headline(deadlocks, number)
    if result["clock"] == "real":
        rows["lag, mean"] = Headline(result["lag"]["mean"], seconds)
    return rows
