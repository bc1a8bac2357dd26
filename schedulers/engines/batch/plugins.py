"""Users' plugins for the slurm, lsf and yarn engines."""

from pathlib import Path

from apiserver.model.core.node import Node
from apiserver.model.input.fields import Field
from schedulers.engines.batch.jobs import Job
from schedulers.extensions import locate

ENTRY_POINTS = "schedlab.batch_plugins"


class BatchPlugin:
    """Define any of the three."""

    def refuse(self, job: Job) -> str | None:
        """Why the job is not to be let in."""
        return None

    def priority(self, job: Job) -> float:
        """Added to the job's priority within its queue. The highest goes first."""
        return 0.0

    def rank(self, job: Job, node: Node) -> float:
        """Nodes are filled from the highest rank down. The engine's own order settles ties."""
        return 0.0


def read_plugins(field: Field, folder: Path) -> tuple[str, ...]:
    """A list, or names with commas between them."""
    if isinstance(field.value, list):
        names = field.entries()
    else:
        words = field.text("").replace(",", " ").split()
        names = [Field(word, field.source, field.line, field.path) for word in words]
    return tuple(locate(name, folder, {}, ENTRY_POINTS, BatchPlugin) for name in names)
