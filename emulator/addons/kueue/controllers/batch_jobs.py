"""Kueue's integration of Kubernetes' own Jobs."""

from apiserver.model import requests
from apiserver.model.kinds import JOBS, KINDS
from apiserver.model.objects import EMPTY, Obj, condition_of
from apiserver.model.requests import Request
from emulator.addons.kueue.api import names
from emulator.addons.kueue.controllers.jobs import JobFramework
from emulator.addons.kueue.quota.workload import Workload
from emulator.controllers.base.conditions import holds
from emulator.controllers.base.job_kind import JobKind, JobState, PodSet
from emulator.controllers.base.reconciler import count_of
from emulator.controllers.workloads.job.rules import is_finished


def _size(job: Obj) -> int:
    spec = job["spec"]
    return int(min(spec["parallelism"], spec.get("completions", spec["parallelism"])))


def _pod_sets(job: Obj) -> list[PodSet]:
    return [PodSet(names.MAIN_POD_SET, _size(job), job["spec"]["template"], ("spec", "template"))]


def _state(job: Obj) -> JobState:
    if is_finished(job):
        end = condition_of(job, "Complete") or condition_of(job, "Failed") or EMPTY
        return JobState(False, False, holds(job, "Complete"), end.get("message", ""))
    succeeded, size = count_of(job, "succeeded"), _size(job)
    spare = size - (job["spec"].get("completions", size) - succeeded)
    finished = {names.MAIN_POD_SET: spare} if succeeded and 0 < spare < size else EMPTY
    return JobState(count_of(job, "active") > 0, count_of(job, "ready") + succeeded >= size, None, "", finished)


BATCH_JOB = JobKind(KINDS[JOBS], _pod_sets, _state)


class BatchJobFramework(JobFramework):
    """The integration of Jobs, which come in thousands."""

    def is_routine(self, old: Obj, new: Obj, workload: Workload) -> bool:
        if old["metadata"].get("labels") != new["metadata"].get("labels"):
            return False
        if new["spec"]["suspend"]:
            return old["spec"] == new["spec"] and not workload.reservation and "startTime" not in new["status"]
        is_single = _size(new) == workload.spec["podSets"][0]["count"] == 1
        return is_single and workload.is_admitted and not self.admission.configuration.wait_for_pods_ready

    def creation(self, workload: Obj) -> Request:
        """A Job's template has been checked and has its defaults."""
        return requests.create_own(names.WORKLOADS, workload)

    def rewrite(self, job: Obj, changes: Obj) -> list[Request]:
        """A Job's template may change only while the Job has no start time."""
        has_started = "template" in changes["spec"] and "startTime" in job.get("status", EMPTY)
        reset = [requests.patch_status(JOBS, job, {"startTime": None})] if has_started else []
        return [*reset, *super().rewrite(job, changes)]
