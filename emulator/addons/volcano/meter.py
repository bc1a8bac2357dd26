"""Counts Volcano's Jobs as jobs in the result."""

from collections import Counter
from collections.abc import Collection
from functools import partial

from apiserver.model.core.pod import Pod
from apiserver.model.objects import EMPTY, Obj
from emulator.addons.volcano.job import VOLCANO_JOBS, JobSpec, job_spec
from emulator.measure.meters.custom_jobs import CustomJobMeter
from emulator.measure.meters.job_life import CustomJob

_ENDS = {"Completed": True, "Failed": False, "Terminated": False, "Aborted": False}  # whether each phase is a success


class VolcanoJobMeter(CustomJobMeter):
    """Reads a Volcano Job for the meters of jobs."""

    watches = (VOLCANO_JOBS,)

    def read(self, obj: Obj) -> CustomJob:
        spec, phase = obj["spec"], ((obj.get("status") or EMPTY).get("state") or EMPTY).get("phase", "Pending")
        pods = sum(task.get("replicas", 0) for task in spec["tasks"])
        has_order = any(task.get("dependsOn") for task in spec["tasks"])
        return CustomJob(
            template=spec["tasks"][0]["template"],
            pods=pods,
            succeeded=_ENDS.get(phase),
            may_restart=any(each.get("policies") for each in (spec, *spec["tasks"])),
            due=pods if phase in ("Pending", "Running") else 0,
            not_yet=partial(_behind_other_tasks, job_spec(obj)) if has_order else None,
            awaits_group=True,
        )


def _behind_other_tasks(spec: JobSpec, pods: Collection[Pod]) -> int:
    """Return how many of the Job's missing pods are of tasks whose `dependsOn` is not met."""
    from emulator.addons.volcano.policies import startable, task_of

    may_start, present = {task.name for task in startable(spec, pods)}, Counter(map(task_of, pods))
    return sum(max(0, task.replicas - present[task.name]) for task in spec.tasks if task.name not in may_start)
