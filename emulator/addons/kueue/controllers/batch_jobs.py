"""Kueue's integration of Kubernetes' own Jobs."""

from apiserver.model import requests
from apiserver.model.kinds import JOBS, KINDS
from apiserver.model.objects import EMPTY, Obj, condition_of
from apiserver.model.requests import Request
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.partial_admission import completions_follow, job_size, min_parallelism
from emulator.addons.kueue.controllers.framework import is_generated
from emulator.addons.kueue.controllers.jobs import JobFramework
from emulator.addons.kueue.quota.workload import Workload
from emulator.controllers.base.conditions import holds
from emulator.controllers.base.job_kind import JobKind, JobState, PodSet
from emulator.controllers.base.reconciler import count_of
from emulator.controllers.workloads.job.rules import is_finished, parse_indexes


def _pod_sets(job: Obj) -> list[PodSet]:
    return [PodSet(names.MAIN_POD_SET, job_size(job), job["spec"]["template"], ("spec", "template"))]


def _state(job: Obj) -> JobState:
    if is_finished(job):
        end = condition_of(job, "Complete") or condition_of(job, "Failed") or EMPTY
        return JobState(False, False, holds(job, "Complete"), end.get("message", ""))
    spare = _reclaimable(job)
    return JobState(count_of(job, "active") > 0, _is_ready(job), None, "", {names.MAIN_POD_SET: spare} if spare else {})


def _is_ready(job: Obj) -> bool:
    return count_of(job, "ready") + count_of(job, "succeeded") >= job_size(job)


def _reclaimable(job: Obj) -> int:
    """Return the part of the parallelism that the remaining completions cannot fill. A failed index has ended."""
    if (parallelism := job["spec"]["parallelism"]) <= 1:
        return 0
    completions, failed = job["spec"].get("completions", parallelism), job.get("status", EMPTY).get("failedIndexes")
    ended = count_of(job, "succeeded") + len(parse_indexes(failed, completions))
    return int(min(job_size(job), max(0, parallelism - max(0, completions - ended)))) if ended else 0


BATCH_JOB = JobKind(KINDS[JOBS], _pod_sets, _state)


class BatchJobFramework(JobFramework):
    """The integration of Jobs, which come in thousands."""

    def is_routine(self, old: Obj, new: Obj, workload: Workload) -> bool:
        if any(old["metadata"].get(key) != new["metadata"].get(key) for key in ("labels", "annotations")):
            return False
        if new["spec"]["suspend"]:
            return old["spec"] == new["spec"] and not workload.reservation and "startTime" not in new["status"]
        if not (job_size(new) == workload.spec["podSets"][0]["count"] == 1 and workload.is_admitted):
            return False
        if not self.admission.configuration.wait_for_pods_ready:
            return True
        is_reported = "PodsReady" in workload.conditions or is_generated(new)
        return is_reported and _is_ready(new) == workload.holds("PodsReady")

    def pod_sets(self, job: Obj) -> list[Obj]:
        least = min(min_parallelism(job), job_size(job))
        return [each | {"minCount": least} if least else each for each in super().pod_sets(job)]

    def resized(self, job: Obj, sizes: dict[str, int]) -> Obj:
        if not min_parallelism(job) or (size := sizes[names.MAIN_POD_SET]) == job_size(job):
            return job
        return job | {
            "spec": job["spec"] | {"parallelism": size} | ({"completions": size} if completions_follow(job) else {})
        }

    def creation(self, workload: Obj) -> Request:
        """A Job's template has been checked and has its defaults."""
        return requests.create_own(names.WORKLOADS, workload)

    def rewrite(self, job: Obj, changes: Obj) -> list[Request]:
        """A Job's template may change only while the Job has no start time."""
        has_started = "template" in changes["spec"] and "startTime" in job.get("status", EMPTY)
        reset = [requests.patch_status(JOBS, job, {"startTime": None})] if has_started else []
        return [*reset, *super().rewrite(job, changes)]
