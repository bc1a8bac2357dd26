"""Pods gathered into jobs, for engines whose unit is the job."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from apiserver.model.apis.gangs import GANG
from apiserver.model.core.pod import Pod
from apiserver.model.core.volumes import claims_of
from schedulers.engine import is_waiting


@dataclass(slots=True, eq=False)
class Job:
    """The pods of one job, as a scheduler has seen them."""

    key: str
    waiting: dict[str, Pod] = field(default_factory=dict)  # by UID
    members: int = 0  # how many of its pods exist, in any phase
    whole: bool = False  # whether all its pods have existed at the same time


def is_gang(job: Job) -> bool:
    """Return whether the job's waiting pods are to start together or not at all."""
    return any(pod.tag(GANG) == "true" for pod in islice(job.waiting.values(), 1))


class JobTracker:
    """Groups pods into jobs. Calls `on_waiting` for a job with waiting pods, once all of its pods have been seen."""

    def __init__(self, on_waiting: Callable[[Job], None]) -> None:
        self._jobs: dict[str, Job] = {}
        self._on_waiting = on_waiting

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old is not None and new is not None and old.job != new.job:
            self.pod_changed(old, None)
            old = None
        pod = new or old
        assert pod
        job = self._jobs.get(pod.job)
        if job is None:
            job = self._jobs[pod.job] = Job(pod.job)
        job.members += (new is not None) - (old is not None)
        if not pod.node and is_waiting(new):
            job.waiting[pod.uid] = pod
        else:
            job.waiting.pop(pod.uid, None)
        if not job.members:
            del self._jobs[pod.job]
        elif job.waiting and (job.whole or job.members >= pod.job_size):
            job.whole = True
            self._on_waiting(job)


def has_any_claims(pod: Pod) -> bool:
    """Return whether the pod claims a volume or a device."""
    spec = pod.shape.spec
    return "resourceClaims" in spec or ("volumes" in spec and bool(claims_of(pod)))
