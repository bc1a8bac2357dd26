"""Dominant resource fairness between jobs."""

from apiserver.model.values.quantity import Resources, add_resources
from schedulers.engines.volcano.api import Job, Plugin, Snapshot, Task
from schedulers.engines.volcano.jobs import dominant_share

_TOLERANCE = 1e-6


class Drf(Plugin):
    """Puts the job with the lowest dominant share first, and preempts towards equal shares."""

    def open(self, snapshot: Snapshot) -> None:
        self._total = snapshot.total

    def job_order(self, job: Job) -> float:
        return dominant_share(job.allocated, self._total)

    def preemptable(self, task: Task, candidates: list[Task]) -> list[Task]:
        """Return the victims whose jobs would keep a share at least as high as the preemptor's job would have."""
        add_resources(gained := dict(task.job.allocated), task.usage)
        share = dominant_share(gained, self._total)
        left: dict[Job, Resources] = {}
        victims = []
        for victim in candidates:
            add_resources(left.setdefault(victim.job, dict(victim.job.allocated)), victim.usage, -1)
            if share <= dominant_share(left[victim.job], self._total) + _TOLERANCE:
                victims.append(victim)
        return victims
