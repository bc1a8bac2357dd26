"""How many copies of a pod fit, as text and a table."""

from collections.abc import Iterator

from emulator.display.blocks import Block
from emulator.display.explanation_text import NODES_SHOWN, node_table
from emulator.experiments.capacity.count import Capacity

_LEADS = {
    "nodes": "The next fits no node. ",
    "quota": "A quota refuses the next: ",
    "admission": "Admission refuses it: ",
    "max": "",
}


def blocks(found: Capacity, every_node: bool) -> Iterator[Block]:
    fits, nodes = found.by_node.total(), len(found.by_node)
    where = f", on {nodes:,} node{'s' * (nodes > 1)}" if nodes else ""
    yield f"{found.subject}: {fits:,} more {'pod fits' if fits == 1 else 'pods fit'}{where}."
    yield f"{_LEADS[found.stopped_by]}{found.message}"
    if found.quota_allows is not None and found.stopped_by != "quota":
        yield f"The quotas would allow {found.quota_allows:,}."
    if names := sorted({*found.by_node, *found.refused}, key=lambda name: (-found.by_node[name], name)):
        most = None if every_node else NODES_SHOWN
        table = node_table("node", len(names), most)
        table.add_column("fit", justify="right")
        table.add_column("refuses the next because" if found.refused else "")
        for name in names[:most]:
            table.add_row(name, f"{found.by_node[name]:,}", found.refused.get(name, ""))
        yield table
