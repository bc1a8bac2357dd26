"""Room that a scheduler keeps from its offers, for a gang that does not fit yet.

The room is stored as a kept offer: an Offer that is already granted. A kept offer never changes. It is replaced when
the scheduler's next commit keeps other room.
"""

from random import Random

from apiserver.model.apis.offer import reserved_pods
from apiserver.model.core.gpu_allocation import demand, holding
from apiserver.model.core.gpus.values import Shares
from apiserver.model.kinds import OFFERS
from apiserver.model.objects import Obj
from apiserver.model.transaction import Transaction
from apiserver.model.values.quantity import Resources, add_resources
from apiserver.model.values.randomness import new_uid
from apiserver.registry.state.head import Head


def kept_offers_beside(head: Head, offer: Obj) -> list[Obj]:
    """Return the kept offers of the replica that holds `offer`."""
    replica = offer["spec"]["replica"]
    return [each for each in head.tables[OFFERS].values() if reserved_pods(each) and each["spec"]["replica"] == replica]


def close_offer(head: Head, offer: Obj, answer: Transaction) -> None:
    """Remove an answered offer, and keep room for the pods that its answer reserves, and no others."""
    pods = head.usage.pods
    kept = {key: node for key, node in answer.reserved_pods.items() if key in pods and not pods[key].node}
    earlier = kept_offers_beside(head, offer)
    if kept and not any(reserved_pods(each) == kept for each in earlier):
        kept_offer = _kept_offer(head, offer, kept, answer.reserved_gpus)
        head.put(OFFERS, kept_offer["metadata"]["name"], kept_offer)
    outdated = [each for each in earlier if reserved_pods(each) != kept]
    for each in (*outdated, offer):
        head.remove(OFFERS, each["metadata"]["name"], {**each, "status": {"podsVersion": head.pods_version}})


def _kept_offer(head: Head, offer: Obj, kept: dict[str, str], gpus: dict[str, Shares]) -> Obj:
    by_node: dict[str, Resources] = {}
    for key, node in kept.items():
        add_resources(by_node.setdefault(node, {}), demand(holding(head.usage.pods[key], gpus.get(key, ()))))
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
