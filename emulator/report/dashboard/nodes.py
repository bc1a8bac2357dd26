"""The panel of nodes."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from apiserver.model.emulation.node_fault import KUBELET_DOWN, NODE_DOWN, PARTITIONED, fault_of
from apiserver.model.kinds import NODES
from apiserver.model.objects import EMPTY, Obj, condition_of
from emulator.measure.meters.availability.node_outages import NOT_READY, outage_of
from emulator.measure.styles import seconds
from emulator.report.dashboard.panel import MOST_FOLDED_ROWS, MOST_ROWS, Listing, Panel, Row, counted, span
from emulator.report.dashboard.snapshot import Snapshot, holds

_HEADER = ("node", "state", "down for", "pods on it")
_OUTAGES = {
    NODE_DOWN: "Down: the machine is off.",
    KUBELET_DOWN: "Down: its kubelet is dead, and its containers run on.",
    PARTITIONED: "Down: it is cut off from the API server, and its containers run on.",
    NOT_READY: "Down: it is not Ready.",
}
_PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure")


def nodes_panel(snapshot: Snapshot) -> Panel:
    nodes, pods = snapshot.objects[NODES], Counter(pod.node for pod in snapshot.pods)
    rows: dict[str, list[Row]] = {"bad": [], "warn": [], "": []}
    for name, node in nodes.items():
        since, state = snapshot.down_since.get(name), " ".join(_troubles(node))
        tone = "bad" if since is not None else "warn" if state else ""
        lasted = "-" if since is None else span(snapshot.now - since)
        rows[tone].append(Row([name, state or "Ready.", lasted, f"{pods[name]:,}"], tone))
    down, troubled = len(rows["bad"]), rows["bad"] + rows["warn"]
    healthy = [Row([row.cells[0], row.cells[-1]]) for row in rows[""][:MOST_FOLDED_ROWS]]
    listings = [
        Listing("Down or impaired", _HEADER, troubled[:MOST_ROWS], len(troubled)),
        Listing("Healthy", (_HEADER[0], _HEADER[-1]), healthy, len(rows[""]), folded=True),
    ]
    if down:
        summary = f"{down:,} of {counted(len(nodes), 'node')} {'is' if down == 1 else 'are'} down."
        return Panel("nodes", "Nodes", f"{down:,}/{len(nodes):,} nodes down", "bad", summary, listings)
    summary = "No node is down." if nodes else "The cluster has no nodes."
    return Panel("nodes", "Nodes", f"{counted(len(nodes), 'node')} up", "warn" if troubled else "", summary, listings)


def _troubles(node: Obj) -> Iterator[str]:
    if outage := outage_of(node):
        yield _OUTAGES[outage]
        ready = condition_of(node, "Ready") or EMPTY
        if ready.get("status") == "True":
            yield "Kubernetes has not noticed yet, and shows it as Ready."
        elif message := ready.get("message"):
            yield str(message)
    with suppress(ValueError):
        if delay := fault_of(node).delay:
            yield f"Its kubelet is delayed by {seconds(delay)}."
    if (node.get("spec") or EMPTY).get("unschedulable"):
        yield "Cordoned."
    yield from (f"{each}." for each in _PRESSURES if holds(node, each))
