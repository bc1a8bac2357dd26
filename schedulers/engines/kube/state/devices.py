"""A scheduler's view of slices, classes and claims, with the devices that it has promised to assumed pods."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.devices.allocator import SearchTooLong, allocate
from apiserver.model.devices.cel.selectors import evaluate
from apiserver.model.devices.objects import (
    Claim,
    Device,
    DeviceClass,
    DeviceId,
    Option,
    Slice,
    parse_claim,
    parse_class,
    parse_slice,
)
from apiserver.model.devices.pools import Pool, pools_of
from apiserver.model.kinds import DEVICE_CLASSES, RESOURCE_CLAIMS, RESOURCE_SLICES
from apiserver.model.objects import Labels, Obj
from schedulers.cell import Cell, Mask
from schedulers.engines.kube.state.catalog import Catalog

_MAX_DEMANDS = 256


class _NodeDevices(NamedTuple):
    labels: Labels
    pools: list[Pool]
    fits: dict[object, bool | None]  # by demand


class _Promise(NamedTuple):
    node: str
    claims: list[str]


class Devices:
    """Follows a cell, so that schedulers that share the cell also share their promises.

    A promise lasts until the claim shows an allocation, or until no pod that uses the claim holds room any more.
    """

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self.classes: dict[str, DeviceClass] = {}
        self.claims: dict[str, Claim] = {}
        self.promised: dict[str, Claim] = {}  # by key: each claim as it will be once its allocation is written
        self.users: dict[str, set[str]] = {}  # by the claim's key: the UIDs of the pods that this scheduler placed
        self.taken: Counter[DeviceId] = Counter()
        self._slices: dict[str, Slice] = {}
        self._slices_by_node: dict[str, dict[str, Slice]] = defaultdict(dict)  # under "" if several nodes reach them
        self._nodes: dict[str, _NodeDevices] = {}
        self._judged_with: dict[DeviceId, set[str]] = defaultdict(set)  # the nodes whose `fits` rest on a device
        self._demands: dict[Hashable, object] = {}
        self._full: dict[object, Mask] = {}  # by demand: the rows that `fit` has answered False for
        self._layout = cell.layout
        self._promises: dict[str, _Promise] = {}  # by the pod's UID
        self._moved: list[str] = []
        self._catalogs: list[Catalog] = []
        self._source: dict[str, Catalog | None] = {}  # where each claim came from; None is a reply to a write

    def follow(self, catalog: Catalog) -> "Devices":
        if catalog not in self._catalogs:
            self._catalogs.append(catalog)
            setters: dict[str, Callable[[str, Obj | None], None]] = {
                DEVICE_CLASSES: self._set_class,
                RESOURCE_SLICES: self._set_slice,
                RESOURCE_CLAIMS: partial(self.set_claim, source=catalog),
            }
            for resource, setter in setters.items():
                catalog.listeners[resource].append(setter)
                for key, obj in catalog.objects[resource].items():
                    setter(key, obj)
        return self

    def count(self, pod: Pod, row: int, change: int) -> None:
        if change < 0 and pod.uid in self._promises:
            self._moved.append(pod.uid)  # the pod may be put back at once, as when the watch shows its binding

    def drop_stale_promises(self) -> None:
        while self._moved:
            promise, pod = self._promises.get(uid := self._moved.pop()), self._cell.pods.get(uid)
            if promise and not (pod and pod.node == promise.node):
                self.release(uid)

    def set_claim(self, key: str, raw: Obj | None, source: Catalog | None = None) -> None:
        """Take in a claim, unless another source has already shown a later version."""
        old = self.claims.get(key)
        if old and raw and source is not self._source[key] and _version(raw) < _version(old.raw):
            return
        if raw is None:
            self.claims.pop(key, None)
            self._source.pop(key, None)
        elif old or source:  # a reply must not bring a deleted claim back
            new = self.claims[key] = parse_claim(raw)
            self._source[key] = source
            self._take(new.held, 1)
        if old:
            self._take(old.held, -1)
        if key not in self.claims or self.claims[key].allocation is not None:
            self._end_promise(key)

    def pools(self, node: Node) -> list[Pool]:
        return self._of(node).pools

    def matching(self, option: Option, node: Node) -> list[Device]:
        """Return the node's devices that the option and its class select, whether or not they are free."""
        selectors = (*self.classes[option.device_class].selectors, *option.selectors)
        devices = (device for pool in self.pools(node) for device in pool.devices)
        return [device for device in devices if all(evaluate(each, device.described) is True for each in selectors)]

    def demand(self, claims: Sequence[Claim]) -> object:
        """Return a token that is the same for claims that ask for the same, and is quick to hash."""
        if len(self._demands) >= _MAX_DEMANDS:
            self._demands.clear()
            self._forget_nodes()
        return self._demands.setdefault(tuple((claim.requests, claim.constraints) for claim in claims), object())

    def fit(self, claims: Sequence[Claim], demand: object, node: Node) -> bool | None:
        """Return whether the claims can be allocated on the node, or None if the search was given up.

        The answer is kept until one of the node's devices changes.
        """
        fits = self._of(node).fits
        if demand not in fits:
            try:
                fits[demand] = self.allocate(claims, node) is not None
            except SearchTooLong:
                fits[demand] = None
        return fits[demand]

    def known_to_lack(self, demand: object) -> Mask:
        """Return a mask of the cell's rows, for the caller to mark those that do not fit. Changes clear the marks."""
        if self._layout != self._cell.layout:
            self._layout, self._full = self._cell.layout, {}
        if demand not in self._full:
            self._full[demand] = np.zeros(len(self._cell.rows), bool)
        return self._full[demand]

    def allocate(self, claims: Sequence[Claim], node: Node) -> list[Obj] | None:
        return allocate(claims, self.pools(node), self.classes, self.taken)

    def promise(self, pod: Pod, node: str, claims: Iterable[Claim], allocations: dict[str, Obj]) -> None:
        """Note that the pod will use the claims, and keep their new allocations' devices from other claims."""
        promise = self._promises[pod.uid] = _Promise(node, [claim.key for claim in claims])
        for key in promise.claims:
            self.users.setdefault(key, set()).add(pod.uid)
        for key, allocation in allocations.items():
            if key not in self.promised:
                self.promised[key] = parse_claim(self.claims[key].raw | {"status": {"allocation": allocation}})
                self._take(self.promised[key].held, 1)

    def release(self, uid: str) -> None:
        self._cell.claims_to_write.pop(uid, None)
        for key in promise.claims if (promise := self._promises.pop(uid, None)) else ():
            self.users[key].remove(uid)
            if not self.users[key]:
                del self.users[key]
                self._end_promise(key)

    def _end_promise(self, key: str) -> None:
        if promised := self.promised.pop(key, None):
            self._take(promised.held, -1)

    def _take(self, devices: Iterable[DeviceId], change: int) -> None:
        for device in devices:
            self.taken[device] += change
            if not self.taken[device]:
                del self.taken[device]
            if self.taken[device] == max(change, 0):  # the device has just been taken or freed
                for name in self._judged_with.get(device, ()):
                    self._forget_fits(name)

    def _forget_fits(self, name: str) -> None:
        if name in self._nodes:
            self._nodes[name].fits.clear()
        if (info := self._cell.by_name.get(name)) and self._layout == self._cell.layout:
            for mask in self._full.values():
                mask[info.row] = False

    def _forget_nodes(self) -> None:
        self._nodes.clear()
        self._full.clear()

    def _of(self, node: Node) -> _NodeDevices:
        known = self._nodes.get(node.name)
        if known is None or (known.labels is not node.labels and known.labels != node.labels):
            slices = (each for name in (node.name, "") for each in self._slices_by_node.get(name, {}).values())
            known = self._nodes[node.name] = _NodeDevices(node.labels, pools_of(node, slices), {})
            for device in (device for pool in known.pools for device in pool.devices):
                self._judged_with[device.id].add(node.name)
        return known

    def _set_class(self, name: str, raw: Obj | None) -> None:
        self.classes.pop(name, None)
        if raw:
            self.classes[name] = parse_class(raw)
        self._forget_nodes()

    def _set_slice(self, name: str, raw: Obj | None) -> None:
        old, new = self._slices.pop(name, None), parse_slice(raw) if raw else None
        if old:
            del self._slices_by_node[old.node][name]
        if new:
            self._slices[name] = self._slices_by_node[new.node][name] = new
        for each in filter(None, (old, new)):
            if each.node:
                self._forget_fits(each.node)
                self._nodes.pop(each.node, None)
            else:
                self._forget_nodes()


def _version(obj: Obj) -> int:
    return int(obj["metadata"].get("resourceVersion") or 0)
