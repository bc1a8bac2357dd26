"""The state that the readers of one scenario share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from apiserver.model.core.node import Node
from apiserver.model.input.fields import Field
from apiserver.model.kinds import Kinds
from apiserver.model.objects import Obj
from apiserver.model.requests import Request
from apiserver.model.schema.conformance import Path as FieldPath
from emulator.spec.node_group import NodeGroup


class ManifestRules(NamedTuple):
    """What an add-on knows of manifests beyond what its API server checks."""

    # By resource: the types of the top-level fields, which let a number be quoted or not. A Struct is a mapping.
    field_types: Mapping[str, Mapping[str, type]] = {}
    # Yields the path of each field of a manifest that has no effect, with a warning.
    idle_fields: Callable[[Obj], Iterable[tuple[FieldPath, str]]] | None = None
    refuse_unserved: Callable[[Field], None] | None = None  # may fail with advice for a manifest whose kind is unknown
    # May change a dump's objects in place. Yields the resource and key of each object that they need.
    ready_dump: Callable[[Sequence[Request]], Iterable[tuple[str, str]]] | None = None


@dataclass
class Source:
    """A scenario's folder, against which its paths resolve, and the warnings and kinds found in it so far."""

    folder: Path
    kinds: Kinds  # includes the custom kinds that manifests have defined so far
    rules: Sequence[ManifestRules]
    warnings: list[str] = field(default_factory=list)
    node_groups: list[NodeGroup] = field(default_factory=list)
    calendar: float | None = None  # the date of time 0 as Unix time, if a dump sets it
    manifest_nodes: list[Node] = field(default_factory=list)  # known by the time that the add-ons' keys are read
    offered: set[str] = field(default_factory=set)  # the pools' labels and resources, and Slurm's licenses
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
