"""The pools of devices that one node reaches."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from apiserver.model.core.node import Node
from apiserver.model.devices.objects import Device, Slice


class Pool(NamedTuple):
    """The newest generation of one driver's pool."""

    driver: str
    name: str
    devices: tuple[Device, ...]
    complete: bool  # whether all the slices of the generation are there
    duplicate: str  # the name of a device that is listed twice, which makes the pool invalid


def pools_of(node: Node, slices: Iterable[Slice]) -> list[Pool]:
    """Return the pools that the node reaches. Pools and slices go by name, where upstream's order is random."""
    grouped: dict[tuple[str, str], list[Slice]] = {}
    for each in slices:
        if each.reaches(node):
            grouped.setdefault((each.driver, each.pool), []).append(each)
    return [_pool(grouped[key]) for key in sorted(grouped)]


def _pool(slices: list[Slice]) -> Pool:
    newest = max(each.generation for each in slices)
    current = sorted((each for each in slices if each.generation == newest), key=lambda each: each.name)
    devices = tuple(device for each in current for device in each.devices)
    listed = Counter(device.id.name for device in devices)
    duplicate = next((name for name, times in listed.items() if times > 1), "")
    first = current[0]
    return Pool(first.driver, first.pool, devices, len(current) == first.slice_count, duplicate)
