"""Decides whether a volume that a node can reach could be provisioned for a claim."""

from apiserver.model.core.node import Node
from apiserver.model.core.volumes import CSI_CAPACITIES, CSI_DRIVERS, STORAGE_CLASSES, Claim, provisions
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.quantity import parse_amount
from apiserver.model.values.selectors import label_selector, matches
from schedulers.engines.kube.state.catalog import Catalog

NO_VOLUME_TO_BIND = "node(s) didn't find available persistent volumes to bind"
NO_FREE_STORAGE = "node(s) did not have enough free storage"


def why_not_provisioned(claim: Claim, node: Node, catalog: Catalog) -> str:
    """Return why no volume can be provisioned for the claim on this node, or "" if one can."""
    storage_class = catalog.get(STORAGE_CLASSES, claim.storage_class)
    if not (storage_class and provisions(storage_class) and _allows(storage_class, node)):
        return NO_VOLUME_TO_BIND
    driver = catalog.get(CSI_DRIVERS, storage_class["provisioner"]) or EMPTY
    if not (driver.get("spec") or EMPTY).get("storageCapacity"):
        return ""
    return "" if any(_has_room(capacity, claim, node) for capacity in catalog.all(CSI_CAPACITIES)) else NO_FREE_STORAGE


def _allows(storage_class: Obj, node: Node) -> bool:
    terms = [term.get("matchLabelExpressions") for term in storage_class.get("allowedTopologies") or ()]
    return not terms or any(
        term and all(node.labels.get(each.get("key")) in (each.get("values") or ()) for each in term) for term in terms
    )


def _has_room(capacity: Obj, claim: Claim, node: Node) -> bool:
    largest = capacity.get("maximumVolumeSize", capacity.get("capacity"))
    return (
        capacity.get("storageClassName") == claim.storage_class
        and largest is not None
        and parse_amount("storage", largest) >= claim.size
        and matches(label_selector(capacity.get("nodeTopology")), node.labels)
    )
