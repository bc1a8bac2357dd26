"""What an object that makes pods asks for, read from each kind."""

from dataclasses import dataclass

from apiserver.model.change import Change
from apiserver.model.kinds import CRON_JOBS, DAEMON_SETS, DEPLOYMENTS
from apiserver.model.objects import EMPTY, Obj
from emulator.measure.meters.job_life import CustomJob
from emulator.measure.meters.waiting.causes import CONTROLLER, WaitingPods
from emulator.measure.meters.waiting.rosters import Roster

_JOB_IS_OVER = frozenset(("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"))


@dataclass(slots=True)
class Owner:
    """An object that makes pods, for as long as it or a live pod of it exists."""

    wanted: int = 0  # the number of pods that the owner wants at one time
    completions: int | None = None  # of a Job
    is_job: bool = False
    is_queued: bool = False  # an add-on's queue does not let the owner have pods yet
    live: int = 0
    succeeded: int = 0
    cause: str | None = CONTROLLER  # None in a backoff after a failure, which is no part of a time to start
    missing: int = 0
    counted_in: WaitingPods | None = None
    counted_at: float = 0.0
    is_managed: bool = False  # an add-on's queue has taken the Job up, even if the Job has no label of a queue
    exists: bool = False
    obj: Obj | None = None
    hands_over: bool = False  # another object makes the pods, or a controller that is not followed
    roster: Roster | None = None  # of a StatefulSet or an add-on's kind: it counts the missing pods, unless queued
    awaits_group: bool = False  # the controller makes no pods while the owner's Volcano PodGroup is pending

    @property
    def replicas(self) -> int:
        return int(self.obj["spec"].get("replicas", self.wanted)) if self.exists and self.obj else 0

    def read_job(self, job: Obj, queue_labels: set[str]) -> None:
        spec, status = job["spec"], job.get("status") or EMPTY
        if not self.exists:
            self.succeeded = max(self.succeeded, status.get("succeeded", 0))
        self.exists = self.is_job = True
        self.wanted, self.completions = spec["parallelism"], spec.get("completions")
        self.is_queued = is_suspended = spec.get("suspend", False)
        if is_suspended and not self.is_managed and queue_labels.isdisjoint(job["metadata"].get("labels") or EMPTY):
            self.wanted = 0
        for condition in status.get("conditions") or ():
            if condition.get("type") in _JOB_IS_OVER and condition.get("status") == "True":
                self.wanted = 0

    def read_custom(self, obj: Obj, job: CustomJob, roster: Roster, queue_labels: set[str]) -> None:
        is_held = job.is_suspended and not queue_labels.isdisjoint(obj["metadata"].get("labels") or EMPTY)
        self.exists, self.is_queued = True, (job.is_queued or is_held) and not self.live
        self.wanted = job.pods if self.is_queued else job.due
        self.roster, roster.rule, self.awaits_group = roster, job, job.awaits_group

    def read_other(self, change: Change) -> None:
        """Read a Deployment, a DaemonSet, a CronJob, a ReplicaSet or a ReplicationController."""
        spec, status = change.object["spec"], change.object.get("status") or EMPTY
        self.exists = True
        if change.resource == DEPLOYMENTS:
            self.wanted = 0 if spec.get("paused") or status.get("observedGeneration") else spec["replicas"]
        elif change.resource == DAEMON_SETS:
            self.wanted = status.get("desiredNumberScheduled", 0)
        elif change.resource == CRON_JOBS:
            self.wanted = self.wanted and pods_of_next_job(change.object)
        else:
            # The status also counts the pods that the owner has adopted.
            has_all_pods = status.get("replicas", 0) >= spec["replicas"] > self.live and self.cause == CONTROLLER
            self.wanted = 0 if has_all_pods else spec["replicas"]


def pods_at_once(job_spec: Obj) -> int:
    parallelism: int = job_spec.get("parallelism", 1)
    completions: int = job_spec.get("completions", parallelism)
    return min(parallelism, completions)


def pods_of_next_job(cron_job: Obj) -> int:
    """Return how many pods wait while a CronJob's Job is refused. With a deadline, it drops the Job without a trace."""
    spec = cron_job["spec"]
    if spec.get("suspend") or "startingDeadlineSeconds" in spec:
        return 0
    return pods_at_once(spec["jobTemplate"].get("spec") or EMPTY)
