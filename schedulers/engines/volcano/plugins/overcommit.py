"""The overcommit plugin."""

from apiserver.model.input.fields import Field
from apiserver.model.values.quantity import Resources, add_resources
from schedulers.engines.volcano.api import Job, Plugin, Snapshot
from schedulers.engines.volcano.jobs import fits_within

_FACTOR = 1.2


class Overcommit(Plugin):
    """Enqueues jobs only while their minimums, with what is in use, fit in a multiple of the cluster's resources."""

    arguments = ("overcommit-factor",)

    def __init__(self, args: Field) -> None:
        super().__init__(args)
        factor = args["overcommit-factor"].number(_FACTOR)
        self._factor = factor if factor >= 1 else _FACTOR
        self._idle: Resources = {}
        self._inqueue: Resources = {}

    def open(self, snapshot: Snapshot) -> None:
        self._idle = {name: round(total * self._factor) - snapshot.used[name] for name, total in snapshot.total.items()}
        self._inqueue = {}
        for queue in snapshot.queues:
            add_resources(self._inqueue, queue.reserved.in_cluster)

    def refuse_enqueue(self, job: Job) -> str | None:
        return None if fits_within(self._inqueue, job.min_resources, self._idle) else "resource in cluster is overused"

    def job_enqueued(self, job: Job) -> None:
        add_resources(self._inqueue, job.without_gated(job.min_resources))
