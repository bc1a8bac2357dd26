"""The sla plugin."""

from contextlib import suppress
from math import inf

from apiserver.model.input.fields import Field
from apiserver.model.objects import EMPTY, parse_timestamp
from apiserver.model.values.duration import parse_duration
from schedulers.engines.volcano.api import Job, Plugin, Snapshot

_KEY = "sla-waiting-time"


class Sla(Plugin):
    """Puts the job with the earliest deadline first, and lets an overdue job past the plugins of later tiers."""

    arguments = (_KEY,)

    def __init__(self, args: Field) -> None:
        super().__init__(args)
        self._waiting_time = args[_KEY].duration(0) or inf

    def open(self, snapshot: Snapshot) -> None:
        self._now = snapshot.now
        deadlines = (self.job_order(job) for job in snapshot.jobs if job.pending or job.phase == "Pending")
        if (soonest := min((each for each in deadlines if each > self._now), default=inf)) < inf:
            snapshot.wake_at(soonest)

    def job_order(self, job: Job) -> float:
        annotations = (job.raw["metadata"].get("annotations") if job.raw else None) or EMPTY
        for key in (f"volcano.sh/{_KEY}", _KEY):
            with suppress(KeyError, ValueError):  # upstream ignores an annotation that is not a positive duration
                if (waiting_time := parse_duration(annotations[key])) > 0:
                    return parse_timestamp(job.age[0]) + waiting_time
        return parse_timestamp(job.age[0]) + self._waiting_time

    def job_overdue(self, job: Job) -> bool:
        return self.job_order(job) <= self._now
