"""A node's fault, as an annotation on the Node states it. The node's kubelet emulates the fault."""

from typing import NamedTuple

from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.duration import parse_duration

FAULT = "schedlab/fault"

NODE_DOWN = "node-down"  # the machine is off
KUBELET_DOWN = "kubelet-down"  # the containers keep running
PARTITIONED = "silent"  # the kubelet keeps working too, but is cut off from the API server


class NodeFault(NamedTuple):
    """A node's outage, or the delay between its kubelet and the API server."""

    outage: str = ""
    delay: float = 0.0  # in seconds, in each direction


HEALTHY = NodeFault()


def fault_of(node: Obj) -> NodeFault:
    """Parse the node's fault annotation. Raises ValueError."""
    text = (node["metadata"].get("annotations") or EMPTY).get(FAULT)
    if not text:
        return HEALTHY
    if text in (NODE_DOWN, KUBELET_DOWN, PARTITIONED):
        return NodeFault(outage=text)
    if text.startswith("delay="):
        return NodeFault(delay=parse_duration(text.removeprefix("delay=")))
    raise ValueError(f"{text!r} is not one of {NODE_DOWN}, {KUBELET_DOWN}, {PARTITIONED} and delay=DURATION")
