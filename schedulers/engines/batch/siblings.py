"""The jobs of a scheduler's other replicas, which count towards the same limits."""

from math import ceil

from apiserver.model.core.pod import Pod
from schedulers.engine import Host
from schedulers.engines.batch.job_table import JobTable, Listener
from schedulers.engines.batch.jobs import Job, Run

TURN = 0.1  # seconds: enough for a pass of some tens of pods to show in the others' watches


class Siblings:
    """Keeps a second job table for the other replicas' jobs, and sorts each pod into the right table."""

    def __init__(self, host: Host, own_jobs: JobTable, engine: Listener) -> None:
        self._replica, self._own_jobs, self._engine = host.replica, own_jobs, engine
        # Nothing admits these jobs here, so all that wait stay in `arrivals`.
        self.jobs = JobTable(host.context.clock, host.cell, self)

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        """Pass a change in any replica's pod to the table of the replica that owns the pod."""
        before, after = self._table_of(old), self._table_of(new)
        if before and before is not after:
            before.pod_changed(old, None)
        if after:
            after.pod_changed(old if before is after else None, new)

    def next_turn(self, now: float) -> float:
        """Return the start of this replica's next turn. The replicas take turns of TURN seconds, in index order."""
        index, of = self._replica.index, self._replica.of
        return max(now, (ceil((now / TURN - index) / of - 1e-6) * of + index) * TURN)

    def register(self, job: Job) -> None:
        self._engine.register(job)

    def something_changed(self) -> None:
        self._engine.something_changed()

    def run_began(self, run: Run) -> None:
        """Do nothing: the run's own replica enforces its time limit."""

    def _table_of(self, pod: Pod | None) -> JobTable | None:
        if pod is None:
            return None
        return self._own_jobs if self._replica.takes(pod) else self.jobs
