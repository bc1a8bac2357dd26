"""A scheduler's commit: placements in atomic groups, and how the API server is to check them."""

from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct, field

from apiserver.model.core.gpus.values import Shares

Check = Literal["none", "fine", "coarse"]


class Fallback(Struct, array_like=True, gc=False):
    """Another node for a pod, with how far the engine scored it below the best node."""

    node: str
    score_loss: float


class ClaimWrite(Struct, array_like=True, gc=False):
    """A ResourceClaim that the commit reserves for a pod."""

    key: str
    uid: str
    allocation: dict[str, Any] | None  # written unless the claim is allocated already


class Placement(Struct, array_like=True, gc=False, omit_defaults=True):
    """One pod and the node that a scheduler proposes for it."""

    namespace: str
    name: str
    uid: str  # if empty, the placement applies to whichever pod has the name
    node: str
    score_loss: float = 0.0  # how far the engine scored the node below the best in its view
    fallbacks: tuple[Fallback, ...] = ()  # tried in turn if the node has been taken
    victims: tuple[tuple[str, str], ...] = ()  # the key and UID of each pod to preempt
    gpus: tuple[int, ...] = ()  # the devices on `node`; without them the API server chooses
    claims: tuple[ClaimWrite, ...] = ()  # their devices are on `node`, so no fallback is tried

    def nodes(self) -> list[str]:
        return [self.node, *(fallback.node for fallback in self.fallbacks)]


class Transaction(Struct, gc=False, rename="camel"):
    """The placements that one scheduler replica commits together, and how fresh its view was."""

    replica: str
    groups: list[list[Placement]]  # each group lands whole or not at all
    check: Check = "none"
    view_version: int = 0  # the last pod change that the scheduler had seen
    view_time: float | None = None
    offer: str = ""  # the offer that the transaction answers
    # The room to withhold from other offers: the node for each waiting pod's key.
    reserved_pods: dict[str, str] = field(default_factory=dict, name="hoard")
    reserved_gpus: dict[str, Shares] = {}  # the devices of those pods, by the same keys
    stale: dict[str, int] = {}  # the nodes whose view was older than `view_version`, each with its version

    def seen(self, node: str) -> int:
        """Return the last pod change on the node that the scheduler had seen."""
        return self.stale.get(node, self.view_version)


class Verdict(StrEnum):
    """What became of one placement in a commit."""

    BOUND = "Bound"
    NO_FIT = "NoFit"
    NODE_CHANGED = "NodeChanged"  # under the coarse check: another scheduler placed a pod there since the view
    ALREADY_BOUND = "AlreadyBound"
    OFFER_EXPIRED = "OfferExpired"
    POD_GONE = "PodGone"
    REFUSED = "Refused"  # by a webhook on `pods/binding`
    VOIDED = "Voided"  # the placement was valid, but another in its group failed


_FELL_BACK = f"{Verdict.BOUND}:"


def fell_back_to(node: str) -> str:
    """Return the entry that a reply has in place of `Bound` when the pod was bound to a fallback node."""
    return _FELL_BACK + node


def bound_node(answer: str, proposed: str) -> str | None:
    """Return the node where a placement landed, given its entry in the commit's reply, or None if it failed."""
    if answer == Verdict.BOUND:
        return proposed
    return answer.removeprefix(_FELL_BACK) if answer.startswith(_FELL_BACK) else None
