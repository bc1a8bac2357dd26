"""Encodes objects. The long lists in a pod's spec are encoded once for all the pods, and states, that share them."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Raw, json, msgpack

T = TypeVar("T")

_LONG_LISTS = ("containers", "initContainers", "volumes", "tolerations")
_KEPT_RESULTS = 4096
_KEPT_LISTS = 8192
_LARGEST_BYTES = 2**14


def _reusing_lists(encode: Callable[[Any], bytes]) -> Callable[[Any], bytes]:
    known: dict[int, tuple[object, Raw]] = {}  # by `id`; an entry holds its list, so that no other can get the same id

    def learn(items: object) -> Raw:
        if len(encoded := Raw(encode(items))) <= _LARGEST_BYTES:
            if len(known) >= _KEPT_LISTS:
                known.clear()
            known[id(items)] = items, encoded
        return encoded

    def encode_stored(obj: Any) -> bytes:
        """Encode an object that nobody will change, as is true of all that is stored."""
        spec = obj.get("spec") if type(obj) is dict else None
        if type(spec) is not dict or "containers" not in spec:
            return encode(obj)
        obj, spec = obj.copy(), spec.copy()
        for name in _LONG_LISTS:
            if items := spec.get(name):
                spec[name] = entry[1] if (entry := known.get(id(items))) else learn(items)
        obj["spec"] = spec
        return encode(obj)

    return encode_stored


to_msgpack = _reusing_lists(msgpack.Encoder().encode)
to_json = _reusing_lists(json.Encoder().encode)


def cached_by_value(work: Callable[..., T]) -> Callable[..., T]:
    """Memoise `work` for arguments that need not be hashable. They are compared by their encoding."""
    known: dict[bytes, T] = {}

    def cached(*arguments: object) -> T:
        if (key := msgpack.encode(arguments)) not in known:
            if len(known) >= _KEPT_RESULTS:
                known.clear()
            known[key] = work(*arguments)
        return known[key]

    return cached
