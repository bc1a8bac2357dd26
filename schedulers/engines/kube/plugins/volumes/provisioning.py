"""Decides whether a volume that a node can reach could be provisioned for a claim."""

from apiserver.model.core.node import Node
from apiserver.model.core.volumes import CSI_CAPACITIES, CSI_DRIVERS, Claim
from apiserver.model.values.selectors import matches
from schedulers.engines.kube.plugins.volumes.parsed import StorageCapacity, parse_storage_capacity, reports_capacity
from schedulers.engines.kube.plugins.volumes.storage import class_of
from schedulers.engines.kube.state.catalog import Catalog

NO_VOLUME_TO_BIND = "node(s) didn't find available persistent volumes to bind"
NO_FREE_STORAGE = "node(s) did not have enough free storage"


def why_not_provisioned(claim: Claim, node: Node, catalog: Catalog) -> str:
    """Return why no volume can be provisioned for the claim on this node, or "" if one can."""
    storage_class = class_of(claim, catalog)
    if not (storage_class and storage_class.provisions and storage_class.allows(node)):
        return NO_VOLUME_TO_BIND
    if not catalog.parsed(CSI_DRIVERS, storage_class.provisioner, reports_capacity):
        return ""
    capacities = catalog.all_parsed(CSI_CAPACITIES, parse_storage_capacity)
    return "" if any(_has_room(capacity, claim, node) for capacity in capacities) else NO_FREE_STORAGE


def _has_room(capacity: StorageCapacity, claim: Claim, node: Node) -> bool:
    return (
        capacity.storage_class == claim.storage_class
        and capacity.largest >= claim.size
        and matches(capacity.nodes, node.labels)
    )
