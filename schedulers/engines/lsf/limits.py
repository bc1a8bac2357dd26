"""Counts the memory that `rusage[]` reserves towards LSF's limits."""

from collections import Counter

from apiserver.model.values.quantity import Resources
from schedulers.engines.batch.free_resources import Placement, reserved_beyond_requests
from schedulers.engines.batch.jobs import Job, Run
from schedulers.engines.batch.limits import Limits


class LsfLimits(Limits):
    """A job counts on each of its hosts with what it reserves, or with what its pods request if that is more."""

    def wanted(self, job: Job) -> Resources:
        """Until its hosts are known, a job counts as on one."""
        wanted = super().wanted(job)
        return wanted | {"memory": max(wanted.get("memory", 0), job.host_memory)}

    def used(self, run: Run) -> Resources:
        used, beyond = super().used(run), sum(each.total("memory") for each in reserved_beyond_requests(run))
        return used | {"memory": used.get("memory", 0) + beyond}

    def exceeded_on(self, job: Job, placement: Placement) -> str | None:
        """Return the reason of the first cap that the job would break on these hosts, or None."""
        if not job.host_memory:
            return None
        requested: Counter[int] = Counter()
        for requests, rows, _ in placement:
            for row in rows.tolist():
                requested[row] += requests.get("memory", 0)
        return self.exceeded(job, {"memory": sum(max(amount, job.host_memory) for amount in requested.values())})
