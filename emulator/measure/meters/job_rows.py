"""The rows of jobs.csv."""

from typing import Any

from emulator.measure.meter import rounded
from emulator.measure.meters.job_life import JobLife


def job_row(key: str, job: JobLife, is_outgrown: bool = False) -> tuple[Any, ...]:
    times = (job.submitted, job.first_attempt, None if is_outgrown else job.started, job.finished)
    outcome = "Waiting" if is_outgrown else _outcome(job)
    measured = int(job.tally is not None)
    return *key.split("/", 1), job.workload, job.scheduler, measured, job.seen, *map(rounded, times), outcome


def unstored_job_row(key: str, workload: str, due: float, measured: bool, outcome: str) -> tuple[Any, ...]:
    """Return the row of a job that the API server has refused, or that never reached it."""
    namespace, _, name = key.rpartition("/")
    return namespace, name, workload, "", int(measured), 0, rounded(due), None, None, None, outcome


def _outcome(job: JobLife) -> str:
    if job.abandoned:
        return "Abandoned"
    if job.has_ended:
        return {True: "Succeeded", False: "Failed", None: "Deleted"}[job.has_succeeded]
    return "Running" if job.started is not None else "Waiting" if job.withdrawn is None else "Deleted"
