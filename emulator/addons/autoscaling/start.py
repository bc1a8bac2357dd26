"""Starts each autoscaler when the first object of its kind appears."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

from apiserver.model.kinds import HPAS
from apiserver.model.objects import Obj
from emulator.addons.autoscaling.api.kinds import VPAS
from emulator.addons.autoscaling.api.provisioning_requests import PROVISIONING_REQUESTS
from emulator.addons.autoscaling.karpenter.api.kinds import NODE_CLAIMS, NODE_POOLS
from emulator.addons.autoscaling.keda.kinds import SCALED_JOBS, SCALED_OBJECTS
from emulator.addons.autoscaling.supply import Supply
from emulator.controllers.base.controller_context import ControllerContext

if TYPE_CHECKING:
    from emulator.addons.autoscaling.karpenter.controller import Karpenter
    from emulator.addons.autoscaling.keda.scaled_jobs import ScaledJobs
    from emulator.addons.autoscaling.keda.scaled_objects import ScaledObjects
    from emulator.addons.autoscaling.nodes.cloud import Cloud
    from emulator.addons.autoscaling.nodes.provisioning import Provisioning
    from emulator.addons.autoscaling.pods.hpa import HpaController
    from emulator.addons.autoscaling.pods.vpa import VpaController
    from emulator.addons.autoscaling.pods.workloads import Workloads

_IN_CHARGE = {
    PROVISIONING_REQUESTS: "provisioning",
    HPAS: "hpa",
    VPAS: "vpa",
    SCALED_OBJECTS: "scaled_objects",
    SCALED_JOBS: "scaled_jobs",
    NODE_POOLS: "karpenter",
    NODE_CLAIMS: "karpenter",
}


class Autoscalers:
    """Builds each autoscaler on first use."""

    def __init__(self, shared: ControllerContext) -> None:
        self._context, self._caches, self._catalog = shared.context, shared.caches, shared.catalog
        self._supply: Supply = shared.settings
        self._hpa_limit = shared.limits.control_plane.controller_manager  # upstream's HPA runs in that process
        for resource, name in _IN_CHARGE.items():
            self._caches.watch(resource, partial(self._changed, name))
        if self._supply.groups:
            _ = self.provisioning

    def _changed(self, name: str, old: Obj | None, new: Obj | None) -> None:
        getattr(self, name).changed(old, new)

    @cached_property
    def workloads(self) -> "Workloads":
        from emulator.addons.autoscaling.pods.workloads import Workloads

        return Workloads(self._context, self._caches, self._catalog)

    @cached_property
    def cloud(self) -> "Cloud":
        from emulator.addons.autoscaling.nodes.cloud import Cloud

        return Cloud(self._context, self._caches, self._catalog, self._supply)

    @cached_property
    def provisioning(self) -> "Provisioning":
        """Start the Cluster Autoscaler, and return the part of it that hears of ProvisioningRequests."""
        from emulator.addons.autoscaling.nodes.cluster_autoscaler import ClusterAutoscaler

        return ClusterAutoscaler(self.cloud).provisioning

    @cached_property
    def hpa(self) -> "HpaController":
        from emulator.addons.autoscaling.pods.hpa import HpaController

        return HpaController(self._context, self._caches, self.workloads, self._hpa_limit)

    @cached_property
    def vpa(self) -> "VpaController":
        from emulator.addons.autoscaling.pods.vpa import VpaController

        return VpaController(self._context, self._caches, self.workloads)

    @cached_property
    def scaled_objects(self) -> "ScaledObjects":
        from emulator.addons.autoscaling.keda.scaled_objects import ScaledObjects

        return ScaledObjects(self._context, self._caches, self.workloads, self.hpa)

    @cached_property
    def scaled_jobs(self) -> "ScaledJobs":
        from emulator.addons.autoscaling.keda.scaled_jobs import ScaledJobs

        return ScaledJobs(self._context, self._caches, self.workloads)

    @cached_property
    def karpenter(self) -> "Karpenter":
        from emulator.addons.autoscaling.karpenter.controller import Karpenter

        return Karpenter(self.cloud)
