"""Packs writes into transactions that are within etcd's limits on operations and bytes."""

from collections.abc import Iterator

from apiserver.model.change import Change

Writes = dict[bytes, bytes | None]  # None deletes

_MAX_BYTES = 1_200_000  # etcd takes 1.5 MiB


class Packer:
    """Knows how much one transaction may hold."""

    def __init__(self, max_operations: int) -> None:
        self._max_keys = max_operations - 2  # a transaction also saves the version

    def pack(self, units: list[list[Change]], prefix: bytes) -> Iterator[tuple[Writes, int]]:
        """Yield transactions of as many whole units as fit, each with the bytes of its units.

        Of two writes to one key, the later is kept. A unit that does not fit comes alone.
        """
        packed: Writes = {}
        packed_bytes = 0
        for unit in filter(None, units):
            writes: Writes = {}
            size = 0
            for change in unit:
                key = prefix + f"{change.resource}/{change.key}".encode()
                value = writes[key] = None if change.type == "DELETED" else change.as_msgpack
                size += len(key) + len(value or b"")
            if packed and (len(packed) + len(writes) > self._max_keys or packed_bytes + size > _MAX_BYTES):
                yield packed, packed_bytes
                packed, packed_bytes = {}, 0
            packed.update(writes)
            packed_bytes += size
        yield packed, packed_bytes

    def fits(self, writes: Writes) -> bool:
        return len(writes) <= self._max_keys and _size(writes) <= _MAX_BYTES

    def split(self, writes: Writes) -> Iterator[Writes]:
        part: Writes = {}
        part_bytes = 0
        for key, value in writes.items():
            size = _size({key: value})
            if part and (len(part) == self._max_keys or part_bytes + size > _MAX_BYTES):
                yield part
                part, part_bytes = {}, 0
            part[key] = value
            part_bytes += size
        if part:
            yield part


def _size(writes: Writes) -> int:
    return sum(map(len, writes)) + sum(map(len, filter(None, writes.values())))
