"""Compares, merges and prunes values part by part, by the rules of upstream's structured-merge-diff."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import json

from apiserver.registry.ownership.field_sets import Fields, Path, spelled
from apiserver.registry.ownership.structure import Structure

_ABSENT: Any = object()  # differs from null, which is a value
_encode = json.Encoder(order="sorted").encode


class Difference(NamedTuple):
    """The fields in which a new value differs from an old one."""

    written: Fields  # added or modified
    removed: Fields


def with_zeros(value: Any, structure: Structure) -> Any:
    """Return a value as upstream holds it, with the empty fields that Go does not leave out."""
    if not structure.divides(value):
        return value
    if structure.item:
        return [with_zeros(item, structure.item) for item in value]
    return {key: with_zeros(each, structure.of_key(key)) for key, each in (structure.zeros | value).items()}


def faults(value: Any, structure: Structure, path: Path = ()) -> Iterator[str]:
    """Say what keeps an applied configuration from being merged."""
    if type(value) is dict and structure.is_mapping and not structure.other:
        unknown = (key for key in value if key not in structure.declared)
        yield from (f"{spelled(path)}.{key}: field not declared in schema" for key in unknown)
    elif type(value) is list and structure.item and structure.list_keys:
        for index, item in enumerate(value):
            if type(item) is not dict or _item_step(item, structure) == "k:{}":
                yield f"{spelled(path)}: element {index}: has none of the key fields {', '.join(structure.list_keys)}"
    for step, part in _parts(value, structure).items():
        if type(part) is tuple:
            yield f"{spelled(path)}: duplicate entries for key {spelled((step,))}"
        else:
            yield from faults(part, structure.of_step(step), (*path, step))


def fields_of(value: Any, structure: Structure, above: Path = ()) -> Fields:
    """Return the fields that an applier of the value owns. It owns the parts of a declared field, and not the field."""
    fields: Fields = set()
    for step, part in _parts(value, structure).items():
        inner, path = structure.of_step(step), (*above, step)
        fields |= fields_of(part, inner, path)
        if not (step[0] == "f" and step[2:] in structure.declared and inner.divides(part) and part != {}):
            fields.add(path)
    return fields


def difference(old: Any, new: Any, structure: Structure) -> Difference:
    found = Difference(set(), set())

    def compare(old: Any, new: Any, structure: Structure, path: Path) -> None:
        if old == new:
            return
        before, after = _parts(old, structure), _parts(new, structure)
        if new is _ABSENT:
            found.removed.add(path)
        elif not (before or after) or not all(each is None or structure.divides(each) for each in (old, new)):
            found.written.add(path)
        for step in before | after:
            compare(before.get(step, _ABSENT), after.get(step, _ABSENT), structure.of_step(step), (*path, step))

    compare(old, new, structure, ())
    return found


def merged(live: Any, applied: Any, structure: Structure) -> Any:
    """Merge an applied configuration into a value. The result shares with both."""
    if not structure.divides(live) or not live or not (applied is None or structure.divides(applied)):
        return applied
    if structure.item:
        return _merged_list(live, applied or [], structure)
    changes = (applied or {}).items()
    return live | {key: merged(live.get(key), each, structure.of_key(key)) for key, each in changes}


def _merged_list(live: list[Any], applied: list[Any], structure: Structure) -> list[Any]:
    """Merge two lists. The applied items take the applied order, and the others stay behind those they followed."""
    present, wanted = _parts(live, structure), _parts(applied, structure)
    waiting, items = deque(wanted), []
    shared = deque(step for step in wanted if step in present)

    def take_up_to(last: str | None) -> None:
        while waiting:
            step = waiting.popleft()
            items.append(merged(present.get(step), wanted[step], structure.of_step(step)))
            if step == last:
                return

    for item in live:
        if (step := _item_step(item, structure)) not in wanted:
            items.append(item)
        elif shared and step == shared[0]:
            take_up_to(shared.popleft())
    take_up_to(None)
    return items


def without(value: Any, structure: Structure, fields: Fields) -> Any:
    """Remove fields from a value. A mapping or a list that loses its last part becomes null."""
    parents = {path[:depth] for path in fields for depth in range(len(path))}

    def pruned(value: Any, structure: Structure, path: Path) -> Any:
        if path not in parents or not structure.divides(value):
            return value
        if structure.item:
            items = ((item, (*path, _item_step(item, structure))) for item in value)
            return [pruned(item, structure.item, inner) for item, inner in items if inner not in fields] or None
        keys = ((key, (*path, f"f:{key}")) for key in value)
        kept = {key: pruned(value[key], structure.of_key(key), inner) for key, inner in keys if inner not in fields}
        return kept or None

    return pruned(value, structure, ())


def _parts(value: Any, structure: Structure) -> dict[str, Any]:
    """Return a value's parts by their steps. Items that share a key count as one atomic part, and come as a tuple."""
    if not structure.divides(value):
        return {}
    if not structure.item:
        return {f"f:{key}": each for key, each in value.items()}
    alike: dict[str, list[Any]] = {}
    for item in value:
        alike.setdefault(_item_step(item, structure), []).append(item)
    return {step: items[0] if len(items) == 1 else tuple(items) for step, items in alike.items()}


def _item_step(item: Any, structure: Structure) -> str:
    if not (structure.list_keys and type(item) is dict):
        return f"v:{_encode(item).decode()}"
    keys = ((key, item.get(key, default)) for key, default in structure.list_keys.items())
    return f"k:{_encode({key: value for key, value in keys if value is not None}).decode()}"
