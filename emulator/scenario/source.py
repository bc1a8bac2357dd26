"""The state that the readers of one scenario share."""

from dataclasses import dataclass, field
from pathlib import Path

from apiserver.model.input.fields import Field
from apiserver.model.kinds import KINDS, Kinds


@dataclass
class Source:
    """A scenario's folder, against which its paths resolve, and the warnings and kinds found in it so far."""

    folder: Path
    warnings: list[str] = field(default_factory=list)
    kinds: Kinds = field(default_factory=KINDS.copy)  # includes the custom kinds that manifests have defined so far
    _topics: set[str] = field(default_factory=set)

    def warn(self, about: Field, text: str) -> None:
        if self.is_first(warning := f"{about.place}: {text}"):
            self.warnings.append(warning)

    def is_first(self, topic: str) -> bool:
        """Return True the first time that a topic comes up, and False after that."""
        is_new = topic not in self._topics
        self._topics.add(topic)
        return is_new

    def path(self, named: Field) -> Path:
        return self.folder / named.text()
