"""The dashboard: a live cluster's report so far, with its pending pods and their reasons."""

from collections import Counter
from collections.abc import Iterable, Sequence

from apiserver.model.objects import Obj, condition_of, key_of
from emulator.measure.meter import Meters
from emulator.report.page import Section, Table
from emulator.report.run import DrawSection
from emulator.report.runs import sections_of
from emulator.spec.result import Result

_MAX_LISTED = 50


def dashboard_sections(
    result: Result, pods: Iterable[Obj], meters: Meters, more: Sequence[DrawSection]
) -> list[Section]:
    first, *rest = sections_of({result["model"] or "cluster": result}, meters, more)
    return [first, _pending(pods), *rest]


def _pending(pods: Iterable[Obj]) -> Section:
    waiting = [(pod, _reason(pod)) for pod in pods if pod["status"].get("phase") == "Pending"]
    if not waiting:
        return Section("Pending pods", points=["No pod is pending."])
    rows = [[key_of(pod), pod["spec"]["schedulerName"], reason] for pod, reason in waiting[:_MAX_LISTED]]
    tables = [Table(["pod", "scheduler", "reason"], rows, numeric=False)]
    if len(waiting) <= _MAX_LISTED:
        return Section("Pending pods", tables=tables)
    commonest = Counter(reason for _, reason in waiting).most_common(5)
    summary = Table(["pods", "reason"], [[f"{count:,}", reason] for reason, count in commonest], numeric=False)
    caption = f"{len(waiting):,} in all: the commonest reasons, and the {_MAX_LISTED} oldest pods."
    return Section("Pending pods", caption, tables=[summary, *tables])


def _reason(pod: Obj) -> str:
    if node := pod["spec"].get("nodeName"):
        return f"Bound to {node}, and not started yet."
    scheduled = condition_of(pod, "PodScheduled") or {}
    return str(scheduled.get("message") or "Waiting for its scheduler.")
