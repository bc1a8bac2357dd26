"""Room that a scheduler keeps from its offers, for a gang that does not fit yet.

A hoard is an Offer that is granted already. It never changes: each answer that keeps other room replaces it.
"""

from random import Random

from apiserver.model.apis.offer import hoarded_pods
from apiserver.model.kinds import OFFERS
from apiserver.model.objects import Obj
from apiserver.model.values.quantity import Resources, add_resources
from apiserver.model.values.randomness import new_uid
from apiserver.registry.state.head import Head


def hoards_beside(head: Head, offer: Obj) -> list[Obj]:
    """Those of the offer's holder."""
    replica = offer["spec"]["replica"]
    return [each for each in head.tables[OFFERS].values() if hoarded_pods(each) and each["spec"]["replica"] == replica]


def close_offer(head: Head, offer: Obj, wanted: dict[str, str]) -> None:
    """The offer is answered, and its holder keeps room for the `wanted` pods and for no others."""
    pods = head.ledger.pods
    kept = {key: node for key, node in wanted.items() if key in pods and not pods[key].node}
    hoards = hoards_beside(head, offer)
    if kept and not any(hoarded_pods(hoard) == kept for hoard in hoards):
        hoard = _hoard(head, offer, kept)
        head.put(OFFERS, hoard["metadata"]["name"], hoard)
    for each in (*(hoard for hoard in hoards if hoarded_pods(hoard) != kept), offer):
        head.remove(OFFERS, each["metadata"]["name"], {**each, "status": {"podsVersion": head.pods_version}})


def _hoard(head: Head, offer: Obj, kept: dict[str, str]) -> Obj:
    by_node: dict[str, Resources] = {}
    for key, node in kept.items():
        add_resources(by_node.setdefault(node, {}), head.ledger.pods[key].shape.requests)
    resources = dict.fromkeys(name for amounts in by_node.values() for name in amounts)
    metadata = offer["metadata"]
    return {
        **offer,
        "metadata": {**metadata, "name": f"{metadata['name']}-kept", "uid": new_uid(Random(metadata["uid"]))},
        "spec": {**offer["spec"], "renewals": 0, "hoard": kept},
        "status": {
            "nodes": list(by_node),
            "room": {name: [amounts.get(name, 0) for amounts in by_node.values()] for name in resources},
        },
    }
