"""Which of a node's devices a pod gets. Schedulers, the API server and the kubelet all choose by these rules."""

from collections.abc import Sequence

from msgspec.structs import replace

from apiserver.model.core.gpus.inventory import vendor_devices
from apiserver.model.core.gpus.values import (
    GPU_DEVICES,
    WHOLE,
    GpuRequest,
    NodeGpus,
    Shares,
    by_device_resource,
    format_shares,
)
from apiserver.model.core.pod import Pod, held
from apiserver.model.objects import Obj
from apiserver.model.values.quantity import Resources


class GpuLoad:
    """What some pods hold of each device of one node.

    A pod that names no device counts on the devices that it would be given, after the pods that do name theirs.
    """

    __slots__ = ("_free", "_of", "_unnamed", "_used")

    def __init__(self) -> None:
        self._used: dict[int, int] = {}
        self._unnamed: list[Pod] = []
        self._of: NodeGpus | None = None  # the devices for which `_free` holds
        self._free: tuple[int, ...] = ()

    def copy(self) -> "GpuLoad":
        clone = GpuLoad()
        clone._used, clone._unnamed = self._used.copy(), self._unnamed.copy()
        return clone

    def count(self, pod: Pod, change: int) -> None:
        """Count a pod that has come (`change` is 1), or has left (-1)."""
        self._of = None
        for device, milli in pod.gpus:
            self._used[device] = self._used.get(device, 0) + milli * change
        if pod.gpus:
            return
        if change > 0:
            self._unnamed.append(pod)
        else:
            del self._unnamed[[each.uid for each in self._unnamed].index(pod.uid)]

    def free(self, gpus: NodeGpus) -> tuple[int, ...]:
        """Return the free thousandths of each device. A failed or overfull device has none."""
        if self._of is not gpus:
            free = [WHOLE * healthy - self._used.get(device, 0) for device, healthy in enumerate(gpus.healthy)]
            for pod in sorted(self._unnamed, key=lambda each: not named_shares(each, gpus)):
                assert pod.shape.gpu
                for device, milli in named_shares(pod, gpus) or _squeezed_in(pod.shape.gpu, gpus, free):
                    free[device] -= milli
            self._of, self._free = gpus, tuple(max(0, each) for each in free)
        return self._free


def choose(request: GpuRequest, gpus: NodeGpus, free: Sequence[int]) -> Shares:
    """Return shares of the fullest devices that fit, the lowest index first, or none if the request does not fit."""
    left, shares = list(free), list[tuple[int, int]]()
    for part in request.parts:
        milli = part.share_of(gpus.memory)
        fitting = sorted((room, device) for device, room in enumerate(left) if room >= milli)[: part.devices]
        if len(fitting) < part.devices:
            return ()
        for _, device in fitting:
            left[device] -= milli
            shares.append((device, milli))
    return tuple(shares)


def shares_on(request: GpuRequest, gpus: NodeGpus, devices: Sequence[int]) -> Shares:
    """Return the request's shares of these devices, or none if they are not devices that could serve it."""
    shares: list[tuple[int, int]] = []
    for part in request.parts:
        own = devices[len(shares) : len(shares) + part.devices]
        if len(set(own)) < part.devices or not all(0 <= device < len(gpus.healthy) for device in own):
            return ()
        shares += [(device, part.share_of(gpus.memory)) for device in own]
    return tuple(shares) if len(shares) == len(devices) else ()


def named_shares(pod: Pod, gpus: NodeGpus) -> Shares:
    """Return the pod's shares of the devices that a scheduler has chosen for it, if one has."""
    assert pod.shape.gpu
    devices = [device for device, _ in pod.gpus] or (vendor_devices(pod.annotations, gpus) if pod.node else ())
    return shares_on(pod.shape.gpu, gpus, devices) if devices else ()


def overdrawn(shares: Shares, free: Sequence[int]) -> int | None:
    """Return the first device that lacks room for the shares."""
    left = list(free)
    for device, milli in shares:
        left[device] -= milli
        if left[device] < 0:
            return device
    return None


def allot(pod: Pod, gpus: NodeGpus, free: Sequence[int]) -> Shares:
    """Return the shares that the pod's node gives it, which `overdrawn` may still refuse.

    A share stays on the device that its scheduler chose. Whole GPUs are interchangeable, as they are to a kubelet's
    device manager, so other unused devices stand in for chosen ones that have been taken.
    """
    assert pod.shape.gpu
    named = named_shares(pod, gpus)
    if named and not (pod.shape.gpu.is_whole and overdrawn(named, free) is not None):
        return named
    return choose(pod.shape.gpu, gpus, free)


def holding(pod: Pod, shares: Shares) -> Pod:
    return pod if pod.gpus == shares else replace(pod, gpus=shares)


def demand(pod: Pod) -> Resources:
    """Return what the pod takes from an offer: its requests, and its share of each of its devices."""
    return held(pod) | by_device_resource(pod.gpus) if pod.gpus else pod.shape.requests


def annotated(raw: Obj, shares: Shares) -> Obj:
    """Return a Pod whose annotation names these shares, or that has no such annotation if there are none."""
    annotations = {key: text for key, text in (raw["metadata"].get("annotations") or {}).items() if key != GPU_DEVICES}
    if shares:
        annotations[GPU_DEVICES] = format_shares(shares)
    elif GPU_DEVICES not in (raw["metadata"].get("annotations") or ()):
        return raw
    return {**raw, "metadata": {**raw["metadata"], "annotations": annotations}}


def _squeezed_in(request: GpuRequest, gpus: NodeGpus, free: Sequence[int]) -> Shares:
    """Return the shares of a pod that is on the node whether it fits or not. If not, it takes the emptiest devices."""
    emptiest = sorted(range(len(free)), key=lambda device: -free[device])
    return choose(request, gpus, free) or tuple(
        (device, part.share_of(gpus.memory)) for part in request.parts for device in emptiest[: part.devices]
    )
