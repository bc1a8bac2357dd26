"""ResourceClaims in a commit: they are allocated and reserved in the same step that binds their pods."""

from typing import NamedTuple

from apiserver.model.core.pod import Pod
from apiserver.model.devices.objects import (
    CLAIM_FINALIZER,
    MAX_CONSUMERS,
    Claim,
    DeviceId,
    claim_uses,
    consumer,
    parse_claim,
)
from apiserver.model.kinds import RESOURCE_CLAIMS
from apiserver.model.objects import EMPTY, Obj, with_metadata
from apiserver.model.transaction import ClaimWrite, Placement
from apiserver.registry.state.head import Head


class Refusal(NamedTuple):
    """Why a pod cannot have its claims."""

    device: str = ""  # the device that another claim holds, if that is the cause


class GroupClaims:
    """Collects the claims of one group of placements, and writes them only if the whole group lands.

    With `exclusive`, a placement is refused if another claim holds one of its devices.
    """

    def __init__(self, head: Head, exclusive: bool) -> None:
        self._head, self._exclusive = head, exclusive
        self._changed: dict[str, Claim] = {}
        self._holders: dict[DeviceId, str] = {}

    def add(self, pod: Pod, placement: Placement) -> Refusal | None:
        if not placement.claims:
            return self._check_stored(pod) if self._exclusive else None
        for write in placement.claims:
            claim = self._reserved(write, pod)
            node = self._head.usage.nodes.get(placement.node)
            if claim is None or (node and not claim.available_on(node)):
                return Refusal()
            if self._exclusive and (device := self._taken_device(claim)):
                return Refusal(device)
            self._changed[claim.key] = claim
            self._holders |= dict.fromkeys(claim.held, claim.key)
        return None

    def write(self) -> None:
        for key, claim in self._changed.items():
            if claim.raw is not self._head.tables[RESOURCE_CLAIMS][key]:
                self._head.put(RESOURCE_CLAIMS, key, claim.raw, is_small=True)

    def _reserved(self, write: ClaimWrite, pod: Pod) -> Claim | None:
        """Return the claim as it would be with the pod as a consumer, or None if it cannot be."""
        changed = self._changed.get(write.key)
        raw = changed.raw if changed else self._head.tables[RESOURCE_CLAIMS].get(write.key)
        if raw is None or raw["metadata"]["uid"] != write.uid or "deletionTimestamp" in raw["metadata"]:
            return None
        status = raw.get("status") or EMPTY
        consumers = status.get("reservedFor") or []
        if any(each["uid"] == pod.uid for each in consumers):
            return parse_claim(raw)
        if len(consumers) >= MAX_CONSUMERS:
            return None
        if (allocation := status.get("allocation")) is None:
            if (allocation := write.allocation) is None:
                return None
            raw = _protected(raw)
        return parse_claim(
            raw | {"status": {**status, "allocation": allocation, "reservedFor": [*consumers, consumer(pod)]}}
        )

    def _check_stored(self, pod: Pod) -> Refusal | None:
        """Check claims that the scheduler wrote beforehand. One that lost its device is freed, to be allocated anew."""
        for use in claim_uses(pod):
            raw = self._head.tables[RESOURCE_CLAIMS].get(use.key)
            if raw and (device := self._taken_device(claim := parse_claim(raw))):
                if {pod.uid}.issuperset(claim.reserved_for):
                    self._head.put(RESOURCE_CLAIMS, claim.key, raw | {"status": {}}, is_small=True)
                return Refusal(device)
        return None

    def _taken_device(self, claim: Claim) -> str:
        for device in claim.held:
            stored = self._head.devices.holders.get(device)
            if (stored[0] if stored else self._holders.get(device, claim.key)) != claim.key:
                return str(device)
        return ""


def _protected(claim: Obj) -> Obj:
    finalizers = claim["metadata"].get("finalizers") or []
    return claim if CLAIM_FINALIZER in finalizers else with_metadata(claim, finalizers=[*finalizers, CLAIM_FINALIZER])
