"""Paginated lists. Every page of a list shows the objects at the same resourceVersion."""

import base64
from bisect import bisect_left, bisect_right
from functools import lru_cache

from msgspec import DecodeError, Struct, json

from apiserver.model import errors
from apiserver.model.errors import ApiError
from apiserver.model.objects import Obj
from apiserver.registry.read.filters import Filter
from apiserver.registry.read.watch_cache import WatchCache

_SNAPSHOTS_KEPT = 4  # older snapshots are rebuilt from the watch history, as far back as it reaches


class _Token(Struct):
    format: int
    version: int
    after: str


class Pager:
    """Serves `limit` and `continue` from sorted snapshots of the watch cache."""

    def __init__(self, cache: WatchCache) -> None:
        self._cache = cache
        self._snapshot = lru_cache(_SNAPSHOTS_KEPT)(self._take_snapshot)

    def page(
        self, resource: str, namespace: str, wanted: Filter | None, version: int, limit: int, token: str
    ) -> tuple[list[Obj], Obj]:
        """Return a page's items in the order of their keys, and the list's metadata. A limit of 0 means no limit."""
        start = _read_token(token) if token else _Token(1, version, "")
        keys, objects = self._snapshot(resource, start.version)
        metadata: Obj = {"resourceVersion": str(start.version)}
        items: list[Obj] = []
        first = bisect_right(keys, max(start.after, f"{namespace}/" if namespace else ""))
        end = bisect_left(keys, f"{namespace}0") if namespace else len(keys)  # "0" comes next after "/"
        for index in range(first, end):
            if wanted is None or wanted.matches(objects[keys[index]]):
                if limit and len(items) == limit:
                    metadata["continue"] = _write_token(_Token(1, start.version, keys[index - 1]))
                    if wanted is None:  # upstream does not count under a selector either
                        metadata["remainingItemCount"] = end - index
                    break
                items.append(objects[keys[index]])
        return items, metadata

    def _take_snapshot(self, resource: str, version: int) -> tuple[list[str], dict[str, Obj]]:
        objects = self._cache.objects_at(resource, version)
        if objects is None:
            raise ApiError(410, "Expired", "The resourceVersion of the list is too old. Start a new list")
        return sorted(objects), objects


def _write_token(token: _Token) -> str:
    return base64.urlsafe_b64encode(json.encode(token)).decode().rstrip("=")


def _read_token(text: str) -> _Token:
    try:
        return json.decode(base64.urlsafe_b64decode(text + "=="), type=_Token)
    except (ValueError, DecodeError) as error:
        raise errors.bad_request(f"invalid continue token: {error}") from None
