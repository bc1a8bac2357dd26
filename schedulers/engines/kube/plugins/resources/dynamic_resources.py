"""The plugin that finds devices for a pod's ResourceClaims."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from apiserver.model.core.pod import Pod
from apiserver.model.devices.objects import MAX_CONSUMERS, AllocationError, Claim, claim_uses, is_made_for, parse_claim
from apiserver.model.devices.pod_claims import allocation_of
from apiserver.model.input.fields import Field
from apiserver.model.kinds import DEVICE_CLASSES, RESOURCE_CLAIMS, RESOURCE_SLICES
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.transaction import ClaimWrite
from schedulers.engines.kube.api import (
    SKIP,
    AttemptError,
    Cycle,
    Diagnosis,
    Filter,
    Handle,
    Hints,
    NodeInfo,
    Nodes,
    Nomination,
    PostFilter,
    PreBind,
    PreEnqueue,
    Reserve,
    Shape,
    Status,
    events,
    unresolvable,
)
from schedulers.engines.kube.framework.plugin import Refusals
from schedulers.engines.kube.plugins import BUILT_IN
from schedulers.engines.kube.plugins.resources.claim_writes import bind_claim, deallocation, unreservation

if TYPE_CHECKING:
    from schedulers.engines.kube.state.devices import Devices

NO_DEVICES = unresolvable("cannot allocate all claims")
NOT_AVAILABLE = unresolvable("resourceclaim not available on the node")

_TIMED_OUT = unresolvable("timed out trying to allocate devices")
_NO_CLAIMS = Nomination(None, "no new claims to deallocate")


@dataclass
class PodClaims:
    """What one cycle knows of its pod's claims."""

    claims: dict[str, Claim]  # by key; one that is promised to another pod looks allocated
    to_allocate: list[Claim]
    demand: object
    unavailable: dict[str, Claim] = field(default_factory=dict)  # allocated where some node cannot reach them
    allocations: dict[str, Obj] = field(default_factory=dict)  # chosen at Reserve, and not yet written


