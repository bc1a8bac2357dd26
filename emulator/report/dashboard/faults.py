"""The panel of faults that are in force."""

from collections.abc import Iterator

from apiserver.model.emulation.fault import Fault, read_fault
from apiserver.model.input.fields import Field
from apiserver.model.kinds import FAULTS
from apiserver.model.objects import EMPTY
from emulator.report.dashboard.panel import MOST_ROWS, Listing, Panel, Row, counted, span
from emulator.report.dashboard.snapshot import Snapshot


def faults_panel(snapshot: Snapshot) -> Panel:
    rows = list(_rows(snapshot))
    brief = counted(len(rows), "fault")
    summary = f"{brief} in force." if rows else "No fault is in force."
    if snapshot.refusal:
        brief, summary = "API unavailable", f"The API server refuses requests: {snapshot.refusal}. {summary}"
    listing = Listing("In force", ("fault", "lasted", "ends", "from"), rows[:MOST_ROWS], len(rows))
    return Panel("faults", "Faults", brief, "bad" if rows or snapshot.refusal else "", summary, [listing])


def _rows(snapshot: Snapshot) -> Iterator[Row]:
    """Yield each strike that lasts, and then each active Fault object that has no such strike."""
    active = {
        name: read_fault(Field.of(obj["spec"], "spec"))
        for name, obj in snapshot.objects[FAULTS].items()
        if (obj.get("status") or EMPTY).get("phase") == "Active"
    }
    for strike in snapshot.strikes:
        name, what, lasted = strike["name"], f"{strike['verb']} {strike['target']}", snapshot.now - strike["start"]
        ends, source = (
            (_end(active[name], lasted), f"fault/{name}") if name in active else ("as the timeline says", name)
        )
        yield Row([what, span(lasted), ends, source], "bad", f"{name} {what} {strike['start']}")
    striking = {strike["name"] for strike in snapshot.strikes}
    for name, fault in active.items():
        if name not in striking:
            ends = f"strikes every {span(fault.every)}" if fault.every else "once its target is back"
            yield Row([f"{fault.verb} {fault.target}", "-", ends, f"fault/{name}"], "warn", name)


def _end(fault: Fault, lasted: float) -> str:
    end = "when it is stopped" if fault.length is None else f"in {span(fault.length - lasted)}"
    return f"{end}; strikes every {span(fault.every)}" if fault.every else end
