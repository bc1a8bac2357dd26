"""The status of Coscheduling's PodGroups."""

from collections import Counter, defaultdict

from apiserver.client.context import Context
from apiserver.model.apis.gang_kinds import COSCHEDULING_GROUPS
from apiserver.model.apis.gangs import coscheduling_gang
from apiserver.model.core.pod import Pod
from apiserver.model.objects import Obj, key_of
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.controller_context import ControllerContext
from emulator.controllers.base.reconciler import Reconciler
from emulator.controllers.workloads.pod_owner import STATUS_BATCH_SECONDS


class PodGroupController(Reconciler):
    """Writes each PodGroup's phase from the phases of its pods."""

    resource, source = COSCHEDULING_GROUPS, "PodGroupController"

    def __init__(self, context: Context, caches: Caches) -> None:
        super().__init__(context, caches)
        self._phases: dict[str, dict[str, str]] = defaultdict(dict)  # by group, then the pod's UID
        caches.pod_handlers.append(self._pod_changed)
        for pod in caches.pods.values():
            self._pod_changed(None, pod)

    async def sync(self, obj: Obj) -> None:
        status = obj.get("status") or {}
        if not isinstance(status, dict) or status.get("phase") in ("Finished", "Failed"):
            return
        counts, minimum = Counter(self._phases.get(key_of(obj), {}).values()), obj["spec"].get("minMember", 0)
        running, succeeded, failed = counts["Running"], counts["Succeeded"], counts["Failed"]
        if counts.total() < max(minimum, 1):
            phase = "Pending"
        elif succeeded >= max(minimum, 1):
            phase = "Finished"
        elif failed and failed + running + succeeded >= minimum:
            phase = "Failed"
        else:
            phase = "Running" if running + succeeded >= minimum else "Scheduling"
        numbers = {"running": running or None, "succeeded": succeeded or None, "failed": failed or None}
        await self.report(obj, {"phase": phase, **numbers})

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and new and old.phase == new.phase and old.labels == new.labels:
            return
        if old and (gang := coscheduling_gang(old)):
            self._phases[gang.group].pop(old.uid, None)
            if not self._phases[gang.group]:
                del self._phases[gang.group]
            self.enqueue(gang.group, STATUS_BATCH_SECONDS)
        if new and (gang := coscheduling_gang(new)):
            self._phases[gang.group][new.uid] = new.phase
            self.enqueue(gang.group, STATUS_BATCH_SECONDS)


def start_coscheduling(shared: ControllerContext) -> None:
    shared.on_first(COSCHEDULING_GROUPS, lambda: PodGroupController(shared.context, shared.caches))
