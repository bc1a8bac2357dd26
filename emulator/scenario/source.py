"""Where a scenario came from, and what it has to say about itself."""

from dataclasses import dataclass, field
from pathlib import Path

from apiserver.model.input.fields import Field
from apiserver.model.kinds import KINDS, Kinds


@dataclass
class Source:
    folder: Path
    warnings: list[str] = field(default_factory=list)
    kinds: Kinds = field(default_factory=KINDS.copy)  # with those that its manifests have defined so far
    _said: set[str] = field(default_factory=set)

    def warn(self, about: Field, text: str) -> None:
        if self.is_first(warning := f"{about.place}: {text}"):
            self.warnings.append(warning)

    def is_first(self, topic: str) -> bool:
        """True once for each topic."""
        is_new = topic not in self._said
        self._said.add(topic)
        return is_new

    def path(self, named: Field) -> Path:
        return self.folder / named.text()
