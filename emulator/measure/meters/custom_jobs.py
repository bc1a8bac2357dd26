"""Lets the objects of an add-on's kind count as jobs in `workloads` and `bottleneck`."""

from abc import ABC, abstractmethod
from typing import ClassVar

from apiserver.model.change import Change
from apiserver.model.objects import Obj
from emulator.measure.meter import Meter, Shared
from emulator.measure.meters.job_life import CustomJob
from emulator.measure.meters.jobs import JobMeter
from emulator.measure.meters.waiting.bottleneck import BottleneckMeter
from emulator.spec.plan import Plan


class CustomJobMeter(Meter, ABC):
    """Counts the objects of an add-on's kind as jobs. A subclass names the kind in `watches`, and defines `read`."""

    is_in_workloads: ClassVar[bool] = True  # False for a kind that never ends, whose pods count only in `bottleneck`

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._jobs, self._bottleneck = shared.meter(JobMeter), shared.meter(BottleneckMeter)

    @abstractmethod
    def read(self, obj: Obj) -> CustomJob:
        """Describe the job that an object stands for. This is called for each change to the object."""

    def changed(self, change: Change) -> None:
        job = self.read(change.object)
        if self.is_in_workloads:
            self._jobs.changed(change, job)
        self._bottleneck.changed(change, job)
