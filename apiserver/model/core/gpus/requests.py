"""Reads a pod's request for GPUs, in the words of Kubernetes, schedlab, HAMi, Volcano's vGPU or Koordinator."""

from collections.abc import Iterable

from apiserver.model.core.gpus import values as names
from apiserver.model.core.gpus.values import WHOLE, GpuRequest
from apiserver.model.values.quantity import GPU, Resources

_PERCENT = WHOLE // 100


def pod_request(steps: Iterable[Iterable[Resources]]) -> GpuRequest | None:
    """Return the largest request of any step, which is the requests of containers that run at the same time."""
    found = filter(None, (_together(list(filter(None, map(_container_request, step)))) for step in steps))
    return max(found, key=lambda request: request.nominal, default=None)


def _together(requests: list[GpuRequest]) -> GpuRequest | None:
    """Join the containers' requests. The largest shares come first, as they are the hardest to place."""
    whole = sum(each.devices for each in requests if each.is_whole)
    parts = [GpuRequest(whole, WHOLE)] if whole else []
    parts += sorted((each for each in requests if not each.is_whole), key=lambda each: -each.nominal // each.devices)
    return parts[0]._replace(others=tuple(parts[1:])) if parts else None


def _container_request(amounts: Resources) -> GpuRequest | None:
    asked = {name: amount for name, amount in amounts.items() if amount and name in names.GPU_RESOURCES}
    devices = -(-asked.get(GPU, 0) // WHOLE)
    if milli := asked.get(names.GPU_MILLI):
        return _spread(milli * (devices or 1), devices, 0)
    if any(name.startswith("koordinator.sh/") for name in asked):
        percent = max(
            asked.get(name, 0) for name in (names.KOORDINATOR_GPU, names.KOORDINATOR_CORE, names.KOORDINATOR_RATIO)
        )
        mebibytes = -(-asked.get(names.KOORDINATOR_MEMORY, 0) // 2**20)
        devices = asked.get(names.KOORDINATOR_SHARED, devices)
        return _spread(percent * _PERCENT, devices, mebibytes) if percent or mebibytes else GpuRequest(devices, WHOLE)
    if not asked:
        return None
    # HAMi and Volcano give each amount for one device, and a container that names no memory gets all of it.
    mebibytes = asked.get(names.HAMI_MEMORY) or asked.get(names.VOLCANO_MEMORY, 0)
    of_memory = 0 if mebibytes else asked.get(names.HAMI_PERCENT) or asked.get(names.VOLCANO_PERCENT, 100)
    percent = max(of_memory, asked.get(names.HAMI_CORES) or asked.get(names.VOLCANO_CORES, 0))
    return GpuRequest(asked.get(names.VOLCANO_NUMBER, devices or 1), max(1, min(WHOLE, percent * _PERCENT)), mebibytes)


def _spread(milli: int, devices: int, mebibytes: int) -> GpuRequest:
    """Divide a container's totals among its devices. Without a count, it gets as few devices as hold the total."""
    devices = max(devices, -(-milli // WHOLE), 1)
    return GpuRequest(devices, max(1, -(-milli // devices)), -(-mebibytes // devices))
