"""Slurm's lists of hosts, generic resources and features, and their names in Kubernetes."""

import math
import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from apiserver.model.core.gpus.values import WHOLE
from apiserver.model.values.quantity import GPU

MAX_HOSTS = 200_000
FEATURE_LABELS, GPU_TYPE_LABELS, GRES, LICENSE = "feature.schedlab/", "gpu-type.schedlab/", "gres/", "license/"
SLURM_PREFIXES = FEATURE_LABELS, GPU_TYPE_LABELS, GRES, LICENSE

_HOST = re.compile(r"(?:[^,\s\[\]]|\[[0-9]{1,9}(?:-[0-9]{1,9})?(?:,[0-9]{1,9}(?:-[0-9]{1,9})?)*\])+")
_COUNT = re.compile(r"([0-9]{1,15}(?:\.[0-9]+)?)([KMGTP]?)", re.IGNORECASE)
_GRES_PREFIX = re.compile(r"(?:PER_(?:NODE|JOB):)?(?:gres[:/])?")
_GPU_PLUGIN_ID = "7696487"  # the name "gpu" as Slurm hashes it, which old logs have in its place
_MOST_ALTERNATIVES = 64


class Gres(NamedTuple):
    """One entry of a list of generic resources."""

    name: str
    type: str
    units: int
    is_consumed: bool = True

    @property
    def resource(self) -> str:
        return GPU if self.name == "gpu" else key_for(GRES, self.name)

    @property
    def amount(self) -> int:
        return self.units * WHOLE if self.name == "gpu" else self.units


def key_for(prefix: str, word: str) -> str:
    """Return the label or resource that stands for a feature, a type of GPU or a generic resource."""
    return prefix + (re.sub(r"[^-\w.]", "_", word, flags=re.ASCII)[:63].strip("-_.") or "unnamed")


def parse_hosts(text: str) -> list[str]:
    """Parse a list such as `login,rack[1-2]-n[01-16,20]` into its names."""
    if _HOST.sub("", text).replace(",", "").strip():
        raise ValueError(f"{text!r} is not a list of hosts, such as cpu-[0-15],gpu-0")
    names: list[str] = []
    for pattern in _HOST.findall(text):
        pieces = re.split(r"\[(.*?)\]", pattern)
        groups = [_ranges(piece) for piece in pieces[1::2]]
        if len(names) + math.prod(sum(len(numbers) for numbers, _ in ranges) for ranges in groups) > MAX_HOSTS:
            raise ValueError(f"{text!r} has more hosts than the limit of {MAX_HOSTS:,}")
        written = ([str(each).zfill(width) for numbers, width in ranges for each in numbers] for ranges in groups)
        names += ["".join(map(str.__add__, pieces[::2], (*chosen, ""))) for chosen in product(*written)]
    return names


def _ranges(text: str) -> list[tuple[range, int]]:
    """Return each range between one pair of brackets, with the number of digits that it is padded to."""
    ends = (each.partition("-") for each in text.split(","))
    ranges = [(range(int(low), int(high or low) + 1), len(low)) for low, _, high in ends]
    if not all(numbers for numbers, _ in ranges):
        raise ValueError(f"[{text}] has a range that ends before it begins")
    return ranges


def parse_gres(text: str) -> Iterator[Gres]:
    """Parse a list such as `gpu:a100:4(S:0-1),fpga`. An entry without a count has one."""
    for entry in filter(None, map(str.strip, re.sub(r"\([^)]*\)", "", text).split(","))):
        name, *words = re.split("[:=]", _GRES_PREFIX.sub("", entry, count=1))
        count = 1
        if words and (match := _COUNT.fullmatch(words[-1])):
            count = round(float(match[1]) * 1024 ** " KMGTP".index(match[2].upper() or " "))
            words.pop()
        types = [word for word in words if word != "no_consume"]
        if not name or len(types) > 1 or not all(word[:1].isalnum() for word in types):
            raise ValueError(f"{entry!r} is not a generic resource, such as gpu:4 or gpu:a100:4")
        yield Gres("gpu" if name == _GPU_PLUGIN_ID else name.lower(), "".join(types), count, types == words)


def parse_constraint(text: str) -> list[tuple[str, ...]] | None:
    """Return the sets of features that satisfy `a&(b|c)`. As in Slurm, `&` and `|` apply from left to right.

    None stands for a constraint that no rule about a single node can express, such as `[a|b]` or `a*2`.
    """
    if re.search(r"[\[\]*!]", text):
        return None
    outer: list[tuple[list[tuple[str, ...]], str]] = []
    found, operator = list[tuple[str, ...]](), "|"
    for token in re.findall(r"[&|,()]|[^&|,()\s]+", text):
        if token in "&|,":
            operator = token
        elif token == "(":
            outer.append((found, operator))
            found, operator = [], "|"
        elif token == ")" and not outer:
            return None
        else:
            operand = found if token == ")" else [(token,)]
            found, operator = outer.pop() if token == ")" else (found, operator)
            found = found + operand if operator == "|" else [first + second for first in found for second in operand]
            if len(found) > _MOST_ALTERNATIVES:
                return None
    return None if outer else found
