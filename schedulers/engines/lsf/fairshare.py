"""LSF's dynamic priority: a user's shares, divided by what the user has used, is using and has reserved in a queue."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from math import log10

from schedulers.engines.batch.jobs import Job, Run
from schedulers.engines.batch.usage import DecayingUsage
from schedulers.engines.lsf.settings import LsfSettings, Queue

_HOUR = 3600.0
_LEAST_LOAD = 0.01


def shares_of(queue: Queue, user: str) -> int:
    return queue.shares.get(user, queue.shares.get("default", queue.shares.get("others", 0)))


class Fairshare:
    """Keeps each user's CPU time in each queue, and orders a queue's jobs by their users' dynamic priority."""

    def __init__(self, settings: LsfSettings) -> None:
        self._settings = settings
        self._cpu_time = DecayingUsage(settings.hist_hours * _HOUR * log10(2))  # a tenth is left after HIST_HOURS

    def charge(self, job: Job, cores: float, now: float) -> None:
        self._cpu_time.add_cores((job.queue, job.user), cores, now)

    def in_turn(
        self, queue: Queue, jobs: list[Job], runs: Iterable[Run], reserved: dict[Job, float], now: float
    ) -> Iterator[Job]:
        """Yield the next job of the user who has the highest priority, which is updated after each job."""
        settings, by_user = self._settings, defaultdict[str, deque[Job]](deque)
        for job in jobs:
            by_user[job.user].append(job)
        load = {
            user: self._cpu_time.of((queue.name, user), now) / _HOUR * settings.cpu_time_factor
            + settings.run_job_factor
            for user in by_user
        }
        for run in runs:
            if run.job.queue == queue.name and run.job.user in load:
                load[run.job.user] += run.run_time(now) / _HOUR * settings.run_time_factor
                load[run.job.user] += run.total.get("cpu", 0) / 1000 * settings.run_job_factor
        for job, slots in reserved.items():
            if job.queue == queue.name and job.user in load:
                load[job.user] += slots * settings.run_job_factor
        while by_user:
            user = min(by_user, key=lambda u: (-shares_of(queue, u) / max(load[u], _LEAST_LOAD), by_user[u][0].order))
            job = by_user[user].popleft()
            slots = job.total.get("cpu", 0) / 1000
            yield job
            load[user] += reserved.get(job, 0.0 if job.waiting else slots) * settings.run_job_factor
            if not by_user[user]:
                del by_user[user]
