"""Results as tables for a terminal."""

from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.table import Table

from apiserver.model.objects import Obj
from emulator.addons.kueue import queue_rows
from emulator.measure.headlines import Headline, headline_rows, key_to_bounds, number, percent, seconds
from emulator.spec.result import Result

_MOST_FAULTS = 20


def side_by_side(results: Mapping[str, Result]) -> Table:
    """A column for each result."""
    rows, first = headline_rows(results.values()), next(iter(results.values()))
    table = plain_table(["", *results], rows)
    basis = f"{first['clock']} clock" + ("" if first["seed"] is None else f", seed {first['seed']}")
    table.caption = f"{basis}\n{key_to_bounds(rows)}".strip()
    return table


def of_one(result: Result) -> list[Table]:
    shown = ("pending", "onDeadNodes")
    pods = {f"pods {name}": f"{count:,}" for name, count in result["pods"].items() if count and name not in shown}
    overview = side_by_side({result["model"] or "cluster": result})
    for label, count in pods.items():
        overview.add_row(label, count)
    if lines := result.get("expect"):
        overview.add_row("expect lines held", f"{sum(line['held'] for line in lines)} of {len(lines)}")
    queues = [
        plain_table(queue_rows.WAIT_HEADER, queue_rows.wait_rows(result)),
        plain_table(queue_rows.USE_HEADER, queue_rows.use_rows(result)),
    ]
    return [
        overview,
        *(table for table in (_workloads(result), *queues, _schedulers(result), _faults(result)) if table.rows),
    ]


def _workloads(result: Result) -> Table:
    def row(name: str, workload: Obj) -> list[str]:
        counts = (f"{workload[key]:,}" for key in ("jobs", "neverStarted", "abandoned"))
        times = (("wait", "mean"), ("toStart", "mean"), ("toStart", "max"))
        return [name, *counts, *(str(Headline.of(workload[time], statistic)) for time, statistic in times)]

    header = ("workload", "jobs", "never started", "abandoned", "mean wait", "mean to start", "longest")
    return plain_table(header, (row(*item) for item in result["workloads"].items()))


def _schedulers(result: Result) -> Table:
    def row(replica: Obj) -> list[str]:
        counts = (f"{replica[key]:,}" for key in ("transactions", "conflicted"))
        return [replica["name"], percent(replica["busyness"]), *counts, number(replica["conflictFraction"])]

    header = ("scheduler", "busyness", "transactions", "conflicted", "conflict fraction")
    return plain_table(
        header, (row(each) for scheduler in result["schedulers"].values() for each in scheduler["replicas"])
    )


def _faults(result: Result) -> Table:
    def row(fault: Obj) -> list[str]:
        rates = (percent(window and window["rate"]) for window in fault["conflicts"].values())
        return [f"{fault['verb']} {fault['target']}", seconds(fault["start"]), seconds(fault["timeToRecover"]), *rates]

    struck = [fault for fault in result.get("faults", ()) if not fault["refused"]]
    header = ("fault", "at", "to recover", "conflicts before", "during", "after")
    table = plain_table(header, map(row, struck[-_MOST_FAULTS:]))
    if len(struck) > _MOST_FAULTS:
        table.caption = f"the last {_MOST_FAULTS} of {len(struck):,}"
    return table


def plain_table(header: Sequence[str], rows: Iterable[Sequence[str]], names: int = 1) -> Table:
    """The first `names` columns say what a row is of."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, caption_justify="left")
    for index, title in enumerate(header):
        table.add_column(title, justify="right" if index >= names else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table
