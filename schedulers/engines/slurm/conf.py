"""Parses a slurm.conf, or the same keys in YAML."""

import re
from collections import defaultdict
from math import inf
from pathlib import Path

from apiserver.model.input.fields import Field
from schedulers.engine import ConfigSource
from schedulers.engines.batch.keys import Keys, logical_lines, text_of, warn_of_repeated_names, warn_of_repeats

PARTITION, NODE, NODE_SET, DOWN_NODES = "PartitionName", "NodeName", "NodeSet", "DownNodes"
QOS, ACCOUNT, USER = "QOSName", "AccountName", "UserName"  # these stand in for Slurm's accounting database
RECORDS = PARTITION, NODE, NODE_SET, DOWN_NODES, QOS, ACCOUNT, USER

_PLURALS = {"partitions": PARTITION, "nodes": NODE, "qos": QOS, "accounts": ACCOUNT, "users": USER}
_KINDS = {kind.lower(): kind for kind in RECORDS}
_PAIR = re.compile(r'\s*([\w/]+)\s*=\s*("[^"]*"|\S*)')
_DEEPEST_INCLUDE = 8

Pairs = list[tuple[str, Field]]


class Conf:
    """A configuration's global `keys`, and its `records` of partitions, nodes, QOSs, accounts and users."""

    def __init__(self, source: ConfigSource) -> None:
        self._settings: Pairs = []
        self._defaults: dict[str, Pairs] = defaultdict(list)
        self.records: dict[str, list[Keys]] = defaultdict(list)
        self.folder = source.folder
        if isinstance(source.config.value, dict):
            self._read_keys(source.config)
        elif source.config.given:
            self.folder = self._read_file(source.config, source.folder, 0)
        self.keys = Keys(self._settings, source.config)

    def unread(self) -> list[tuple[str, Field]]:
        sections = [self.keys, *(each for kind in RECORDS for each in self.records[kind])]
        return [(key, dict(keys.items())[key]) for keys in sections for key in keys.unread()]

    def warn_of_repeats(self, source: ConfigSource) -> None:
        warn_of_repeats(source, [self.keys, *(each for kind in RECORDS for each in self.records[kind])])
        for kind in (PARTITION, NODE_SET, QOS):
            warn_of_repeated_names(source, (each[kind] for each in self.records[kind]))

    def _read_keys(self, config: Field) -> None:
        for key, field in config.items():
            if kind := _KINDS.get(key.lower()) or _PLURALS.get(key.lower()):
                self._read_records(kind, field)
            else:
                self._settings.append((key, field))

    def _read_records(self, kind: str, field: Field) -> None:
        """Read records, given as the rest of a line, as keys, as a list of either, or as keys by name."""
        if isinstance(field.value, list):
            for entry in field.entries():
                self._read_records(kind, entry)
        elif not isinstance(field.value, dict):
            line = field.text()
            self._add(kind, _pairs(line if line.lower().startswith(f"{kind.lower()}=") else f"{kind}={line}", field))
        elif names := [key for key in field.value if key.lower() in ("name", kind.lower())]:
            self._add(kind, [(kind, field[names[0]]), *(item for item in field.items() if item[0] != names[0])])
        else:
            for name, keys in field.items():
                self._add(kind, [(kind, Field(name, keys.source, keys.line, keys.path)), *keys.items()])

    def _read_file(self, named: Field, folder: Path, depth: int) -> Path:
        if depth > _DEEPEST_INCLUDE:
            named.fail(f"files include each other more than {_DEEPEST_INCLUDE} deep. Does a file include itself?")
        text, name, folder = text_of(named, folder)
        for number, line in logical_lines(text):
            if re.match(r"include\s", line, re.IGNORECASE):
                self._read_file(Field(line.split(None, 1)[1].strip('"'), name, number), folder, depth + 1)
                continue
            pairs = _pairs(line, Field(None, name, number))
            if kind := _KINDS.get(pairs[0][0].lower()):
                self._add(kind, pairs)
            else:
                self._settings += pairs
        return folder

    def _add(self, kind: str, pairs: Pairs) -> None:
        name = pairs[0][1]
        if "=" in str(name.value):
            name.fail(f"{name.value!r} is not a name. Quote each value by itself, and not the whole line")
        if str(name.value).upper() == "DEFAULT":
            self._defaults[kind] += pairs[1:]
        else:
            self.records[kind].append(Keys(pairs, name, self._defaults[kind]))


def choice(field: Field, known: tuple[str, ...]) -> str:
    """Read one of the known words, in any case. The first is the default. YAML reads a bare NO as false."""
    words = {each.lower(): each for each in known} | ({"false": "NO", "true": "YES"} if "NO" in known else {})
    return words.get(field.text(known[0]).lower()) or field.choice(known)


def count_or_unlimited(field: Field) -> float:
    """Read a whole number, for which 0, -1, UNLIMITED and INFINITE mean no limit."""
    return inf if field.text("0").upper() in ("-1", "UNLIMITED", "INFINITE") else field.integer(0) or inf


def _pairs(line: str, section: Field) -> Pairs:
    pairs, position = [], 0
    while position < len(line.rstrip()):
        if not (match := _PAIR.match(line, position)):
            section.fail(f"expected Key=Value, and found {line[position:].split()[0][:40]!r}")
        pairs.append((match[1], Field(match[2].strip('"') or None, section.source, section.line, match[1])))
        position = match.end()
    return pairs
