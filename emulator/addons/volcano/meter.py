"""Counts Volcano's Jobs as jobs in the result."""

from apiserver.model.objects import EMPTY, Obj
from emulator.addons.volcano.job import VOLCANO_JOBS
from emulator.measure.meters.custom_jobs import CustomJobMeter
from emulator.measure.meters.job_life import CustomJob

_ENDS = {"Completed": True, "Failed": False, "Terminated": False, "Aborted": False}  # whether each phase is a success


class VolcanoJobMeter(CustomJobMeter):
    """Reads a Volcano Job for the meters of jobs."""

    watches = (VOLCANO_JOBS,)

    def read(self, obj: Obj) -> CustomJob:
        spec, phase = obj["spec"], ((obj.get("status") or EMPTY).get("state") or EMPTY).get("phase", "Pending")
        return CustomJob(
            template=spec["tasks"][0]["template"],
            pods=sum(task.get("replicas", 0) for task in spec["tasks"]),
            succeeded=_ENDS.get(phase),
            is_queued=phase == "Pending",
            may_restart=any(each.get("policies") for each in (spec, *spec["tasks"])),
        )
