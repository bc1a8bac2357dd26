"""A scheduler's commit: placements in atomic groups, and how the API server is to check them."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

Check = Literal["none", "fine", "coarse"]


class Placement(Struct, array_like=True, gc=False):
    namespace: str
    name: str
    uid: str  # empty: whichever pod has the name
    node: str


class Transaction(Struct, gc=False, rename="camel"):
    replica: str
    groups: list[list[Placement]]  # each group lands whole or not at all
    check: Check = "none"
    view_version: int = 0  # the last pod change that the scheduler had seen
    view_time: float | None = None
    offer: str = ""  # the offer that this answers


class Verdict(StrEnum):
    BOUND = "Bound"
    NO_FIT = "NoFit"
    NODE_CHANGED = "NodeChanged"  # coarse: another scheduler placed a pod there since the view
    ALREADY_BOUND = "AlreadyBound"
    OFFER_EXPIRED = "OfferExpired"
    POD_GONE = "PodGone"
    VOIDED = "Voided"  # sound in itself, but its group failed
