"""The number of replicas that each service wants, which may change after its first pods have started."""

from typing import NamedTuple

from apiserver.model.change import Change
from apiserver.model.core.pod import JOB, JOB_SIZE
from apiserver.model.kinds import DAEMON_SETS, DEPLOYMENTS, STATEFUL_SETS
from apiserver.model.objects import EMPTY
from emulator.measure.meters.job_life import JobLife


class _Size(NamedTuple):
    replicas: int
    since: float  # when the service began to want more pods than it has ever run
    is_for_start: bool  # the pods carry no `schedlab/job-size`, so this size says when the job starts


class ServiceSizes:
    """Follows Deployments, ReplicaSets, ReplicationControllers, StatefulSets and DaemonSets, by their jobs' keys."""

    def __init__(self, jobs: dict[str, JobLife]) -> None:
        self._jobs = jobs
        self._sizes: dict[str, _Size] = {}

    def changed(self, change: Change) -> None:
        metadata, spec = change.object["metadata"], change.object["spec"]
        of_pods = (spec.get("template") or EMPTY).get("metadata") or EMPTY
        tags = (of_pods.get("labels") or {}) | (of_pods.get("annotations") or {})
        # A Deployment is one job if it names one. Otherwise each of its ReplicaSets is a job.
        if JOB_SIZE in tags or (JOB in tags) != (change.resource == DEPLOYMENTS):
            return
        key = f"{metadata['namespace']}/{tags.get(JOB) or metadata['name']}"
        if change.type == "DELETED":
            self._sizes.pop(key, None)
            return
        if change.resource == DAEMON_SETS:
            replicas = (change.object.get("status") or EMPTY).get("desiredNumberScheduled", 0)
        else:
            replicas = spec.get("replicas", 1)
        earlier, job = self._sizes.get(key), self._jobs.get(key)
        since = earlier.since if earlier and job and earlier.replicas > job.most_running else change.time
        self._sizes[key] = _Size(replicas, since, change.resource in (STATEFUL_SETS, DAEMON_SETS))
        if job:
            self.apply(key, job, change.time)

    def apply(self, key: str, job: JobLife, now: float) -> None:
        """Tell a job that has yet to start how many pods it starts with."""
        if (size := self._sizes.get(key)) and size.is_for_start and size.replicas and job.started is None:
            job.resize(size.replicas, now)

    def outgrown(self) -> dict[JobLife, float]:
        """Return the jobs that started small and want more pods than they have ever run, each with since when."""
        return {
            job: size.since
            for key, size in self._sizes.items()
            if (job := self._jobs.get(key)) and job.started is not None and not job.has_ended
            if size.replicas > job.most_running
        }
