"""Reads a node's GPUs, and a dumped pod's devices, as the NVIDIA, HAMi, Volcano and Koordinator plugins give them."""

from functools import lru_cache
from typing import NamedTuple

import msgspec

from apiserver.model.core.gpus import values as names
from apiserver.model.core.gpus.values import MAX_DEVICES, WHOLE, NodeGpus
from apiserver.model.objects import EMPTY, Labels, Obj
from apiserver.model.values.quantity import GPU, Resources, parse_resources

HAMI_REGISTER, VOLCANO_REGISTER = "hami.io/node-nvidia-register", "volcano.sh/node-vgpu-register"
HAMI_ALLOCATED, VOLCANO_ALLOCATED = "hami.io/vgpu-devices-allocated", "volcano.sh/vgpu-ids-new"
KOORDINATOR_ALLOCATED = "scheduling.koordinator.sh/device-allocated"

_SPLIT = 10  # the vGPUs that Volcano's plugin advertises for each device, by default
_PER_DEVICE = {
    GPU: WHOLE,
    names.GPU_MILLI: WHOLE,
    **dict.fromkeys((names.KOORDINATOR_CORE, names.KOORDINATOR_RATIO, names.KOORDINATOR_GPU), 100),
    **dict.fromkeys((names.VOLCANO_CORES, names.HAMI_CORES), 100),
    names.VOLCANO_NUMBER: _SPLIT,
}
_PER_MEBIBYTE = {names.HAMI_MEMORY: 1, names.VOLCANO_MEMORY: 1, names.KOORDINATOR_MEMORY: 2**20}


class _Registered(msgspec.Struct, frozen=True):
    """One device in a plugin's annotation."""

    id: str
    devmem: int = 0
    health: bool = False


class _Minor(msgspec.Struct):
    minor: int = 0


class _KoordinatorDevices(msgspec.Struct):
    gpu: list[_Minor] = []


class Inventory(NamedTuple):
    """A node's devices, and its allocatable resources with all of its GPUs as thousandths of `nvidia.com/gpu`."""

    gpus: NodeGpus | None
    allocatable: Resources


def read_inventory(raw: Obj, allocatable: Resources) -> Inventory:
    annotations, labels = (raw["metadata"].get(key) or EMPTY for key in ("annotations", "labels"))
    capacity = allocatable | parse_resources(raw["status"].get("capacity"))
    kept = {name: amount for name, amount in allocatable.items() if name not in names.SHARE_RESOURCES}
    failed, usable = names.parse_failed(annotations.get(names.FAILED_GPUS, "")), _count(allocatable)
    # These plugins advertise each device several times over, so only their annotation tells how many there are.
    if registered := _registered(annotations.get(HAMI_REGISTER, ""), annotations.get(VOLCANO_REGISTER, "")):
        count, mebibytes = len(registered), max(0, min(each.devmem for each in registered))
        advertised = next((name for name in (names.VOLCANO_NUMBER, GPU) if capacity.get(name)), None)
        usable = -(-count * allocatable.get(advertised, 0) // capacity[advertised]) if advertised else count
        failed |= {index for index, each in enumerate(registered) if not each.health}
    else:
        count = max(usable, _count(capacity))
        label = labels.get(names.GPU_MEMORY_LABEL, "")
        totals = (capacity.get(name, 0) // unit // max(count, 1) for name, unit in _PER_MEBIBYTE.items())
        mebibytes = int(label[:9]) if label.isdecimal() else max(totals)
    if count > MAX_DEVICES:
        return Inventory(None, kept | {GPU: usable * WHOLE})
    healthy = [index for index in range(count) if index not in failed][:usable]
    gpus = NodeGpus(tuple(index in healthy for index in range(count)), mebibytes, tuple(each.id for each in registered))
    return Inventory(gpus, kept | {GPU: len(healthy) * WHOLE})


def vendor_devices(annotations: Labels, gpus: NodeGpus) -> list[int]:
    """Return the devices that HAMi, Volcano or Koordinator has given a pod, if the node has them all."""
    if text := annotations.get(HAMI_ALLOCATED) or annotations.get(VOLCANO_ALLOCATED):
        ids = [each.partition(",")[0] for each in text.replace(";", ":").split(":") if "," in each]
        return [gpus.ids.index(each) for each in ids] if set(ids) <= set(gpus.ids) else []
    if text := annotations.get(KOORDINATOR_ALLOCATED):
        minors = koordinator_minors(text)
        return minors if all(0 <= each < len(gpus.healthy) for each in minors) else []
    return []


def koordinator_minors(text: str) -> list[int]:
    try:
        return [each.minor for each in msgspec.json.decode(text, type=_KoordinatorDevices).gpu]
    except msgspec.DecodeError:
        return []


def _count(amounts: Resources) -> int:
    return next((-(-amounts[name] // each) for name, each in _PER_DEVICE.items() if amounts.get(name)), 0)


@lru_cache(maxsize=8192)
def _registered(by_hami: str, by_volcano: str) -> tuple[_Registered, ...]:
    """Parse HAMi's JSON, or the older records that both plugins write. Unreadable text registers nothing."""
    text, health_at = (by_hami, 6) if by_hami else (by_volcano, 4)
    try:
        if text.startswith("["):
            return msgspec.json.decode(text, type=tuple[_Registered, ...])
        records = [each.split(",") for each in text.split(":") if "," in each]
        return tuple(_Registered(each[0], int(each[2]), each[health_at] == "true") for each in records)
    except (msgspec.DecodeError, ValueError, IndexError):
        return ()
