"""Results as tables for a terminal."""

from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.table import Table

from apiserver.model.objects import Obj
from emulator.measure.result import Result

UNKNOWN = "-"


def side_by_side(results: Mapping[str, Result]) -> Table:
    """A column for each result."""
    columns = [_headlines(result) for result in results.values()]
    labels = dict.fromkeys(label for column in columns for label in column)
    first = next(iter(results.values()))
    table = _table(["", *results], ([label, *(column.get(label, UNKNOWN) for column in columns)] for label in labels))
    table.caption = f"{first['clock']} clock" + ("" if first["seed"] is None else f", seed {first['seed']}")
    return table


def of_one(result: Result) -> list[Table]:
    pods = {f"pods {name}": f"{count:,}" for name, count in result["pods"].items() if count and name != "pending"}
    overview = side_by_side({result["model"] or "cluster": result})
    for label, count in pods.items():
        overview.add_row(label, count)
    if lines := result.get("expect"):
        overview.add_row("expect lines held", f"{sum(line['held'] for line in lines)} of {len(lines)}")
    return [overview, *(table for table in (_workloads(result), _schedulers(result)) if table.rows)]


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


def _headlines(result: Result) -> dict[str, str]:
    conflicts, workloads, schedulers = result["conflicts"], result["workloads"], result["schedulers"]
    rows = {"emulated time": seconds(result["simulatedSeconds"]), "throughput (pods/s)": number(result["throughput"])}
    for name, workload in workloads.items():
        of = f" ({name})" if len(workloads) > 1 else ""
        rows[f"time to start, median{of}"] = seconds(workload["toStart"]["p50"])
        rows[f"time to start, p99{of}"] = seconds(workload["toStart"]["p99"])
        rows[f"jobs never started{of}"] = f"{workload['neverStarted']:,}"
    for name, scheduler in schedulers.items():
        rows[f"busyness ({name})" if len(schedulers) > 1 else "busyness"] = percent(scheduler["busyness"])
    rows |= {f"utilization, {name}": percent(share) for name, share in result["utilization"].items()}
    rows["pods left pending"] = f"{result['pods']['pending']:,}"
    rows["conflicts at commit"] = f"{conflicts['atCommit']:,}"
    rows["conflicts at the kubelet"] = f"{conflicts['atKubelet']:,}"
    rows["conflicts unnoticed"] = f"{conflicts['unnoticed']:,}"
    rows["conflict rate"] = percent(conflicts["rate"])
    if result["clock"] == "real":
        rows["timers late, mean"] = seconds(result["lag"]["mean"])
    return rows


def _workloads(result: Result) -> Table:
    def row(name: str, workload: Obj) -> list[str]:
        counts = (f"{workload[key]:,}" for key in ("jobs", "neverStarted", "abandoned"))
        times = (workload["wait"]["mean"], workload["toStart"]["mean"], workload["toStart"]["max"])
        return [name, *counts, *map(seconds, times)]

    header = ("workload", "jobs", "never started", "abandoned", "mean wait", "mean to start", "longest")
    return _table(header, (row(*item) for item in result["workloads"].items()))


def _schedulers(result: Result) -> Table:
    def row(replica: Obj) -> list[str]:
        counts = (f"{replica[key]:,}" for key in ("transactions", "conflicted"))
        return [replica["name"], percent(replica["busyness"]), *counts, number(replica["conflictFraction"])]

    header = ("scheduler", "busyness", "transactions", "conflicted", "conflict fraction")
    return _table(header, (row(each) for scheduler in result["schedulers"].values() for each in scheduler["replicas"]))


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, caption_justify="left")
    for index, title in enumerate(header):
        table.add_column(title, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table
