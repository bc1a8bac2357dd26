"""The controllers of Volcano's Job and Coscheduling's PodGroup. Each is loaded when its first object appears."""

from apiserver.client.context import Context
from apiserver.model.apis.gang_kinds import COSCHEDULING_GROUPS
from apiserver.model.apis.volcano_kinds import VOLCANO_JOBS
from apiserver.model.objects import Obj
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.limits import Limits
from schedulers.extensions import load


def add_batch_controllers(context: Context, caches: Caches, limits: Limits) -> None:
    """Volcano has one client for pods and events, and one for its own kinds. It patches a pod before deleting it."""
    for_pods = limits.context_for(context, caches, limits.control_plane.volcano, {"delete": 2})
    for_own_kinds = limits.context_for(context, caches, limits.control_plane.volcano)
    _on_first(
        for_pods,
        caches,
        VOLCANO_JOBS,
        "emulator.addons.volcano.job_controller:VolcanoJobController",
        for_own_kinds.client,
    )
    _on_first(context, caches, COSCHEDULING_GROUPS, "emulator.addons.coscheduling.pod_group:PodGroupController")


def _on_first(context: Context, caches: Caches, resource: str, controller: str, *more: object) -> None:
    made: list[object] = []

    def make(old: Obj | None, new: Obj | None) -> None:
        if not made:  # its own handler joins the list that is being told, and so hears of this object too
            made.append(load(controller)(context, caches, *more))

    caches.watch(resource, make)
