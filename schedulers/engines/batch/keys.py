"""Reads settings as Slurm and LSF spell them. Keys may be in any case, and those that are never read are reported."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

from apiserver.model.core.node import POOL_LABEL, Node
from apiserver.model.input.fields import Field, suggestion
from apiserver.model.input.text_files import read_text
from apiserver.model.values.duration import MAX_SECONDS
from schedulers.cell import Mask
from schedulers.engine import ConfigSource
from schedulers.engines.batch.jobs import NodeResources

_YES, _NO = ("yes", "y", "true", "1"), ("no", "n", "false", "0")
_HOST = re.compile(r"(?:[^,\s\[\]]|\[[0-9]{1,9}(?:[-,][0-9]{1,9})*\])+")
_SLURM_TIME = re.compile(r"(?:([0-9]{1,9})-)?([0-9]{1,12})(?::([0-9]{1,9}))?(?::([0-9]{1,9}(?:\.[0-9]+)?))?")


class Keys:
    """The keys of one section or record. It remembers which were read, and the last of a repeated key wins."""

    def __init__(self, fields: Iterable[tuple[str, Field]], section: Field, defaults: Iterable[tuple[str, Field]] = ()):
        self.section = section
        own = list(fields)
        self._fields = {key.lower(): (key, field) for key, field in (*defaults, *own)}
        self._overridden = [(key.lower(), field) for key, field in own if self._fields[key.lower()][1] is not field]
        self._read: set[str] = set()

    def __getitem__(self, key: str) -> Field:
        self._read.add(key.lower())
        if found := self._fields.get(key.lower()):
            return found[1]
        return Field(None, self.section.source, self.section.line, key)

    def accept(self, keys: Iterable[str]) -> None:
        """Count these keys as read, as they take effect elsewhere."""
        self._read.update(map(str.lower, keys))

    def has(self, key: str) -> bool:
        """Return whether the key is there, as an option without a value may be."""
        return self[key].value is not False and key.lower() in self._fields

    def items(self) -> list[tuple[str, Field]]:
        return list(self._fields.values())

    def flag(self, key: str, default: bool = False) -> bool:
        word = self[key].text("yes" if default else "no").lower()
        return word in _YES if word in _YES + _NO else self[key].fail(f"{word!r} is neither YES nor NO")

    def words(self, key: str) -> list[str]:
        field = self[key]
        if isinstance(field.value, list):
            return [entry.text() for entry in field.entries()]
        return field.text("").replace(",", " ").split()

    def repeats(self) -> list[tuple[Field, Field]]:
        """Return each setting that was read and is given again with another value, paired with the one that wins."""
        pairs = ((field, self._fields[key][1]) for key, field in self._overridden if key in self._read)
        return [(field, last) for field, last in pairs if str(field.plain()) != str(last.plain())]

    def unread(self) -> list[str]:
        return [key for lower, (key, _) in self._fields.items() if lower not in self._read]


def warn_of_unread(source: ConfigSource, keys: Iterable[str]) -> None:
    if names := ", ".join(dict.fromkeys(keys)):
        source.warn(source.config, f"these keys have no effect here: {names}")


def warn_of_unknown(
    source: ConfigSource, field: Field, names: Iterable[str], known: Collection[str], kind: str
) -> None:
    for name in names:
        if name not in known:
            source.warn(field, f"{name!r} is not {kind}, and has no effect. {suggestion(name, known)}")


def warn_of_repeats(source: ConfigSource, sections: Iterable[Keys]) -> None:
    for keys in sections:
        for field, last in keys.repeats():
            _warn_of_repeat(source, field, last)


def warn_of_repeated_names(source: ConfigSource, names: Iterable[Field]) -> None:
    """Warn of each record that a later record of the same name replaces."""
    latest: dict[str, Field] = {}
    for name in names:
        if earlier := latest.get(name.text()):
            _warn_of_repeat(source, earlier, name)
        latest[name.text()] = name


def _warn_of_repeat(source: ConfigSource, earlier: Field, later: Field) -> None:
    source.warn(earlier, f"has no effect: it is given again at {replace(later, path='').place}, and the last one wins")


def text_of(field: Field, folder: Path) -> tuple[str, str, Path]:
    """Return a configuration's text, its name for messages, and the folder that its paths start from.

    The field names a file, or is itself the text if it has several lines.
    """
    if "\n" in (text := field.text()):
        return text, field.place, folder
    return read_text(folder / text, field), str(folder / text), (folder / text).parent


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, without comments. A line that ends in a backslash is joined to the next."""
    joined, first = "", 0
    for number, line in enumerate([*text.split("\n"), ""], 1):
        line, first = line.partition("#")[0].strip(), first if joined else number
        joined += line.removesuffix("\\")
        if not line.endswith("\\") and joined:
            yield first, joined
            joined = ""


def parse_slurm_time(value: object) -> float:
    """Parse MIN, MIN:SEC, H:MIN:SEC, DAYS-H, DAYS-H:MIN or DAYS-H:MIN:SEC into seconds."""
    if (text := str(value).strip()).upper() in ("INFINITE", "UNLIMITED", "-1"):
        return inf
    if not (match := _SLURM_TIME.fullmatch(text)):
        raise ValueError(f"{text!r} is not a time, such as 30 (minutes), 04:00:00 or 7-0")
    days, *parts = match.groups()
    units = (3600, 60, 1) if days or parts[2] else (60, 1, 0)
    seconds = int(days or 0) * 86400 + sum(float(part or 0) * unit for part, unit in zip(parts, units, strict=True))
    if seconds > MAX_SECONDS:
        raise ValueError(f"{text!r} is longer than the limit of 100 years")
    return float(seconds)


@dataclass(frozen=True)
class Hosts:
    """A set of nodes, given by name as in `gpu-[0-3,7]`, or by the name of their pool."""

    patterns: tuple[str, ...]

    @classmethod
    def read(cls, field: Field) -> "Hosts | None":
        """Read a list of hosts. None stands for all nodes."""
        listed = isinstance(field.value, list)
        text = ",".join(entry.text() for entry in field.entries()) if listed else field.text("all")
        if _HOST.sub("", text).replace(",", "").strip():
            field.fail(f"{text!r} is not a list of hosts, such as cpu-[0-15],gpu-0")
        return None if text.lower() == "all" else cls(tuple(_HOST.findall(text)))

    def has(self, node: Node) -> bool:
        pool = node.labels.get(POOL_LABEL)
        return any(pattern == pool or _matches(pattern, node.name) for pattern in self.patterns)

    def names(self, name: str) -> bool:
        return any(_matches(pattern, name) for pattern in self.patterns)

    def unmatched(self, nodes: list[Node]) -> list[str]:
        return [pattern for pattern in self.patterns if not any(map(Hosts((pattern,)).has, nodes))]

    def mask(self, free: NodeResources) -> Mask:
        return free.view.cell.per_node(self, self.has)


def node_name(host: str) -> str:
    """Return a host's name as Kubernetes allows it, which has no capitals and no underscores."""
    return host.lower().replace("_", "-")


def _matches(pattern: str, name: str) -> bool:
    pieces = re.split(r"\[(.*?)\]", node_name(pattern))
    match = re.fullmatch("([0-9]{1,9})".join(map(re.escape, pieces[::2])), name)
    return match is not None and all(map(_in_ranges, match.groups(), pieces[1::2]))


def _in_ranges(digits: str, ranges: str) -> bool:
    return any(
        int(low) <= int(digits) <= int(high or low) and digits == str(int(digits)).zfill(len(low))
        for low, _, high in (each.partition("-") for each in ranges.split(","))
    )
