"""One job of a recorded trace, whatever its format."""

from typing import NamedTuple

from apiserver.model.objects import Obj
from apiserver.model.values.quantity import Resources


class TraceJob(NamedTuple):
    """One job of a trace. Times are in seconds."""

    name: str
    submitted: float
    duration: float | None  # None means that the job runs for ever
    requests: Resources  # of each task
    tasks: int = 1
    template: Obj | None = None  # merged into each pod
