"""Pools of nodes: the labels that name them, and the bounds between which an autoscaler may resize one."""

from typing import NamedTuple

from apiserver.model.core.node import POOL_LABEL, ZONE_LABEL
from apiserver.model.objects import Labels, Obj

GROUP = "schedlab/autoscale"  # on a Node: its group's bounds
REPLACES = "schedlab/replaces"  # on a Node that a `replace` step has added: the old node's name
PROVISION_SECONDS = 60.0

# The keys of the Cluster Autoscaler's taints: on a node that it is removing, and on one that it finds unneeded.
TO_BE_DELETED, DELETION_CANDIDATE = "ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler"

KARPENTER_LABELS = ("karpenter.sh/nodepool", "karpenter.sh/provisioner-name")
CLOUD_POOL_LABELS = (
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",  # AKS's older label
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
    "lke.linode.com/pool-id",
    "k8s.scaleway.com/pool-name",
    "vke.vultr.com/node-pool",
    "alibabacloud.com/nodepool-id",
    "ibm-cloud.kubernetes.io/worker-pool-name",
    "hypershift.openshift.io/nodePool",
    "worker.gardener.cloud/pool",
    "magnum.openstack.org/nodegroup",
)


class NodeGroup(NamedTuple):
    """A pool that an autoscaler may resize, with a sample of its nodes."""

    name: str
    least: int
    most: int
    provision_time: float
    priority: int
    zones: list[str]
    sample: Obj
    zone_labels: dict[str, Labels] = {}  # by zone: all the labels that name it, if there are several
    available: int | None = None  # the most machines that the cloud can give the group, if it may run out

    def labels_in(self, zone: str) -> Labels:
        """Return the labels that put a new node in the zone. Empty stands for the sample's own zone."""
        return self.zone_labels.get(zone) or ({ZONE_LABEL: zone} if zone else {})


def pool_of(labels: Labels) -> str:
    """Return the name of a node's pool, from the scenario or from its cloud. Karpenter's nodes are in none."""
    if pool := labels.get(POOL_LABEL):
        return pool
    if any(key in labels for key in KARPENTER_LABELS):
        return ""
    return next(filter(None, map(labels.get, CLOUD_POOL_LABELS)), "")
