"""The devices that a node's emulated drivers publish. An annotation holds them, so a copy of the node has them too."""

from collections.abc import Iterable
from functools import lru_cache

import msgspec

from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.randomness import stable_hash

DEVICES = "schedlab/resource-slices"  # on a Node: a JSON mapping from each driver to its list of devices
API_VERSION = "resource.k8s.io/v1"
MAX_SLICE_DEVICES = 128
MAX_DEVICES_BYTES = 128 * 2**10  # of the annotation: half of what all the annotations of a node may take

_LONGEST_STEM = 240  # of a slice's name


def annotation_for(by_driver: dict[str, list[Obj]]) -> str:
    return msgspec.json.encode(by_driver).decode()


def devices_in(slices: Iterable[Obj]) -> dict[str, list[Obj]]:
    """Return the devices of one node's slices by driver, leaving out those of a pool's older generations."""
    specs = [each["spec"] for each in slices]
    newest: dict[tuple[str, str], int] = {}
    for spec in specs:
        pool = spec["driver"], spec["pool"]["name"]
        newest[pool] = max(newest.get(pool, 0), spec["pool"].get("generation", 0))
    by_driver: dict[str, dict[str, Obj]] = {}
    for spec in specs:
        if spec["pool"].get("generation", 0) == newest[spec["driver"], spec["pool"]["name"]]:
            by_driver.setdefault(spec["driver"], {}).update((each["name"], each) for each in spec.get("devices", ()))
    return {driver: list(devices.values()) for driver, devices in by_driver.items()}


def slices_for(node: Obj) -> list[Obj]:
    """Return the ResourceSlices that the node's annotation describes. Raises ValueError if it cannot be read.

    Each driver has one pool, named after the node. A node that has a UID owns its slices.
    """
    metadata, slices = node["metadata"], []
    name, uid = metadata["name"], metadata.get("uid")
    for driver, devices in _parsed((metadata.get("annotations") or EMPTY).get(DEVICES, "{}")).items():
        starts = range(0, len(devices), MAX_SLICE_DEVICES)
        pool = {"name": name, "generation": 1, "resourceSliceCount": len(starts)}
        for start in starts:
            # The slices of an earlier node of the same name may not have been collected yet.
            suffix = stable_hash(f"{uid or name}/{driver}/{start}") % 16**8
            own: Obj = {"name": f"{f'{name}-{driver.lower()}'[:_LONGEST_STEM].rstrip('.-')}-{suffix:08x}"}
            own |= {"ownerReferences": [owner_reference(node)]} if uid else {}
            part = devices[start : start + MAX_SLICE_DEVICES]
            spec = {"driver": driver, "nodeName": name, "pool": pool, "devices": part}
            slices.append({"apiVersion": API_VERSION, "kind": "ResourceSlice", "metadata": own, "spec": spec})
    return slices


def owner_reference(node: Obj) -> Obj:
    metadata = node["metadata"]
    return {"apiVersion": "v1", "kind": "Node", "name": metadata["name"], "uid": metadata["uid"], "controller": True}


@lru_cache(maxsize=256)
def _parsed(text: str) -> dict[str, list[Obj]]:
    try:
        return msgspec.json.decode(text, type=dict[str, list[Obj]])
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"expected JSON that maps each driver to a list of devices: {error}") from None
