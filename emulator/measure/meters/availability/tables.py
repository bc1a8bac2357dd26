"""The tables of drains and of disturbed workloads."""

from collections.abc import Iterator, Mapping
from typing import Any

from apiserver.model.values.listing import first_few
from emulator.measure.figure import FigureTable, Headline
from emulator.spec.figures import Replicas

MOST_WORKLOADS = 20


def _drain_rows(result: Mapping[str, Any]) -> Iterator[list[str]]:
    for drain in result.get("drains", ()):
        times = (str(Headline.of(drain, name)) for name in ("start", "seconds"))
        nodes = f"{drain['drained']:,} of {drain['nodes']:,}"
        yield [f"{drain['verb']} {drain['target']}", drain["outcome"], *times, nodes, _blockers(drain)]


def _workload_rows(result: Mapping[str, Any]) -> Iterator[list[str]]:
    """List the workloads that lost replicas, never had them all or held up a drain, the worst first."""
    workloads: dict[str, Replicas] = result.get("availability", {}).get("workloads", {})
    shown = [item for item in workloads.items() if any(map(item[1].get, ("outages", "neverComplete", "blockedBy")))]
    for name, each in sorted(shown, key=lambda item: _severity(item[1]), reverse=True)[:MOST_WORKLOADS]:
        below = "from the start" if each["neverComplete"] else str(Headline.of(each, "secondsBelowWanted"))
        counts = f"{each['wanted']:,}", f"{each['fewestReady']:,}"
        yield [name, *counts, below, str(Headline.of(each, "secondsDown")), _blockers(each)]
    if len(shown) > MOST_WORKLOADS:
        yield [f"and {len(shown) - MOST_WORKLOADS:,} more", *[""] * 5]


def _severity(each: Replicas) -> tuple[float, ...]:
    """Order workloads by what still lasts at the end, and then by how long they suffered."""
    lasting = (name in each["lowerBounds"] for name in ("blockedSeconds", "secondsDown", "secondsBelowWanted"))
    return (*lasting, each["secondsDown"], each["neverComplete"], each["secondsBelowWanted"], each["blockedSeconds"])


def _blockers(entry: Mapping[str, Any]) -> str:
    if not (budgets := list(entry["blockedBy"])):
        return "-"
    return f"{first_few(budgets)} ({Headline.of(entry, 'blockedSeconds')})"


TABLES = (
    FigureTable(
        "Drains",
        ("step", "outcome", "at", "took", "nodes", "blocked by"),
        _drain_rows,
        "Each drain and replacement, and the disruption budgets that refused its evictions.",
        position=42,
        most_rows=20,
    ),
    FigureTable(
        "Availability",
        ("workload", "wanted", "fewest ready", "below wanted", "none ready", "blocked by"),
        _workload_rows,
        "The workloads that lost replicas, never had them all, or held up a drain. The worst come first.",
        position=44,
    ),
)
