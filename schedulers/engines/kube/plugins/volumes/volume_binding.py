"""The plugin that matches a pod's PersistentVolumeClaims with volumes."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from apiserver.client.clocks.clock import resolve
from apiserver.model import requests
from apiserver.model.core.pod import Pod
from apiserver.model.core.volumes import (
    BOUND_BY_CONTROLLER,
    CSI_CAPACITIES,
    CSI_DRIVERS,
    SELECTED_NODE,
    STORAGE_CLASSES,
    VOLUMES,
    Claim,
    Volume,
    parse_claim,
    parse_volume,
    reference_to,
    volumes_for,
)
from apiserver.model.input.fields import Field
from apiserver.model.kinds import VOLUME_CLAIMS
from apiserver.model.objects import Obj, key_of, merge_patch
from schedulers.engines.kube.api import (
    SKIP,
    AttemptError,
    Cycle,
    Filter,
    Handle,
    Hints,
    NodeInfo,
    PreBind,
    Reserve,
    Shape,
    Status,
    events,
    unresolvable,
)
from schedulers.engines.kube.plugins.volumes.parsed import pod_volumes
from schedulers.engines.kube.plugins.volumes.provisioning import NO_VOLUME_TO_BIND, why_not_provisioned
from schedulers.engines.kube.plugins.volumes.storage import has_claims, is_its_claim, not_found, waits_for_its_pod

UNREACHABLE = "node(s) didn't match PersistentVolume's node affinity"

_T = TypeVar("_T")
_VOLUME_GONE = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"


class _State(NamedTuple):
    bound: list[Volume | None]
    waiting: list[tuple[Claim, list[Volume]]]  # the smallest claim first, each with the volumes that could serve it


class _Choice(NamedTuple):
    claim: Claim
    volume: Volume | None  # None if a volume is to be provisioned


class _Change(NamedTuple):
    resource: str
    before: Obj
    patch: Obj


class VolumeBinding(Filter, Reserve, PreBind):
    """Keeps a pod on nodes that can reach its volumes, and binds its WaitForFirstConsumer claims."""

    arguments = ("bindTimeoutSeconds",)
    watches = (VOLUME_CLAIMS, VOLUMES, STORAGE_CLASSES, CSI_DRIVERS, CSI_CAPACITIES)

    def __init__(self, args: Field, handle: Handle) -> None:
        super().__init__(args, handle)
        self._timeout = args["bindTimeoutSeconds"].integer(600)
        # Each change is kept until the watch shows a newer version.
        self._assumed: dict[tuple[str, str], _Change] = handle.catalog.assumed

    def concerns(self, shape: Shape) -> bool:
        return has_claims(shape)

    def pre_filter(self, cycle: Cycle) -> Status | None:
        claims: list[Claim] = []  # as upstream, a claim that is listed twice needs two volumes
        for source in pod_volumes(cycle.shape).claims:
            if name := source.claim_name(cycle.pod):
                if isinstance(found := self._claim_of(cycle.pod, name, source.ephemeral), Status):
                    return found
                claims.append(found)
        unbound = sorted((claim for claim in claims if not claim.bound), key=lambda claim: claim.size)
        if any(claim.volume or not waits_for_its_pod(claim, self.handle.catalog) for claim in unbound):
            return unresolvable("pod has unbound immediate PersistentVolumeClaims")
        volumes = list(filter(None, map(self._volume, self.handle.catalog.objects[VOLUMES]))) if unbound else []
        waiting = [
            (claim, volumes_for(claim, (volume for volume in volumes if volume.storage_class == claim.storage_class)))
            for claim in unbound
        ]
        cycle.state[self] = _State([self._volume(claim.volume) for claim in claims if claim.bound], waiting)
        return None if claims else SKIP

    def filter(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        assert node.node
        reasons = []
        for volume in cycle.state[self].bound:
            if volume is None or not volume.is_reachable_from(node.node):
                reasons.append(UNREACHABLE if volume else _VOLUME_GONE)
                break
        if isinstance(choices := self._choose(cycle, node), str):
            reasons.append(choices)
        return unresolvable(*reasons) if reasons else None

    def reserve(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        if isinstance(choices := self._choose(cycle, node), str):
            return unresolvable(choices)
        needed = filter(None, (_change_for(choice, node.name) for choice in choices))
        changes = {(change.resource, key_of(change.before)): change for change in needed}
        self._assumed.update(changes)
        cycle.state[self, "reserved"] = choices, list(changes.values())
        return None

    def unreserve(self, cycle: Cycle, node: NodeInfo) -> None:
        for change in cycle.state.get((self, "reserved"), ((), ()))[1]:
            self._assumed.pop((change.resource, key_of(change.before)), None)

    async def pre_bind(self, cycle: Cycle, node: NodeInfo) -> None:
        choices, changes = cycle.state.get((self, "reserved"), ((), ()))
        assert self.handle.context
        client, clock = self.handle.context.client, self.handle.context.clock
        for resource, before, patch in changes:
            unchanged = {"metadata": {"resourceVersion": before["metadata"]["resourceVersion"]}}
            reply = await client.send(requests.patch(resource, before, merge_patch(patch, unchanged)))
            if not reply.ok:
                raise AttemptError(f"binding volumes: {reply.body['message']}")
        deadline = clock.now() + self._timeout
        while not all(self._is_bound(choice, node) for choice in choices):
            if clock.now() >= deadline:
                raise AttemptError("binding volumes: context deadline exceeded")
            changed = self.handle.catalog.next_change()
            timer = clock.call_at(deadline + 0.001, resolve, changed, None, background=True)
            await changed
            timer.cancel()

    def hints(self) -> Hints:
        anything = (events.NODE_ADDED, VOLUMES, STORAGE_CLASSES, CSI_DRIVERS, CSI_CAPACITIES)
        exact: Hints = {events.NODE_CHANGED: events.relabelled, VOLUME_CLAIMS: is_its_claim}
        return {**dict.fromkeys(anything, events.always), **exact}

    def _choose(self, cycle: Cycle, node: NodeInfo) -> list[_Choice] | str:
        """Return how each waiting claim would be served on this node, or why a claim cannot be."""
        assert node.node
        waiting = cycle.state[self].waiting if self in cycle.state else []
        if any(claim.selected_node not in ("", node.name) for claim, _ in waiting):
            return NO_VOLUME_TO_BIND
        choices: list[_Choice] = []
        for claim, volumes in waiting:
            taken = [choice.volume for choice in choices]
            free = (each for each in volumes if each.is_reachable_from(node.node) and each not in taken)
            volume = None if claim.selected_node else next(free, None)
            if volume is None and (reason := why_not_provisioned(claim, node.node, self.handle.catalog)):
                return reason
            choices.append(_Choice(claim, volume))
        return choices

    def _claim_of(self, pod: Pod, name: str, ephemeral: bool) -> Claim | Status:
        claim = self._current(VOLUME_CLAIMS, f"{pod.namespace}/{name}", parse_claim)
        if claim is None and ephemeral:
            return unresolvable(f'waiting for ephemeral volume controller to create the persistentvolumeclaim "{name}"')
        if claim is None:
            return not_found("persistentvolumeclaim", name)
        if claim.lost:
            return unresolvable(
                f'persistentvolumeclaim "{name}" bound to non-existent persistentvolume "{claim.volume}"'
            )
        if claim.terminating:
            return unresolvable(f'persistentvolumeclaim "{name}" is being deleted')
        return claim

    def _volume(self, name: str) -> Volume | None:
        return self._current(VOLUMES, name, parse_volume)

    def _current(self, resource: str, key: str, parse: Callable[[Obj], _T]) -> _T | None:
        """Return the object from the catalog, with any assumed change applied."""
        if change := self._assumed.get((resource, key)):
            if change.before is self.handle.catalog.get(resource, key):
                return parse(merge_patch(change.before, change.patch))
            del self._assumed[resource, key]
        return self.handle.catalog.parsed(resource, key, parse)

    def _is_bound(self, choice: _Choice, node: NodeInfo) -> bool:
        if (claim := self._current(VOLUME_CLAIMS, choice.claim.key, parse_claim)) is None:
            raise AttemptError(f'binding volumes: persistentvolumeclaim "{choice.claim.name}" not found')
        if choice.volume is None and claim.selected_node != node.name:
            raise AttemptError(f'binding volumes: provisioning failed for PVC "{claim.name}"')
        volume = self._volume(claim.volume) if claim.bound else None
        if volume and not (node.node and volume.is_reachable_from(node.node)):
            raise AttemptError(f'binding volumes: pv "{volume.name}" node affinity doesn\'t match node "{node.name}"')
        return volume is not None


def _change_for(choice: _Choice, node: str) -> _Change | None:
    """Return the patch that tells the volume controller of the choice, or None if the object already shows it."""
    claim, volume = choice
    if volume is None:
        selection = {"metadata": {"annotations": {SELECTED_NODE: node}}}
        return None if claim.selected_node else _Change(VOLUME_CLAIMS, claim.raw, selection)
    reservation = {"metadata": {"annotations": {BOUND_BY_CONTROLLER: "yes"}}, "spec": {"claimRef": reference_to(claim)}}
    return None if volume.claim_ref else _Change(VOLUMES, volume.raw, reservation)
