"""Kubernetes objects in their JSON shape. Once stored they are shared, so nobody changes one."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice
from types import MappingProxyType
from typing import Any, TypeVar, cast

A = TypeVar("A")
B = TypeVar("B")
T = TypeVar("T")

Obj = dict[str, Any]
Labels = dict[str, str]

EMPTY = cast(Obj, MappingProxyType({}))

OWNER_ABSENT = "schedlab/owner-absent"  # marks an object from a dump that does not include its owner
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

_PAIRS = [f"{number:02}" for number in range(60)]


def object_key(namespace: str, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


def key_of(obj: Obj) -> str:
    metadata = obj["metadata"]
    name: str = metadata["name"]
    return f"{namespace}/{name}" if (namespace := metadata.get("namespace")) else name


def with_metadata(obj: Obj, **fields: Any) -> Obj:
    return {**obj, "metadata": {**obj["metadata"], **fields}}


def controller_of(obj: Obj) -> Obj | None:
    """Return the owner reference that is marked as the controller, if there is one."""
    references: Sequence[Obj] = obj["metadata"].get("ownerReferences") or ()
    for reference in references:
        if reference.get("controller"):
            return reference
    return None


def controller_reference(owner: Obj) -> Obj:
    return {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": True,
        "blockOwnerDeletion": True,
    }


def condition_of(obj: Obj, type_: str) -> Obj | None:
    conditions: Sequence[Obj] = (obj.get("status") or EMPTY).get("conditions") or ()
    for condition in conditions:
        if condition.get("type") == type_:
            return condition
    return None


def conditions_with(obj: Obj, *changed: Obj) -> list[Obj]:
    """Return the object's conditions, with `changed` in place of the conditions of the same types."""
    existing = (obj.get("status") or EMPTY).get("conditions")
    if not existing:
        return list(changed)
    types = [condition["type"] for condition in changed]
    return [*changed, *(condition for condition in existing if condition.get("type") not in types)]


def merge_patch(target: Any, patch: Any) -> Any:
    """Apply a JSON merge patch (RFC 7386). The result shares with `target` whatever the patch leaves alone."""
    if type(patch) is not dict:
        return patch
    merged = dict(target) if type(target) is dict else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        elif type(value) is dict:
            merged[key] = merge_patch(merged.get(key), value)
        else:
            merged[key] = value
    return merged


def reusing_last(work: Callable[[A, B], T]) -> Callable[[A, B], T]:
    """Memoise the last two calls of `work`, whose arguments need not be hashable.

    A job's pods change in step, so they come with equal arguments and can share one result. Two calls are kept because
    a wide job's first pods may end while a rate limit still lets its last pods start.
    """
    last: tuple[object, Any] = None, None
    before_last = last

    def reusing(first: A, second: B) -> T:
        nonlocal last, before_last
        if (found := last)[0] != (arguments := (first, second)):
            if (found := before_last)[0] != arguments:
                found = arguments, work(first, second)
            last, before_last = found, last
        return found[1]

    return reusing


def level_sizes(value: Any) -> Iterator[int]:
    """Yield how many objects and lists there are at each level of nesting, from the outside in."""
    level = [value] if type(value) in (dict, list) else []
    while level:
        yield len(level)
        children = (child for parent in level for child in (parent.values() if type(parent) is dict else parent))
        level = [child for child in children if type(child) in (dict, list)]


def is_deeper_than(levels: int, value: Any) -> bool:
    return any(islice(level_sizes(value), levels, None))


@lru_cache(maxsize=256)
def format_timestamp(unix_seconds: int) -> str:
    day, second = divmod(unix_seconds, 86400)
    return f"{_date_of(day)}T{_PAIRS[second // 3600]}:{_PAIRS[second // 60 % 60]}:{_PAIRS[second % 60]}Z"


@lru_cache(maxsize=16)
def _date_of(unix_day: int) -> str:
    return datetime.fromtimestamp(unix_day * 86400, UTC).date().isoformat()


def parse_timestamp(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
