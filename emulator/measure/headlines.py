"""The figures that lead a table, in the terminal and in the report, and how each is written."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

from emulator.measure.meters.lag import TOLERATED_MEAN_SECONDS
from emulator.measure.statistics.censored import is_lower_bound
from emulator.measure.statistics.estimates import AT_LEAST

UNKNOWN = "-"
LAGGED = "LAGGED"
WAITED_FOR = "pods waited most for"
REPLICAS_RUN = "replicas run"
KEY_TO_BOUNDS = "≥ marks a lower bound: some jobs were not that far at the end. A `cooldown` lets them start."

CAUSE_NAMES = {
    "controller": "their controller",
    "quota": "quota",
    "schedulerQueue": "the scheduler",
    "noRoom": "room",
    "bindLimit": "the bind limit",
    "conflicts": "conflicts",
    "kubelet": "the kubelet",
}

Style = Callable[[float | None], str]


class Headline(NamedTuple):
    value: float | None
    style: Style
    is_lower_bound: bool = False

    @classmethod
    def of(cls, summary: Mapping[str, Any], statistic: str) -> "Headline":
        """A statistic of times, such as a workload's `toStart`."""
        return cls(summary[statistic], seconds, is_lower_bound(summary, statistic))

    def __str__(self) -> str:
        return AT_LEAST * self.is_lower_bound + self.style(self.value)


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


def replicas_run(result: Mapping[str, Any]) -> str:
    """Such as `1 of 4`."""
    return "{} of {}".format(*_replica_counts(result))


def runs_fewer_replicas(result: Mapping[str, Any]) -> bool:
    run, asked = _replica_counts(result)
    return run < asked


def _replica_counts(result: Mapping[str, Any]) -> tuple[int, int]:
    schedulers = [each for each in result["schedulers"].values() if "replicasAsked" in each]
    return sum(len(each["replicas"]) for each in schedulers), sum(each["replicasAsked"] for each in schedulers)


def headline_rows(results: Collection[Mapping[str, Any]]) -> list[list[str]]:
    """A label, and a cell for each result."""
    columns = [headlines(result) for result in results]
    labels = dict.fromkeys(label for column in columns for label in column)
    rows = [[label, *(column.get(label, UNKNOWN) for column in columns)] for label in labels]
    return [*rows, [REPLICAS_RUN, *map(replicas_run, results)]] if any(map(runs_fewer_replicas, results)) else rows


def key_to_bounds(rows: Iterable[Iterable[str]]) -> str:
    return KEY_TO_BOUNDS if any(AT_LEAST in cell for row in rows for cell in row) else ""


def largest_cause(result: Mapping[str, Any]) -> str | None:
    """The key of the largest share of `bottleneck`, if any pod has waited."""
    shares: dict[str, float] = {cause: share for cause, share in result.get("bottleneck", {}).items() if share}
    return max(shares, key=shares.__getitem__, default=None)


def headlines(result: Mapping[str, Any]) -> dict[str, str]:
    cause = largest_cause(result)
    rows = {WAITED_FOR: f"{CAUSE_NAMES[cause]} ({result['bottleneck'][cause]:.0%})"} if cause else {}
    rows |= {label: str(headline) for label, headline in headline_values(result).items()}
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
        rows[f"time to start, median{of}"] = Headline.of(workload["toStart"], "p50")
        rows[f"time to start, p99{of}"] = Headline.of(workload["toStart"], "p99")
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
    if lost := result["pods"].get("onDeadNodes"):
        rows["pods on dead nodes"] = Headline(lost, number)
    if cooldown := result.get("cooldownSeconds"):
        rows["cooldown"] = Headline(cooldown, seconds)
    if deadlocks := result.get("deadlocks", {}).get("count"):
        rows["deadlocks"] = Headline(deadlocks, number)
    if result["clock"] == "real":
        rows["lag, mean"] = Headline(result["lag"]["mean"], seconds)
    return rows
