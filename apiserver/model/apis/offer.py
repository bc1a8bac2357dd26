"""The Offer of two-level scheduling. A replica creates an empty Offer (an ask), and the allocator fills it."""

from functools import cached_property
from typing import NamedTuple

from apiserver.model.objects import EMPTY, Obj

HOLDER_LABEL = "schedlab/holder"


class Terms(NamedTuple):
    """What an ask tells Mesos' allocator."""

    declined: str = ""  # the name of the replica's last offer
    refuse_seconds: float = 0.0  # how long the allocator filters out the unused rest of that offer
    revive: bool = False  # whether to clear the replica's filters
    whole: bool = False  # whether the replica accepts only all the free room at once

    def as_spec(self) -> Obj:
        return {key: value for key, value in zip(_TERMS, self, strict=True) if value}


_TERMS = ("declined", "refuseSeconds", "revive", "whole")


def terms_of(ask: Obj) -> Terms:
    return Terms(*(ask["spec"].get(key, default) for key, default in zip(_TERMS, Terms(), strict=True)))


def new_ask(scheduler: str, replica: str, holder: str, name: str, terms: Terms) -> Obj:
    return {
        "metadata": {"name": name, "labels": {HOLDER_LABEL: holder}},
        "spec": {"scheduler": scheduler, "replica": replica, "renewals": 0, **terms.as_spec()},
    }


def is_granted(offer: Obj) -> bool:
    return "room" in (offer.get("status") or EMPTY)


def reserved_pods(offer: Obj) -> dict[str, str]:
    """Return the node of each pod that the Offer keeps room for, by pod key. Only a hoarding Offer has any."""
    kept: dict[str, str] = (offer.get("spec") or EMPTY).get("hoard") or EMPTY
    return kept


class Room:
    """What is offered, in columns: `amounts[resource][i]` is free on `nodes[i]`."""

    def __init__(self, offer: Obj) -> None:
        self.nodes: list[str] = offer["status"]["nodes"]
        self.amounts: dict[str, list[int]] = offer["status"]["room"]

    @cached_property
    def _index(self) -> dict[str, int]:
        return dict(zip(self.nodes, range(len(self.nodes)), strict=True))

    def amount(self, node: str, resource: str) -> int:
        if node not in self._index or resource not in self.amounts:
            return 0
        return self.amounts[resource][self._index[node]]


def pods_version(offer: Obj) -> int:
    """Return the pod version that a view must have reached: that of the grant, and later that of the answer."""
    return int((offer.get("status") or EMPTY).get("podsVersion", 0))
