"""One job of a recorded trace, whatever its format, and what became of the trace's rows."""

from typing import NamedTuple

from apiserver.model.objects import Obj
from apiserver.model.values.quantity import Resources

# The causes for which a row cannot run: each one's key in the result, and its words in a warning.
CAUSES = {
    "noSubmitTime": "with no submit time",
    "noRunTime": "with no run time",
    "noProcessors": "with no processors",
    "invalid": "with an invalid value",
    "total": "with a total",
    "unknownProfile": "with a profile whose run time cannot be worked out",
}


class TraceJob(NamedTuple):
    """One job of a trace. Times are in seconds."""

    name: str
    submitted: float
    duration: float | None  # None means that the job runs for ever
    requests: Resources  # of each task
    tasks: int = 1
    template: Obj | None = None  # merged into each pod
