"""Checks, before the run, that the nodes which `drain` and `replace` steps name exist."""

from apiserver.model.emulation.fault import Target
from apiserver.model.input.fields import Field
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.selectors import format_selector
from emulator.chaos.targets import RefusedError, matching
from emulator.scenario.node_templates import name_prefix, replacement_for
from emulator.scenario.source import Source
from emulator.spec.node_group import KARPENTER_LABELS, pool_of
from emulator.spec.timeline import Drain, Step


def check_drains(document: Field, timeline: list[Step], nodes: list[Obj], may_grow: bool, source: Source) -> list[Obj]:
    """Return `nodes` together with the nodes that `replace` steps will add."""
    entries = {entry.path: entry for entry in document["timeline"].entries()}
    known = {node["metadata"]["name"]: node for node in nodes} if any(step.drain for step in timeline) else {}
    added: list[Obj] = []
    for step in timeline:
        if (drain := step.drain) is None or step.name not in entries:
            continue
        field = entries[step.name][drain.verb]
        try:
            _check(drain, known, field, may_grow, source)
        except RefusedError as error:
            field.fail(str(error))
        if plan := drain.replacement:
            old, prefix, number = drain.choose(known), name_prefix(drain.pool), 1
            while f"{prefix}-r{number}-0" in known:
                number += 1
            new = [replacement_for(known[name], f"{prefix}-r{number}-{index}", plan) for index, name in enumerate(old)]
            known |= {node["metadata"]["name"]: node for node in new}
            added += new
    return nodes + added


def _check(drain: Drain, nodes: dict[str, Obj], field: Field, may_grow: bool, source: Source) -> None:
    """An autoscaler may add a node that is missing at first, so with `may_grow` a missing node is only warned of."""
    if drain.pool:
        _check_pool(drain.pool, nodes, source)
    try:
        for name in drain.names:
            if not Drain((name,)).choose(nodes):
                matching(Target("node", name), list(nodes))
                raise RefusedError(f"there is no node {name!r}. A drain takes names, and patterns with `*`")
        if drain.selector and not drain.choose(nodes):
            raise RefusedError(f"no node has the labels {format_selector(drain.selector)}")
    except RefusedError as error:
        if not may_grow:
            raise
        source.warn(field, f"has no effect unless an autoscaler adds such a node, as {error}")


def _check_pool(pool: str, nodes: dict[str, Obj], source: Source) -> None:
    labels = [node["metadata"].get("labels") or EMPTY for node in nodes.values()]
    pools = dict.fromkeys([*filter(None, map(pool_of, labels)), *(group.name for group in source.node_groups)])
    if pool in pools:
        return
    if any(each.get(key) == pool for each in labels for key in KARPENTER_LABELS):
        raise RefusedError(
            f"{pool!r} is a NodePool, whose nodes Karpenter replaces when the NodePool changes. "
            f"To drain them, give `selector: {KARPENTER_LABELS[0]}={pool}`"
        )
    if not pools:
        raise RefusedError(f"there is no pool {pool!r}, and no node has a label that names a pool")
    matching(Target("pool", pool), list(pools))
    raise RefusedError(f"there is no pool {pool!r}. A step takes one pool by its name")
