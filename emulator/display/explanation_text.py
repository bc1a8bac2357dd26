"""The scheduler's explanation of a pod as text and tables."""

from collections.abc import Iterator

from rich import box
from rich.table import Table

from emulator.display.blocks import Block
from schedulers.engines.kube.explanation import Explanation

NODES_SHOWN = 20
_REMEDIES_SHOWN = 3


def blocks(found: Explanation, every_node: bool) -> Iterator[Block]:
    most = None if every_node else NODES_SHOWN
    yield _verdict(found)
    if found.gate:
        yield f"It is not in the queue yet: {found.gate}."
    if found.allocations:
        node = _best(found)[0]
        for claim, devices in found.devices_on(node).items():
            yield f"On {node}, the claim {claim} would get {', '.join(devices) or 'no device'}."
    if found.scores:
        yield _scores(found, most)
    if found.refused:
        yield _refusals(found, most)
    if not found.feasible:
        yield "\n".join([_preemption(found), *_remedies(found)])


def _verdict(found: Explanation) -> str:
    if not found.feasible:
        return f"{found.pod.key} fits no node. {found.message}"
    best, fitting = _best(found), len(found.feasible)
    where = best[0] if len(best) == 1 else f"one of the {len(best):,} that tie, drawn at random"
    return f"{found.pod.key} fits {fitting:,} of {fitting + len(found.refused):,} nodes, and would go to {where}."


def _best(found: Explanation) -> list[str]:
    totals = {node: sum(found.scores.get(node, {}).values()) for node in found.feasible}
    highest = max(totals.values())
    return [node for node, total in totals.items() if total == highest]


def _scores(found: Explanation, most: int | None) -> Table:
    ranked = sorted(found.scores.items(), key=lambda item: (-sum(item[1].values()), item[0]))
    table = node_table("node", len(ranked), most)
    for heading in ("total", *ranked[0][1]):
        table.add_column(heading.removeprefix("NodeResources"), justify="right", overflow="fold")
    for node, scores in ranked[:most]:
        table.add_row(node, *map(str, (sum(scores.values()), *scores.values())))
    return table


def _refusals(found: Explanation, most: int | None) -> Table:
    table = node_table("ruled out", len(found.refused), most)
    table.add_column("by")
    table.add_column("because")
    for node, (plugin, reason) in sorted(found.refused.items())[:most]:
        table.add_row(node, plugin, reason)
    return table


def node_table(heading: str, rows: int, most: int | None) -> Table:
    caption = f"and {rows - most:,} more: --all lists them" if most and rows > most else None
    return Table(heading, box=box.SIMPLE_HEAD, caption=caption, caption_justify="left")


def _preemption(found: Explanation) -> str:
    node, message, victims, _ = found.nomination
    if node:
        return f"It would preempt {', '.join(sorted(victim.key for victim in victims))} on {node}."
    _, separator, cause = message.partition("preemption: ")
    return f"Preemption would not help: {cause}" if separator else "Preemption would not help."


def _remedies(found: Explanation) -> list[str]:
    firsts: dict[str, str] = {}
    for node, changes in found.remedies:
        firsts.setdefault("; and ".join(change.text for change in changes), node)
    lines = [f"  {f'on {node}: ' if node else ''}{text}" for text, node in firsts.items()][:_REMEDIES_SHOWN]
    return ["The smallest change that would let it fit:", lines[0], *(["Or:", *lines[1:]] if lines[1:] else [])]
