"""Starts Volcano's Job controller when the first Job appears."""

from emulator.addons.volcano.job import VOLCANO_JOBS
from emulator.controllers.base.controller_context import ControllerContext


def start_volcano(shared: ControllerContext) -> None:
    """Volcano has one client for pods and events, and one for its own kinds. It patches a pod before deleting it."""
    for_pods, for_own_kinds = shared.limited({"delete": 2}), shared.limited()

    def build() -> object:
        from emulator.addons.volcano.job_controller import VolcanoJobController

        return VolcanoJobController(for_pods, shared.caches, for_own_kinds.client)

    shared.on_first(VOLCANO_JOBS, build)
