"""Users' plugins for the slurm, lsf and yarn engines."""

from pathlib import Path

from apiserver.model.core.node import Node
from apiserver.model.input.fields import Field
from schedulers.engines.batch.jobs import Job
from schedulers.extensions import locate

ENTRY_POINTS = "schedlab.batch_plugins"


class BatchPlugin:
    """The base class of a user's plugin, which may override any of the three methods."""

    def refuse(self, job: Job) -> str | None:
        """Return why the job is refused, or None to admit it."""
        return None

    def priority(self, job: Job) -> float:
        """Return a number that is added to the job's priority within its queue. The highest goes first."""
        return 0.0

    def rank(self, job: Job, node: Node) -> float:
        """Return the node's rank. Nodes are filled from the highest rank down, and the engine's order settles ties."""
        return 0.0


def read_plugins(field: Field, folder: Path) -> tuple[str, ...]:
    """Locate the plugins that a list names, or a text with commas between the names."""
    if isinstance(field.value, list):
        names = field.entries()
    else:
        words = field.text("").replace(",", " ").split()
        names = [Field(word, field.source, field.line, field.path) for word in words]
    return tuple(locate(name, folder, {}, ENTRY_POINTS, BatchPlugin) for name in names)