class DynamicResources(PreEnqueue, Filter, PostFilter, Reserve, PreBind):
    """Keeps a pod on nodes where its claims can be allocated, and records the allocation before the pod is bound."""

    arguments = ("filterTimeout",)
    watches = (RESOURCE_CLAIMS, RESOURCE_SLICES, DEVICE_CLASSES)
    post_filters_every_pod = True

    def __init__(self, args: Field, handle: Handle) -> None:
        super().__init__(args, handle)
        if args["filterTimeout"].text("").startswith("-"):
            args["filterTimeout"].fail("must not be negative")
        self._waiting: dict[str, dict[str, Pod]] = {}  # the pods to try again when a claim changes, by its key

    @cached_property
    def devices(self) -> "Devices":
        from schedulers.engines.kube.state.devices import Devices  # it loads CEL, which few runs need

        devices = self.handle.cell.follower(Devices).follow(self.handle.catalog)
        if self.handle.activates_pods:
            self.handle.catalog.listeners[RESOURCE_CLAIMS].append(self._claim_changed)
        return devices

    def concerns(self, shape: Shape) -> bool:
        return "resourceClaims" in shape.spec

    def pre_enqueue(self, pod: Pod) -> Status | None:
        if "resourceClaims" in pod.shape.spec and isinstance(found := self._claims_of(pod), Status):
            return found
        return None

    def pre_filter(self, cycle: Cycle) -> Status | None:
        devices, pod = self.devices, cycle.pod
        devices.drop_stale_promises()
        if isinstance(claims := self._claims_of(pod), Status):
            return claims
        for key, claim in claims.items():
            if key in devices.promised and not self.handle.commits_claims:
                return unresolvable(f"resource claim {key} is in the process of being allocated")
            others = {*claim.reserved_for, *(devices.users.get(key, ()) if key in devices.promised else ())}
            if len(others - {pod.uid}) >= MAX_CONSUMERS:
                return unresolvable("resourceclaim in use")
            claim = claims[key] = devices.promised.get(key, claim)
            for option in (each for request in claim.requests for each in request) if claim.allocation is None else ():
                if option.device_class not in devices.classes:
                    return unresolvable(f"request {option.name}: device class {option.device_class} does not exist")
        if not claims:
            return SKIP
        to_allocate = [claim for claim in claims.values() if claim.allocation is None]
        cycle.state[self] = PodClaims(claims, to_allocate, devices.demand(to_allocate))
        return None

    def filter(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        state: PodClaims = cycle.state[self]
        assert node.node
        if state.to_allocate:
            try:
                fits = self.devices.fit(state.to_allocate, state.demand, node.node)
            except AllocationError as error:
                if self.handle.fails_attempts:
                    raise AttemptError(str(error)) from None
                return unresolvable(str(error))
            if not fits:
                return _TIMED_OUT if fits is None else NO_DEVICES
        unavailable = {key: claim for key, claim in state.claims.items() if not claim.available_on(node.node)}
        state.unavailable |= unavailable
        return NOT_AVAILABLE if unavailable else None

    def filter_nodes(self, cycle: Cycle, nodes: Nodes) -> Refusals:
        """Skip the nodes that lacked these devices before, as every freed device wakes all the pods that wait."""
        lacking = self.devices.known_to_lack(cycle.state[self].demand)
        refused = {NO_DEVICES: lacking[nodes.rows]}
        for index in (~refused[NO_DEVICES]).nonzero()[0].tolist():
            row = nodes.rows.item(index)
            if status := self.filter(cycle, cycle.cell.rows[row]):
                if status not in refused:
                    refused[status] = np.zeros(len(nodes), bool)
                refused[status][index], lacking[row] = True, status is NO_DEVICES
        return refused.items()

    async def post_filter(self, cycle: Cycle, diagnosis: Diagnosis) -> Nomination:
        if self not in cycle.state:
            first = diagnosis.refusals[0].plugin if diagnosis.at_pre_filter else self.name
            if first != self.name and first in BUILT_IN and not len(diagnosis.resolvable):
                # Upstream's PreFilter of this plugin has not run, so its PostFilter finds no state.
                return Nomination(None, "not found", final=True)
            return _NO_CLAIMS
        if (claim := self.claim_to_free(cycle)) is None:
            return Nomination(None, "still not schedulable")
        if self.handle.context and not (reply := await self.handle.context.client.send(deallocation(claim.raw))).ok:
            return Nomination(None, reply.body["message"], final=True)
        return Nomination(None, "deallocation of ResourceClaim completed")

    def claim_to_free(self, cycle: Cycle) -> Claim | None:
        """Return a claim whose allocation kept the pod from a node, and that no other pod uses."""
        for key, claim in cycle.state[self].unavailable.items() if self in cycle.state else ():
            if {*claim.reserved_for, *self.devices.users.get(key, ())} <= {cycle.pod.uid}:
                unused: Claim = claim
                return unused
        return None

    def allocations_on(self, cycle: Cycle, node: NodeInfo) -> dict[str, Obj]:
        """Return the allocation that each unallocated claim would get on a feasible node, by the claim's key."""
        assert node.node
        claims = cycle.state[self].to_allocate
        return dict(zip((claim.key for claim in claims), self.devices.allocate(claims, node.node) or (), strict=True))

    def reserve(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        if self not in cycle.state:
            return None
        devices, pod = self.devices, cycle.pod
        # The claims and devices may have changed while an extender was being asked.
        if status := (self.pre_filter(cycle) or self.filter(cycle, node)) if node.node else NO_DEVICES:
            return status
        state = cycle.state[self]
        state.allocations = self.allocations_on(cycle, node)
        state.allocations |= {key: each.allocation for key, each in state.claims.items() if key in devices.promised}
        devices.promise(pod, node.name, state.claims.values(), state.allocations)
        if self.handle.commits_claims:
            writes = (ClaimWrite(key, claim.uid, state.allocations.get(key)) for key, claim in state.claims.items())
            cycle.cell.claims_to_write[pod.uid] = tuple(writes)
        for key in state.claims:
            self._waiting.get(key, {}).pop(pod.uid, None)
        return None

    def unreserve(self, cycle: Cycle, node: NodeInfo) -> None:
        if self in cycle.state:
            self.devices.release(cycle.pod.uid)
            for claim in cycle.state[self].claims.values():
                if cycle.pod.uid in claim.reserved_for and self.handle.context:
                    self.handle.context.client.submit(unreservation(claim.raw, cycle.pod), lambda _: None)

    def needs_pre_bind(self, cycle: Cycle) -> bool:
        return self in cycle.state and not self.handle.commits_claims

    async def pre_bind(self, cycle: Cycle, node: NodeInfo) -> None:
        if (state := cycle.state.get(self)) is None:
            return
        assert self.handle.context
        cycle.cell.claims_to_write.pop(cycle.pod.uid, None)
        for key, claim in state.claims.items():
            if cycle.pod.uid not in claim.reserved_for:
                stored = self.devices.claims.get(key, claim) if claim.allocation else claim
                allocation = state.allocations.get(key) if stored.allocation is None else None
                written = await bind_claim(self.handle.context, stored.raw, allocation, cycle.pod)
                state.claims[key] = parse_claim(written)
                self.devices.set_claim(key, written)

    def hints(self) -> Hints:
        """A change to one of a pod's own claims needs no hint, as `_claim_changed` activates just that pod."""
        return {
            events.NODE_ADDED: events.always,
            events.NODE_CHANGED: events.relabelled,
            events.POD_DELETED: _gave_up_a_promise,
            RESOURCE_CLAIMS: _was_deallocated,
            RESOURCE_SLICES: _exists,
            DEVICE_CLASSES: _exists,
        }

    def _claims_of(self, pod: Pod) -> dict[str, Claim] | Status:
        """Return the pod's claims by key, or why they cannot be used yet."""
        known, claims = self.devices.claims, {}
        for _, key, from_template in claim_uses(pod):
            if not key:
                return unresolvable(f'pod "{pod.key}": ResourceClaim not created yet')
            if self.handle.activates_pods:
                self._waiting.setdefault(key, {})[pod.uid] = pod
            if (claim := known.get(key)) is None:
                return unresolvable(f'could not find ResourceClaim "{key}"')
            if claim.terminating:
                return unresolvable(f'resourceclaim "{key.partition("/")[2]}" is being deleted')
            if from_template and not is_made_for(claim.raw, pod):
                return unresolvable(f"ResourceClaim {key} was not created for pod {pod.key} (pod is not owner)")
            claims[key] = claim
        return claims

    def _claim_changed(self, key: str, new: Obj | None) -> None:
        old = self.handle.catalog.get(RESOURCE_CLAIMS, key)
        if old is None or new is None or old.get("status") != new.get("status"):
            for pod in self._waiting.pop(key, {}).values():
                self.handle.activate(pod)


def _exists(pod: Pod, old: Obj | None, new: Obj | None) -> bool:
    return new is not None


def _was_deallocated(pod: Pod, old: Obj | None, new: Obj | None) -> bool:
    return allocation_of(old or EMPTY) is not None and allocation_of(new or EMPTY) is None


def _gave_up_a_promise(pod: Pod, old: Pod, new: None) -> bool:
    """Return whether a pod with claims was assumed on a node, and has left it without ever being bound."""
    return "resourceClaims" in old.shape.spec and not old.raw["spec"].get("nodeName")
