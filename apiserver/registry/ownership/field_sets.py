"""Sets of fields, and their encoding as `fieldsV1`.

A path's steps are spelled as in `fieldsV1`: `f:name` for a field, `k:{"name":"web"}` for an item of a list with keys,
and `v:"value"` for an item of a set.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import json

from apiserver.model.objects import Obj
from apiserver.registry.ownership.structure import Structure

Path = tuple[str, ...]
Fields = set[Path]

_ITSELF = "."  # marks a field that is in the set together with some of its parts


def path_of(dotted: str) -> Path:
    return tuple(f"f:{name}" for name in dotted.lstrip(".").split("."))


def encoded(fields: Fields) -> Obj:
    tree: Obj = {}
    parents = {path[:depth] for path in fields for depth in range(1, len(path))}
    for path in sorted(fields):
        node = tree
        for step in path:
            node = node.setdefault(step, {})
        if path in parents:
            node[_ITSELF] = {}
    return tree


def decoded(tree: Any, above: Path = ()) -> Iterator[Path]:
    """Yield the fields of a `fieldsV1`. Raises ValueError if it is malformed."""
    if type(tree) is not dict:
        raise ValueError("fieldsV1 must hold only objects")
    if above and (not tree or _ITSELF in tree):
        yield above
    for step, inner in tree.items():
        if step[:2] in ("f:", "k:", "v:"):
            yield from decoded(inner, (*above, step))
        elif step != _ITSELF:
            raise ValueError(f"{step!r} is not a step of a path")


def outside(fields: Iterable[Path], ignored: Iterable[Path]) -> Fields:
    """Return the fields that are neither ignored nor parts of an ignored field."""
    kept = set(fields)
    for prefix in ignored:
        kept = {path for path in kept if path[: len(prefix)] != prefix}
    return kept


def with_declared_parents(fields: Fields, structure: Structure) -> Fields:
    """Add each declared field of which the set has a part, so that the field goes when its last owned part does."""
    found = set(fields)
    for path in fields:
        holder = structure
        for depth, step in enumerate(path[:-1], 1):
            if step[0] == "f" and step[2:] in holder.declared:
                found.add(path[:depth])
            holder = holder.of_step(step)
    return found


def within(path: Path, structure: Structure) -> Path:
    """Cut a path short where it enters a value that a change of the schema has made atomic."""
    for depth, step in enumerate(path):
        if not (structure.is_mapping or structure.item):
            return path[:depth]
        if step[0] == "f" and not (step[2:] in structure.declared or structure.other):
            break
        structure = structure.of_step(step)
    return path


def spelled(path: Path) -> str:
    """Format a path as upstream's messages do: .spec.containers[name="web"].image."""
    return "".join(map(_spelled_step, path))


def _spelled_step(step: str) -> str:
    if step[0] == "k":
        keys = (f"{name}={json.encode(value).decode()}" for name, value in json.decode(step[2:]).items())
        return f"[{','.join(keys)}]"
    return f".{step[2:]}" if step[0] == "f" else f"[={step[2:]}]"
