"""Where a scenario came from, and what it has to say about itself."""

from dataclasses import dataclass, field
from pathlib import Path

from apiserver.model.fields import Field


@dataclass
class Source:
    folder: Path
    warnings: list[str] = field(default_factory=list)

    def warn(self, about: Field, text: str) -> None:
        if (warning := f"{about.place}: {text}") not in self.warnings:
            self.warnings.append(warning)

    def path(self, named: Field) -> Path:
        return self.folder / named.text()
