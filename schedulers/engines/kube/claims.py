"""The kube engine's plugins for volumes and devices, for engines that choose nodes in their own way."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from apiserver.model.core.pod import Pod
from apiserver.model.core.volumes import claims_of, parse_claim
from apiserver.model.input.fields import Field
from apiserver.model.kinds import VOLUME_CLAIMS
from apiserver.model.transaction import ClaimWrite
from schedulers.cell import Rows
from schedulers.engine import Host
from schedulers.engines.kube.api import SKIP, AttemptError
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.framework import Framework
from schedulers.engines.kube.framework.handle import Handle
from schedulers.engines.kube.framework.plugin import POINTS
from schedulers.engines.kube.framework.runtime.profile import ProfileSettings
from schedulers.engines.kube.plugins import BUILT_IN
from schedulers.engines.kube.plugins.resources.dynamic_resources import DynamicResources
from schedulers.engines.kube.plugins.volumes.storage import has_claims
from schedulers.engines.kube.plugins.volumes.volume_binding import VolumeBinding
from schedulers.engines.kube.state.catalog import Catalog
from schedulers.node_info import NodeInfo
from schedulers.proposal import Place, Proposal
from schedulers.view import View

_SORT, _BINDING, _DEVICES = "PrioritySort", "VolumeBinding", "DynamicResources"
_FILTERS = ["VolumeRestrictions", "NodeVolumeLimits", _BINDING, "VolumeZone", _DEVICES]
_RETRY_SECONDS = 1.0


class Claims:
    """Finds the nodes that can serve a pod's volumes and devices.

    The pod's commit allocates its ResourceClaims. Its waiting volume claims are bound after the commit succeeds.
    """

    def __init__(
        self, host: Host, on_change: Callable[[], None] = lambda: None, catalog: Catalog | None = None
    ) -> None:
        self._host, self.catalog, self._on_change = host, catalog or Catalog(), on_change
        # Keyed by the UID of each pod whose commit is not settled.
        self._reserved: dict[str, tuple[Cycle, NodeInfo]] = {}

    async def follow(self) -> None:
        """Start to watch the kinds that the filters read, unless the watches already run."""
        resources = (resource for plugin in self._framework.profile.filters for resource in plugin.watches)
        await self.catalog.follow(self._host.context, resources, lambda *_: self._on_change())

    def feasible(self, pod: Pod) -> Rows:
        """Return the rows of the nodes that pass the filters."""
        return self._framework.find(self._cycle(pod)).rows

    def constrain(self, pod: Pod) -> bool:
        """Return whether the pod's claims limit its placement. Bound volumes that every node reaches do not."""
        if "resourceClaims" in pod.shape.spec:
            return True
        claims = (self.catalog.parsed(VOLUME_CLAIMS, key, parse_claim) for key in claims_of(pod))
        if not all(claim and claim.bound for claim in claims):
            return True
        return len(self.feasible(pod)) < int(View(self._host.cell, 0.0).nodes().sum())

    def why_infeasible(self, pod: Pod) -> str | None:
        """Return why no node can serve the pod's claims, or None if some node can."""
        found = self._framework.find(self._cycle(pod))
        return found.diagnosis.message if found.diagnosis and not len(found.rows) else None

    def reserve(self, place: Place) -> None:
        """Keep other pods from the volumes and devices that this pod would get, while the cell holds its room."""
        if "resourceClaims" in place.pod.shape.spec:
            self._reserve_devices(place)
        if has_claims(place.pod.shape) and (reservation := self._reservation(place)):
            self._reserved[place.pod.uid] = reservation

    def release_stale(self, pod: Pod) -> None:
        """End the pod's own reservation, and those of pods that the cell no longer holds. Call it before a search."""
        for uid in [uid for uid in self._reserved if uid == pod.uid or uid not in self._host.cell.pods]:
            self._release(uid)

    def settle(self, proposal: Proposal, lost: list[Place]) -> None:
        """End the proposal's reservations, and start to bind the claims of the pods that were bound."""
        for place in lost:
            self._host.cell.claims_to_write.pop(place.pod.uid, None)
        for place in (
            each for each in proposal.placements() if each.pod.shape.may_have_claims and has_claims(each.pod.shape)
        ):
            self._release(place.pod.uid)  # the pod may have been bound to a fallback node
            if place not in lost:
                self._host.context.clock.spawn(self._bind(place, self._reservation(place)))

    @cached_property
    def _framework(self) -> Framework:
        enabled = {point: list[str]() for point in POINTS} | {"queueSort": [_SORT], "filter": _FILTERS}
        plugins = {name: (BUILT_IN[name], Field(None, "")) for name in (_SORT, *_FILTERS)}
        handle = Handle(self._host.cell, self._host.random, self.catalog, self._host.context)
        return Framework(ProfileSettings("", 100, plugins, enabled, {}), handle)

    @property
    def _binding(self) -> VolumeBinding:
        plugin = self._framework.profile.plugins[_BINDING]
        assert isinstance(plugin, VolumeBinding)
        return plugin

    def _reserve_devices(self, place: Place) -> None:
        """Choose the pod's devices. If its node has none, make sure that the commit fails."""
        plugin, cell, pod = self._framework.profile.plugins[_DEVICES], self._host.cell, place.pod
        assert isinstance(plugin, DynamicResources)
        cycle = Cycle(pod, View(cell, 0.0))
        cell.claims_to_write.pop(pod.uid, None)
        if (status := plugin.pre_filter(cycle) or plugin.reserve(cycle, cell.by_name[place.node])) and status != SKIP:
            cell.claims_to_write[pod.uid] = (ClaimWrite("", "", None),)

    def _cycle(self, pod: Pod) -> Cycle:
        self.release_stale(pod)
        return Cycle(pod, View(self._host.cell, 0.0))

    def _release(self, uid: str) -> None:
        if reservation := self._reserved.pop(uid, None):
            self._binding.unreserve(*reservation)

    def _reservation(self, place: Place) -> tuple[Cycle, NodeInfo] | None:
        cycle, node = self._cycle(place.pod), self._host.cell.by_name.get(place.node)
        if not (node and node.node) or self._binding.pre_filter(cycle) or self._binding.reserve(cycle, node):
            return None
        return cycle, node

    async def _bind(self, place: Place, reservation: tuple[Cycle, NodeInfo] | None) -> None:
        """Bind the pod's claims. If a write loses to another scheduler's, choose again among the reachable volumes."""
        while reservation:
            with suppress(AttemptError):
                return await self._binding.pre_bind(*reservation)
            self._binding.unreserve(*reservation)
            await self._host.context.clock.sleep(_RETRY_SECONDS, background=True)
            reservation = self._reservation(place) if place.pod.uid in self._host.cell.pods else None
