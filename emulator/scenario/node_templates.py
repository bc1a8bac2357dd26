"""Makes new nodes in the image of existing ones, as a cloud makes them from their pool's template."""

import json
import re

from apiserver.model.core.gpus.inventory import HAMI_REGISTER, VOLCANO_REGISTER
from apiserver.model.core.node import HOSTNAME_LABEL
from apiserver.model.emulation.named_metrics import PRICE
from apiserver.model.emulation.node_devices import DEVICES
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.quantity import format_amount, parse_resources
from emulator.chaos.nodes import STRUCK
from emulator.scenario.node_status import NODE_STATUS
from emulator.spec.node_group import DELETION_CANDIDATE, GROUP, REPLACES, TO_BE_DELETED
from emulator.spec.timeline import Replacement
from kubelet.config import CONFIG_ANNOTATION

_POOL_ANNOTATIONS = (CONFIG_ANNOTATION, PRICE, GROUP, HAMI_REGISTER, VOLCANO_REGISTER, DEVICES)
_LABELS_OF_ONE_NODE = (HOSTNAME_LABEL, "alpha.eksctl.io/instance-id")
# These taints tell of one node's state, and are not part of its pool's template.
_PASSING_TAINTS = (
    *("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/"),
    *(TO_BE_DELETED, DELETION_CANDIDATE),
    *(f"{kind}-taint.cluster-autoscaler.kubernetes.io/" for kind in ("ignore", "startup", "status")),
    *("node.cilium.io/agent-not-ready", "ebs.csi.aws.com/agent-not-ready", "efs.csi.aws.com/agent-not-ready"),
)
_LONGEST_PREFIX = 52  # a node's name is also a label's value, of at most 63 characters


def name_prefix(pool: str) -> str:
    """Return the pool's name in a form that can begin a node's name. A cloud's names may have capitals and `_`."""
    return re.sub(r"[^-a-z0-9.]+", "-", pool.lower())[:_LONGEST_PREFIX].strip("-.") or "node"


def fresh_copy(node: Obj, name: str) -> Obj:
    """Return a healthy, empty node of the same pool, zone and size."""
    metadata, status = node["metadata"], node.get("status") or EMPTY
    annotations = metadata.get("annotations") or EMPTY
    labels = {key: value for key, value in (metadata.get("labels") or EMPTY).items() if key not in _LABELS_OF_ONE_NODE}
    taints = [t for t in (node.get("spec") or EMPTY).get("taints") or () if not t["key"].startswith(_PASSING_TAINTS)]
    sizes = json.loads(annotations.get(STRUCK, "{}")) or status  # a fault may have shrunk the node
    capacity, allocatable = sizes.get("capacity") or {}, sizes.get("allocatable") or {}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {HOSTNAME_LABEL: name, **labels},
            "annotations": {key: annotations[key] for key in _POOL_ANNOTATIONS if key in annotations},
        },
        "spec": {"taints": taints} if taints else {},
        "status": {
            "capacity": capacity or allocatable,
            "allocatable": allocatable or capacity,
            "conditions": NODE_STATUS["conditions"],
            "nodeInfo": status.get("nodeInfo") or NODE_STATUS["nodeInfo"],
        },
    }


def replacement_for(old: Obj, name: str, plan: Replacement) -> Obj:
    """Return the node that takes the place of `old`. Its kubelet reserves as much as the old one's did."""
    node = fresh_copy(old, name)
    metadata, status = node["metadata"], node["status"]
    metadata["labels"] |= plan.labels
    metadata["annotations"][REPLACES] = old["metadata"]["name"]
    capacity, allocatable = parse_resources(status["capacity"]), parse_resources(status["allocatable"])
    left = {key: max(0, n - capacity.get(key, 0) + allocatable.get(key, 0)) for key, n in plan.capacity.items()}
    for size, amounts in (("capacity", plan.capacity), ("allocatable", left)):
        status[size] = status[size] | {key: format_amount(key, amount) for key, amount in amounts.items()}
    return node
