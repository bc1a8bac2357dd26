"""The gang plugin."""

from schedulers.engines.volcano.api import Job, Plugin, Task
from schedulers.engines.volcano.jobs import FAILED, PENDING, PIPELINED, READY, RELEASING

NOT_ENOUGH = "Not enough valid"


class Gang(Plugin):
    """Starts a job with at least `minMember` tasks or not at all, and lets no eviction take it below that number.

    Pending tasks without requests count as placed, because only backfill places them.
    """

    def job_invalid(self, job: Job) -> str | None:
        if role := job.lacking_role(PENDING, PIPELINED, *READY):
            return f"{NOT_ENOUGH} pods of each task for gang-scheduling: {role} has too few"
        valid = len(job.tasks) - job.states[FAILED] - job.states[RELEASING]
        if valid < job.min_member:
            return f"{NOT_ENOUGH} tasks for gang-scheduling, valid: {valid}, min: {job.min_member}"
        return None

    def job_order(self, job: Job) -> float:
        return job.ready + job.best_effort >= job.min_member

    def job_ready(self, job: Job) -> bool:
        return job.ready + job.best_effort >= job.min_member and not (job.role_states and job.lacking_role(*READY))

    def job_pipelined(self, job: Job) -> bool:
        placed = job.ready + job.states[PIPELINED] + job.best_effort
        return placed >= job.min_member and not job.lacking_role(PIPELINED, *READY)

    def job_starving(self, job: Job) -> bool:
        return job.ready + job.states[PIPELINED] < job.min_member

    def preemptable(self, task: Task, candidates: list[Task]) -> list[Task]:
        spare: dict[Job, int] = {}
        victims = []
        for victim in candidates:
            job = victim.job
            spare[job] = spare.get(job, job.ready - job.min_member) - 1
            if spare[job] >= 0:
                victims.append(victim)
        return victims

    reclaimable = preemptable
