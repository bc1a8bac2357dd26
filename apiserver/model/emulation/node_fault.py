"""What is wrong with a node, as an annotation on it says. Its kubelet acts the part."""

from typing import NamedTuple

from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.duration import parse_duration

FAULT = "schedlab/fault"

NODE_DOWN = "node-down"  # the machine is off
KUBELET_DOWN = "kubelet-down"  # the containers run on
PARTITIONED = "silent"  # the kubelet works on too, with no news in or out


class NodeFault(NamedTuple):
    outage: str = ""
    delay: float = 0.0  # of all news, each way


HEALTHY = NodeFault()


def fault_of(node: Obj) -> NodeFault:
    """Raises ValueError."""
    text = (node["metadata"].get("annotations") or EMPTY).get(FAULT)
    if not text:
        return HEALTHY
    if text in (NODE_DOWN, KUBELET_DOWN, PARTITIONED):
        return NodeFault(outage=text)
    if text.startswith("delay="):
        return NodeFault(delay=parse_duration(text.removeprefix("delay=")))
    raise ValueError(f"{text!r} is not one of {NODE_DOWN}, {KUBELET_DOWN}, {PARTITIONED} and delay=DURATION")
