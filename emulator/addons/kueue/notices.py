"""Tells the stories of pods which ClusterQueue held their job back, and why."""

from apiserver.model.change import Change
from apiserver.model.objects import EMPTY, Obj, condition_of
from emulator.addons.kueue.api.names import WORKLOADS
from emulator.measure.meter import Meter, Shared
from emulator.measure.meters.story.notices import NoticeLog
from emulator.spec.plan import Plan


class WorkloadNotices(Meter):
    """Adds each change in a Workload's admission to notices.csv, under the name of the Workload's owner."""

    only_writes_files = True
    watches = (WORKLOADS,)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._log = shared.meter(NoticeLog)

    def changed(self, change: Change) -> None:
        if change.type == "DELETED":
            return
        told = admission_of(change.object)
        if told and not (change.previous and admission_of(change.previous) == told):
            for kind, key in owners_of(change.object):
                self._log.add(change.time, kind, key, *told, by="kueue")


def owners_of(workload: Obj) -> list[tuple[str, str]]:
    """Return the kind and the key of each object that a Workload stands for."""
    metadata = workload["metadata"]
    return [(each["kind"], f"{metadata['namespace']}/{each['name']}") for each in metadata.get("ownerReferences") or ()]


def admission_of(workload: Obj) -> tuple[str, str] | None:
    """Return the reason and the message of a notice about where the Workload stands, if Kueue has looked at it."""
    reserved, evicted = (condition_of(workload, type_) or EMPTY for type_ in ("QuotaReserved", "Evicted"))
    if reserved.get("status") == "True":
        if evicted.get("status") == "True":
            return "Evicted", evicted.get("message", "")
        return "QuotaReserved", reserved.get("message", "")
    queue = workload["spec"].get("queueName", "")
    return ("Pending", f"LocalQueue {queue}: {reserved.get('message', '')}") if reserved else None
