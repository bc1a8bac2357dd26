"""A scheduler's commit: placements in atomic groups, and how the API server is to check them."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

Check = Literal["none", "fine", "coarse"]


class Fallback(Struct, array_like=True, gc=False):
    node: str
    score_loss: float


class Placement(Struct, array_like=True, gc=False, omit_defaults=True):
    namespace: str
    name: str
    uid: str  # empty: whichever pod has the name
    node: str
    score_loss: float = 0.0  # how far the engine scored the node below the best in its view
    fallbacks: tuple[Fallback, ...] = ()  # tried in turn if the node has been taken
    victims: tuple[tuple[str, str], ...] = ()  # the key and UID of each pod that is to make way

    def nodes(self) -> list[str]:
        return [self.node, *(fallback.node for fallback in self.fallbacks)]


class Transaction(Struct, gc=False, rename="camel"):
    replica: str
    groups: list[list[Placement]]  # each group lands whole or not at all
    check: Check = "none"
    view_version: int = 0  # the last pod change that the scheduler had seen
    view_time: float | None = None
    offer: str = ""  # the offer that this answers
    hoard: dict[str, str] = {}  # the room to keep from offers: by a waiting pod's key, its node
    stale: dict[str, int] = {}  # the nodes whose view was older than `view_version`, with their own

    def seen(self, node: str) -> int:
        return self.stale.get(node, self.view_version)


class Verdict(StrEnum):
    BOUND = "Bound"
    NO_FIT = "NoFit"
    NODE_CHANGED = "NodeChanged"  # coarse: another scheduler placed a pod there since the view
    ALREADY_BOUND = "AlreadyBound"
    OFFER_EXPIRED = "OfferExpired"
    POD_GONE = "PodGone"
    REFUSED = "Refused"  # by a webhook on `pods/binding`
    VOIDED = "Voided"  # sound in itself, but its group failed


_FELL_BACK = f"{Verdict.BOUND}:"


def fell_back_to(node: str) -> str:
    """In a reply, in place of `Bound`."""
    return _FELL_BACK + node


def bound_node(answer: str, proposed: str) -> str | None:
    """Where a placement landed, by its entry in the commit's reply. None if it was lost."""
    if answer == Verdict.BOUND:
        return proposed
    return answer.removeprefix(_FELL_BACK) if answer.startswith(_FELL_BACK) else None
