"""Counts the objects of a JobKind as jobs in the result."""

from typing import ClassVar

from apiserver.model.objects import Obj
from emulator.addons.base.templates import in_job
from emulator.controllers.base.job_kind import JobKind
from emulator.measure.meters.custom_jobs import CustomJobMeter
from emulator.measure.meters.job_life import CustomJob


class JobKindMeter(CustomJobMeter):
    """A job has started once all its pods have run, and ends when its controller says so."""

    job_kind: ClassVar[JobKind]
    awaits_group: ClassVar[bool] = False  # as CustomJob's

    def read(self, obj: Obj) -> CustomJob:
        pod_sets = self.job_kind.pod_sets(obj)
        pods = sum(each.size for each in pod_sets)
        succeeded, is_suspended = self.job_kind.state(obj).succeeded, self.job_kind.is_suspended(obj)
        return CustomJob(
            template=in_job(pod_sets[0].template if pod_sets else {}, obj["metadata"]["name"], pods),
            pods=pods,
            succeeded=succeeded,
            may_restart=True,
            is_suspended=is_suspended,
            starts_with=pods,
            pods_may_outlive=True,
            due=0 if is_suspended or succeeded is not None else self.due(obj),
            awaits_group=self.awaits_group,
        )

    def due(self, obj: Obj) -> int:
        """Return `CustomJob.due` for an object that is neither suspended nor over."""
        return 0
