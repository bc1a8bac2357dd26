"""Where a scenario came from, and what it has to say about itself."""

from dataclasses import dataclass, field
from pathlib import Path

from apiserver.model.fields import Field
from apiserver.model.kinds import KINDS, Kinds


@dataclass
class Source:
    folder: Path
    warnings: list[str] = field(default_factory=list)
    kinds: Kinds = field(default_factory=KINDS.copy)  # with those that its manifests have defined so far

    def warn(self, about: Field, text: str) -> None:
        if (warning := f"{about.place}: {text}") not in self.warnings:
            self.warnings.append(warning)

    def path(self, named: Field) -> Path:
        return self.folder / named.text()
