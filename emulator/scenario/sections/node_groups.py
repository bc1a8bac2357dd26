"""Reads a pool's size and price, and the bounds in its `autoscale:`."""

import json

from apiserver.model.core.node import ZONE_LABEL
from apiserver.model.emulation.named_metrics import PRICE
from apiserver.model.input.fields import Field
from apiserver.model.objects import Labels, Obj
from emulator.scenario.names import read_name
from emulator.spec.node_group import GROUP, PROVISION_SECONDS, NodeGroup

MAX_GROUP_SIZE = 200_000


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
        found[GROUP] = json.dumps(dict(zip(("min", "max"), _bounds(pool), strict=True)))
    return found


def read_group(pool: Field, sample: Obj) -> NodeGroup:
    """Read a pool as a node group. `sample` is one of the pool's nodes."""
    scaling, zones = pool["autoscale"], [zone.text() for zone in pool["zones"].entries()]
    if pool["trace"].given or pool["config"].given:
        scaling.fail("needs a pool of identical nodes, and not a trace or a slurm.conf")
    zones = [] if pool["labels"][ZONE_LABEL].given else zones
    seconds = scaling["provisionTime"].duration(PROVISION_SECONDS)
    group = NodeGroup(read_name(pool["name"]), *_bounds(pool), seconds, scaling["priority"].integer(0), zones, sample)
    stock = scaling["available"]
    return group._replace(available=stock.integer(least=pool_size(pool, group.most))) if stock.given else group


def _bounds(pool: Field) -> tuple[int, int]:
    scaling = pool["autoscale"].only("min", "max", "provisionTime", "price", "priority", "available")
    least = scaling["min"].integer(0, most=MAX_GROUP_SIZE)
    return least, scaling["max"].integer(least=least, most=MAX_GROUP_SIZE)
