"""The requests with which a batch engine suspends, resumes, kills and requeues a job, and says why a job waits."""

from itertools import islice

from apiserver.client.clocks.clock import Clock
from apiserver.model import requests
from apiserver.model.core.pod import OVERSUBSCRIBED, SUSPENDED, Pod
from apiserver.model.kinds import JOBS, PODS
from apiserver.model.objects import Obj
from apiserver.model.requests import Request
from apiserver.model.values.duration import format_duration
from schedulers.engines.batch.job_table import SUSPENDED_FOR
from schedulers.engines.batch.jobs import Job, Run
from schedulers.engines.kube import reports

# YuniKorn's reason for a pod that a quota holds back. More nodes would not help it, so autoscalers leave it out.
SCHEDULING_SKIPPED = "SchedulingSkipped"

_EXPIRED_DEADLINE: Obj = {"spec": {"activeDeadlineSeconds": 1}}


def suspension(run: Run) -> list[Request]:
    """Return the patches that suspend or resume the pods, to match the run's state."""
    since = None if run.suspended_at is None else format_duration(run.suspended_at)
    changes = {"metadata": {"annotations": {SUSPENDED: since, SUSPENDED_FOR: format_duration(run.suspended_for)}}}
    return [requests.patch(PODS, pod.raw, changes) for pod in run.pods.values()]


def oversubscription(pod: Pod, resources: list[str]) -> Request:
    """Return the patch that says which of its requests the pod shares with other pods."""
    return requests.patch(PODS, pod.raw, {"metadata": {"annotations": {OVERSUBSCRIBED: ",".join(resources) or None}}})


def timeout(run: Run) -> list[Request]:
    """Return the patches that fail the pods as DeadlineExceeded, and their Job too, which would replace them."""
    return [*(requests.patch(PODS, pod.raw, _EXPIRED_DEADLINE) for pod in run.pods.values()), *cancellation(run)]


def cancellation(run: Run) -> list[Request]:
    return [requests.patch(JOBS, owner, _EXPIRED_DEADLINE) for owner in _owners(run)]


def requeue(run: Run) -> list[Request]:
    """Return the patches that suspend and resume the Job, which then replaces its pods and counts no failure."""
    return [requests.patch(JOBS, owner, {"spec": {"suspend": on}}) for owner in _owners(run) for on in (True, False)]


def eviction(
    run: Run, preemptor: Job, first: list[Request], deletes: bool, nodes: list[str], clock: Clock
) -> list[Request]:
    """Return the writes that evict a run. The pods are marked as preempted before anything ends them."""
    steps = [
        reports.preemption_of(pod, preemptor.sample, node, clock)
        for pod, node in zip(run.pods.values(), nodes, strict=True)
    ]
    return [
        *(mark for mark, *_ in steps),
        *first,
        *(deletion for _, deletion, _ in steps if deletes),
        *(told for *_, told in steps),
    ]


def waiting(job: Job, reason: str, message: str, routine: bool, raced: bool, clock: Clock) -> list[Request]:
    """Return the writes that say why a job waits.

    A routine wait is written to the first pod alone, as writing it to all would double the writes of a run.
    """
    pods = list(islice(job.waiting.values(), 1 if routine else None))
    conditions = [reports.not_scheduled(pod, reason, message, None, clock, raced) for pod in pods]
    return conditions if routine else [*conditions, reports.failed_scheduling(pods[0], message, clock)]


def event(run: Run, type_: str, reason: str, message: str, clock: Clock) -> Request:
    pod: Pod = next(iter(run.pods.values()))
    return requests.event(pod.raw, type_, reason, message, pod.shape.scheduler, clock.timestamp())


def _owners(run: Run) -> list[Obj]:
    found = {
        pod.owner["uid"]: {"metadata": {"namespace": pod.namespace, "name": pod.owner["name"], "uid": pod.owner["uid"]}}
        for pod in run.pods.values()
        if pod.owner and (pod.owner.get("apiVersion"), pod.owner["kind"]) == ("batch/v1", "Job")
    }
    return list(found.values())
