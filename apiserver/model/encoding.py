"""Encodes objects. The long lists in a pod's spec are encoded once for all the pods, and states, that share them."""

from collections.abc import Callable
from typing import Any

from msgspec import Raw, json, msgpack

_LONG_LISTS = ("containers", "initContainers", "volumes", "tolerations")
_KEPT = 8192
_LARGEST_BYTES = 2**14


def _reusing_lists(encode: Callable[[Any], bytes]) -> Callable[[Any], bytes]:
    known: dict[int, tuple[object, Raw]] = {}  # by `id`; an entry holds its list, so that no other can get the same id

    def learn(items: object) -> Raw:
        if len(encoded := Raw(encode(items))) <= _LARGEST_BYTES:
            if len(known) >= _KEPT:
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
