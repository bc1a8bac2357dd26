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

    def read(self, obj: Obj) -> CustomJob:
        pod_sets = self.job_kind.pod_sets(obj)
        pods = sum(each.size for each in pod_sets)
        return CustomJob(
            template=in_job(pod_sets[0].template if pod_sets else {}, obj["metadata"]["name"], pods),
            pods=pods,
            succeeded=self.job_kind.state(obj).succeeded,
            may_restart=True,
            is_suspended=self.job_kind.is_suspended(obj),
            starts_with=pods,
            pods_may_outlive=True,
        )
