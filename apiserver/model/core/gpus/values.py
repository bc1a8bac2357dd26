"""A pod's request for GPUs, a node's devices, and the shares of them that a bound pod holds.

Every amount of `nvidia.com/gpu` in a `Resources` is in thousandths of a device, as CPU is in millicores.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from apiserver.model.values.quantity import GPU

WHOLE = 1000  # the thousandths of one device
GPU_MILLI = "schedlab/gpu-milli"  # the resource by which a container asks for thousandths of one device
GPU_DEVICES = "schedlab/gpu-devices"  # a bound pod's annotation, such as `0:250`
FAILED_GPUS = "schedlab/failed-gpus"  # a node's annotation, such as `0,3`
GPU_MEMORY_LABEL = "nvidia.com/gpu.memory"  # the MiB of each device, as GPU Feature Discovery gives it
ASSUMED_MEBIBYTES = 16384  # of a device whose node does not tell
MAX_DEVICES = 256  # the GPUs of a node with more than these are only counted

HAMI_CORES, HAMI_MEMORY, HAMI_PERCENT = "nvidia.com/gpucores", "nvidia.com/gpumem", "nvidia.com/gpumem-percentage"
VOLCANO_NUMBER, VOLCANO_CORES = "volcano.sh/vgpu-number", "volcano.sh/vgpu-cores"
VOLCANO_MEMORY, VOLCANO_PERCENT = "volcano.sh/vgpu-memory", "volcano.sh/vgpu-memory-percentage"
KOORDINATOR_GPU, KOORDINATOR_SHARED = "koordinator.sh/gpu", "koordinator.sh/gpu.shared"
KOORDINATOR_CORE, KOORDINATOR_RATIO = "koordinator.sh/gpu-core", "koordinator.sh/gpu-memory-ratio"
KOORDINATOR_MEMORY = "koordinator.sh/gpu-memory"

# The resources that are read as amounts of `nvidia.com/gpu`. A parsed pod or node has none of them.
SHARE_RESOURCES = frozenset(
    (
        *(GPU_MILLI, HAMI_CORES, HAMI_MEMORY, HAMI_PERCENT),
        *(VOLCANO_NUMBER, VOLCANO_CORES, VOLCANO_MEMORY, VOLCANO_PERCENT),
        *(KOORDINATOR_GPU, KOORDINATOR_SHARED, KOORDINATOR_CORE, KOORDINATOR_RATIO, KOORDINATOR_MEMORY),
    )
)
GPU_RESOURCES = SHARE_RESOURCES | {GPU}

Shares = tuple[tuple[int, int], ...]  # the index of a device, and the thousandths that a pod holds of it

_SHARE = re.compile(r"([0-9]{1,3})(?::([0-9]{1,4}))?")
_DEVICE_RESOURCE = f"{GPU}#"


class GpuRequest(NamedTuple):
    """A request for the same share of each of several different devices."""

    devices: int
    milli: int  # of each device; WHOLE asks for unused devices
    mebibytes: int = 0  # of each device's memory, which may come to a larger share than `milli`
    others: tuple["GpuRequest", ...] = ()  # the requests of the pod's other containers

    @property
    def parts(self) -> tuple["GpuRequest", ...]:
        return (self, *self.others)

    @property
    def is_whole(self) -> bool:
        """Whether the request is for whole devices alone, so that any unused ones will do."""
        return self.milli == WHOLE and not self.others

    @property
    def least(self) -> int:
        """The thousandths that the request takes in all, on devices with so much memory that it does not matter."""
        return sum(part.devices * part.milli for part in self.parts)

    @property
    def nominal(self) -> int:
        """The thousandths that a quota charges, before the pod's node is known."""
        return sum(part.devices * min(WHOLE, part.share_of(ASSUMED_MEBIBYTES)) for part in self.parts)

    def share_of(self, device_mebibytes: int) -> int:
        """Return the thousandths to take of a device. They are rounded down, so that three thirds fit one device."""
        if self.mebibytes > device_mebibytes:
            return WHOLE + 1
        return max(self.milli, WHOLE * self.mebibytes // device_mebibytes)


class NodeGpus(NamedTuple):
    """A node's devices, by index."""

    healthy: tuple[bool, ...]
    mebibytes: int  # the memory of each, or 0 if the node does not tell
    ids: tuple[str, ...] = ()  # the UUIDs that a vendor's device plugin has registered

    @property
    def memory(self) -> int:
        return self.mebibytes or ASSUMED_MEBIBYTES


def device_name(index: int) -> str:
    return f"gpu-{index}"


def device_resource(index: int) -> str:
    """Return the name under which one device's thousandths stand beside a node's resources, as in an offer."""
    return f"{_DEVICE_RESOURCE}{index}"


def device_of(resource: str) -> int | None:
    """Return the index in a name from `device_resource`, or None for any other resource."""
    return int(resource.removeprefix(_DEVICE_RESOURCE)) if resource.startswith(_DEVICE_RESOURCE) else None


def by_device_resource(shares: Shares) -> dict[str, int]:
    amounts: dict[str, int] = {}
    for device, milli in shares:
        amounts[device_resource(device)] = amounts.get(device_resource(device), 0) + milli
    return amounts


def format_shares(shares: Shares) -> str:
    return ",".join(f"{device}:{milli}" for device, milli in shares)


@lru_cache(maxsize=4096)
def parse_shares(text: str, request: GpuRequest) -> Shares:
    """Parse a pod's annotation, in which a bare index takes the request's share. Unreadable text names no device."""
    found = [match for each in text.split(",") if (match := _SHARE.fullmatch(each.strip()))]
    if len(found) != text.count(",") + 1 or len(found) != sum(part.devices for part in request.parts):
        return ()
    return tuple((int(match[1]), int(match[2] or request.milli)) for match in found)


def parse_failed(text: str) -> set[int]:
    return {int(each) for each in map(str.strip, text.split(",")) if each.isdecimal() and len(each) < 4}
