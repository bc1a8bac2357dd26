"""A pool whose number of nodes may change between two bounds."""

from typing import NamedTuple

from apiserver.model.objects import Obj

GROUP = "schedlab/autoscale"  # on a Node: its group's bounds
PROVISION_SECONDS = 60.0


class NodeGroup(NamedTuple):
    """A pool that an autoscaler may resize, with a sample of its nodes."""

    name: str
    least: int
    most: int
    provision_time: float
    priority: int
    zones: list[str]
    sample: Obj
