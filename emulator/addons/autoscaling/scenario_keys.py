"""Reads a pool's `autoscale:`, and the sections `clusterAutoscaler:` and `karpenter:`."""

import json
from functools import partial

from apiserver.model.core.node import ZONE_LABEL
from apiserver.model.emulation.named_metrics import PRICE
from apiserver.model.input.fields import Field
from apiserver.model.input.text_files import read_text
from apiserver.model.objects import Labels, Obj
from emulator.addons.autoscaling import supply
from emulator.addons.autoscaling.supply import InstanceType, NodeGroup, ScalingRules, Supply
from emulator.scenario.names import read_name
from emulator.scenario.source import Source
from emulator.scenario.traces.tables import read_rows, warn_of_misspelt

MAX_GROUP_SIZE = 200_000
MAX_INSTANCE_TYPES = 2000

_FIGURES = ("pods", "gpu", "spot_price")  # the numeric columns that a catalogue may leave out


def pool_size(pool: Field, most: int) -> int:
    """Return the number of nodes that the pool has at time 0."""
    if not pool["autoscale"].given:
        return pool["count"].integer(1, most=most)
    least, most = _bounds(pool)
    return pool["count"].integer(least, least=least, most=most)


def pool_annotations(pool: Field) -> Labels:
    price = pool["autoscale"]["price"] if pool["autoscale"]["price"].given else pool["price"]
    found = {PRICE: str(price.number())} if price.given else {}
    if pool["autoscale"].given:
        found[supply.GROUP] = json.dumps(dict(zip(("min", "max"), _bounds(pool), strict=True)))
    return found


def read_group(pool: Field, sample: Obj) -> NodeGroup:
    """Read a pool as a node group. `sample` is one of the pool's nodes."""
    scaling, zones = pool["autoscale"], [zone.text() for zone in pool["zones"].entries()]
    if pool["trace"].given:
        scaling.fail("needs a pool of like nodes, and not a trace")
    zones = [] if pool["labels"][ZONE_LABEL].given else zones
    seconds = scaling["provisionTime"].duration(supply.PROVISION_SECONDS)
    return NodeGroup(read_name(pool["name"]), *_bounds(pool), seconds, scaling["priority"].integer(0), zones, sample)


def read_supply(document: Field, groups: list[NodeGroup], node_status: Obj, source: Source) -> Supply:
    section, karpenter = document["clusterAutoscaler"], document["karpenter"].only("trace", "provisionTime", "zones")
    section.only(
        *("expander", "scaleDownEnabled", "scaleDownUtilizationThreshold", "scaleDownUnneededTime"),
        *("scaleDownDelayAfterAdd", "skipNodesWithLocalStorage", "skipNodesWithSystemPods"),
    )
    if section.given and not groups:
        source.warn(section, "has no effect, as no pool has `autoscale`")
    usual, named = ScalingRules(), section["expander"]
    words = (word.strip() for word in named.text(usual.expanders[0]).split(","))
    if not 0 <= (threshold := section["scaleDownUtilizationThreshold"].number(usual.threshold)) <= 1:
        section["scaleDownUtilizationThreshold"].fail("must be from 0 to 1")
    rules = ScalingRules(
        tuple(Field(word, named.source, named.line, named.path).choice(supply.EXPANDERS) for word in words),
        section["scaleDownEnabled"].flag(True),
        threshold,
        section["scaleDownUnneededTime"].duration(usual.unneeded_time),
        section["scaleDownDelayAfterAdd"].duration(usual.delay_after_add),
        section["skipNodesWithLocalStorage"].flag(True),
        section["skipNodesWithSystemPods"].flag(True),
    )
    types = _read_catalogue(karpenter["trace"], source) if karpenter["trace"].given else supply.CATALOGUE
    zones = tuple(read_name(zone) for zone in karpenter["zones"].entries()) or supply.ZONES
    return Supply(
        groups, rules, types, zones, karpenter["provisionTime"].duration(supply.PROVISION_SECONDS), node_status
    )


def _bounds(pool: Field) -> tuple[int, int]:
    scaling = pool["autoscale"].only("min", "max", "provisionTime", "price", "priority")
    least = scaling["min"].integer(0, most=MAX_GROUP_SIZE)
    return least, scaling["max"].integer(least=least, most=MAX_GROUP_SIZE)


def _read_catalogue(field: Field, source: Source) -> tuple[InstanceType, ...]:
    path, types = source.path(field), dict[str, InstanceType]()
    required, optional, warn = ("name", "cpu", "memory", "price"), (*_FIGURES, "arch"), partial(source.warn, field)
    figures = (*required[1:], *_FIGURES)
    for row in read_rows(read_text(path, field), path, required, optional=optional, figures=figures, warn=warn):
        if not types:
            warn_of_misspelt(row, optional, warn)
        if (name := read_name(row["name"])) in types:
            row["name"].fail(f"the name {name!r} is used twice")
        memory = row["memory"].amount("memory")
        if memory < 2**20:  # price lists give GiB
            memory = round(row.number("memory") * 2**30)
        capacity = {"cpu": row["cpu"].amount("cpu"), "memory": memory, "pods": row["pods"].integer(110)}
        gpus = {supply.GPU: count} if (count := row["gpu"].integer(0)) else {}
        spot = row.number("spot_price") if row["spot_price"].given else None
        types[name] = InstanceType(name, capacity | gpus, row.number("price"), spot, read_name(row["arch"], "amd64"))
        if len(types) > MAX_INSTANCE_TYPES:
            field.fail(f"{path} has more rows than the limit of {MAX_INSTANCE_TYPES:,}")
    return tuple(types.values()) or field.fail(f"{path} has no rows")
