"""The cluster events for which a plugin can give queueing hints."""

from collections.abc import Callable, Mapping
from typing import Any

from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod

POD_ADDED = "pod added"  # the three pod events are only about pods that have a node
POD_CHANGED = "pod changed"
POD_DELETED = "pod deleted"
NODE_ADDED = "node added"
NODE_CHANGED = "node changed"
NODE_DELETED = "node deleted"
UNPLACED_POD_ADDED = "unplaced pod added"
OFFER_ANSWERED = "offer answered"
ANY_EVENT = "*"

Hint = Callable[[Pod, Any, Any], bool]  # takes the rejected pod, and the object before and after the change
Hints = Mapping[str, Hint]  # keyed by an event above, or by a watched resource


def always(pod: Pod, old: Any, new: Any) -> bool:
    return True


def relabelled(pod: Pod, old: Node, new: Node) -> bool:
    return old.labels != new.labels


def pod_event(old: Pod | None, new: Pod | None) -> str:
    return POD_ADDED if old is None else POD_DELETED if new is None else POD_CHANGED


def node_event(old: object, new: object) -> str:
    return NODE_ADDED if old is None else NODE_DELETED if new is None else NODE_CHANGED
