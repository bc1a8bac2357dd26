"""Checks, before the run, that the target of each fault in the timeline exists."""

from apiserver.model.core.node import Node
from apiserver.model.emulation.fault import NODE_KINDS, Fault, Target
from apiserver.model.input.fields import Field
from apiserver.model.kinds import NODES
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.quantity import parse_resources
from emulator.chaos.targets import RefusedError, matching, node_groups, refuse_outsider, scheduler_names
from emulator.scenario.checks.drains import check_drains
from emulator.scenario.sections.outsiders import read_outsiders
from emulator.scenario.source import Source
from emulator.spec.timeline import Step
from schedulers.concurrency import only_under
from schedulers.process.deployment import leader_groups_of
from schedulers.settings import Concurrency, SchedulerSpec


def check_targets(
    document: Field,
    timeline: list[Step],
    concurrency: Concurrency,
    schedulers: list[SchedulerSpec],
    nodes: list[Node],
    may_grow: bool,
    source: Source,
) -> None:
    entries = {entry.path: entry for entry in document["timeline"].entries()}
    applied = [
        write.body for step in timeline for write in step.requests if (write.verb, write.resource) == ("create", NODES)
    ]
    raw = [node.raw for node in nodes] + [node for node in applied if node["metadata"].get("name")]
    raw = check_drains(document, timeline, raw, may_grow, source)
    for step in timeline:
        if step.fault is None:
            continue
        target, field = step.fault.target, entries[step.name][step.fault.verb]
        try:
            if target.kind == "scheduler":
                refuse_outsider(target, [outsider.name for outsider in read_outsiders(document["schedulers"])])
                matching(target, scheduler_names(leader_groups_of(concurrency, schedulers), target.is_random))
            elif target.kind in NODE_KINDS and not may_grow:
                groups = node_groups(target.kind, raw)
                names = {name for group in matching(target, list(groups)) for name in groups[group]}
                targeted = [node for node in raw if node["metadata"]["name"] in names]
                _check_sizes(step.fault, targeted, entries[step.name]["to"], source)
        except RefusedError as error:
            field.fail(str(error))
        if target == Target("allocator") and not concurrency.traits.uses_offers:
            source.warn(field, only_under(lambda traits: traits.uses_offers))


def _check_sizes(fault: Fault, nodes: list[Obj], to: Field, source: Source) -> None:
    """Warn of a fault that would shrink nodes to a size that none of them exceeds."""
    for resource, amount in fault.amounts:
        sizes = ((node.get("status") or EMPTY).get(size) for node in nodes for size in ("capacity", "allocatable"))
        if all(parse_resources(size or EMPTY).get(resource, 0) <= amount for size in sizes):
            source.warn(to[resource], f"has no effect: no node of {fault.target} has more {resource} than that")
