"""The GPUs that ResourceSlices publish, which of them claims hold, and what a pod's claims ask of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from apiserver.model.change import Change
from apiserver.model.core.gpus.values import WHOLE, GpuRequest
from apiserver.model.core.pod import Pod
from apiserver.model.devices.objects import (
    Claim,
    Device,
    DeviceId,
    Slice,
    claim_uses,
    parse_claim,
    parse_class,
    parse_slice,
)
from apiserver.model.kinds import DEVICE_CLASSES, RESOURCE_CLAIM_TEMPLATES, RESOURCE_CLAIMS, RESOURCE_SLICES
from apiserver.model.objects import Obj
from emulator.measure.meters.gpus.demands import ALL, Devices
from emulator.measure.meters.gpus.names import is_gpu_name
from schedulers.cell import Cell, Mask
from schedulers.gpu_columns import ByDevice


class ClaimedGpus:
    """Arrays have a row for each row of the cell. A GPU that no single node has is left out."""

    def __init__(self, cell: Cell) -> None:
        self.layout = 0  # grows whenever a slice of GPUs changes
        self.names: dict[tuple[int, int], str] = {}  # of the device at each row and column
        self._cell, self._built = cell, (-1, -1)
        self._slices: dict[str, Slice] = {}
        self._classes: dict[str, tuple[str, ...]] = {}  # the selectors of each
        self._claims: dict[tuple[str, str], Claim] = {}  # and the templates' claims, by resource and key
        self._holders: Counter[DeviceId] = Counter()
        self._places: dict[DeviceId, tuple[int, int]] = {}
        self._devices: list[Device] = []
        self._free: ByDevice = np.zeros((0, 0), np.int64)
        self._selected: dict[tuple[str, ...], Mask] = {}

    def changed(self, change: Change) -> list[int]:
        """Apply a change, and return the rows in which it has taken or freed a GPU."""
        obj, exists = change.object, change.type != "DELETED"
        if change.resource == RESOURCE_SLICES:
            self.layout += self._slices.pop(change.key, None) is not None
            if exists and is_gpu_name(obj["spec"]["driver"]) and obj["spec"].get("nodeName"):
                self._slices[change.key], self.layout = parse_slice(obj), self.layout + 1
        elif change.resource == DEVICE_CLASSES:
            self._classes.pop(change.key, None)
            self._classes |= {change.key: parse_class(obj).selectors} if exists else {}
        else:
            old, new = self._claims.pop((change.resource, change.key), None), None
            if exists:
                claim = obj if change.resource == RESOURCE_CLAIMS else obj | {"spec": obj["spec"].get("spec")}
                new = self._claims[change.resource, change.key] = parse_claim(claim)
            return self._move(old.held if old else (), new.held if new else ())
        return []

    def free(self) -> ByDevice:
        if self._built != (self.layout, self._cell.layout):
            self._place_devices()
        return self._free

    def selected(self, selectors: tuple[str, ...]) -> Mask:
        """Return the GPUs, free or not, that all the selectors accept."""
        shape = self.free().shape
        if selectors not in self._selected:
            mask = self._selected[selectors] = np.zeros(shape, bool)
            for device in self._devices:
                mask[self._places[device.id]] = all(_accepts(each, device) for each in selectors)
        return self._selected[selectors]

    def wanted_by(self, namespace: str, spec: Obj) -> Iterator[Devices]:
        """Yield each request for GPUs of a pod's unallocated claims, and each alternative of a request."""
        counts: dict[tuple[str, ...], int] = defaultdict(int)
        for entry in spec.get("resourceClaims") or ():
            name, template = entry.get("resourceClaimName"), entry.get("resourceClaimTemplateName")
            resource = RESOURCE_CLAIMS if name else RESOURCE_CLAIM_TEMPLATES
            claim = self._claims.get((resource, f"{namespace}/{name or template}"))
            for options in claim.requests if claim and not claim.allocation else ():
                for option in (each for each in options if self._is_for_gpus(each.device_class)):
                    selectors = self._classes.get(option.device_class, ("false",)) + option.selectors
                    if option.wanted and len(options) == 1:
                        counts[selectors] += option.wanted
                    else:
                        yield Devices(GpuRequest(option.wanted or ALL, WHOLE), selectors)
        yield from (Devices(GpuRequest(count, WHOLE), selectors) for selectors, count in counts.items())

    def held_by(self, pod: Pod) -> int:
        """Return the thousandths of the GPUs that the pod's claims hold."""
        self.free()
        claims = filter(None, (self._claims.get((RESOURCE_CLAIMS, use.key)) for use in claim_uses(pod)))
        return sum(WHOLE * (d in self._places) // max(1, len(each.reserved_for)) for each in claims for d in each.held)

    def _is_for_gpus(self, name: str) -> bool:
        return is_gpu_name(name) or (name in self._classes and bool(self.selected(self._classes[name]).any()))

    def _move(self, released: tuple[DeviceId, ...], taken: tuple[DeviceId, ...]) -> list[int]:
        if released == taken:
            return []
        self._holders.update(taken)
        self._holders.subtract(released)
        rows = []
        for device in (*released, *taken):
            if not self._holders[device]:
                del self._holders[device]
            if place := self._places.get(device):
                self._free[place] = 0 if device in self._holders else WHOLE
                rows.append(place[0])
        return rows

    def _place_devices(self) -> None:
        cell, newest, counts = self._cell, Counter[tuple[str, str]](), Counter[int]()
        for each in self._slices.values():
            newest[each.driver, each.pool] = max(newest[each.driver, each.pool], each.generation)
        self._built, self._places, self._devices, self._selected = (self.layout, cell.layout), {}, [], {}
        for each in self._slices.values():
            info = cell.by_name.get(each.node)
            if info and info.node and each.generation == newest[each.driver, each.pool]:
                for device in (device for device in each.devices if device.id not in self._places):
                    place = self._places[device.id] = info.row, counts[info.row]
                    self.names[place] = device.id.name
                    self._devices.append(device)
                    counts[info.row] += 1
        self._free = np.zeros((len(cell.rows), max(counts.values(), default=0)), np.int64)
        for name, place in self._places.items():
            self._free[place] = 0 if name in self._holders else WHOLE


def _accepts(expression: str, device: Device) -> bool:
    from apiserver.model.devices.cel.selectors import evaluate  # a cluster without claims does not load CEL

    return evaluate(expression, device.described) is True
