"""How kubelets show that they live: one Lease for the whole fleet, and one for each node that is written rarely."""

from apiserver.model.objects import EMPTY, Obj

NODE_LEASE_NAMESPACE = "kube-node-lease"
FLEET_LEASE_NAMESPACE, FLEET_LEASE_NAME = "kube-system", "schedlab-kubelets"
SILENT = "schedlab/silent"  # on a node's Lease: the fleet's heartbeat does not speak for this node

LEASE_DURATION_SECONDS = 40
RENEW_SECONDS = 10.0


def is_silent(lease: Obj) -> bool:
    return SILENT in (lease["metadata"].get("annotations") or EMPTY)
