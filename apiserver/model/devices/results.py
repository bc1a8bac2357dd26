"""Writes the devices that were chosen for a claim as its `status.allocation`."""

from collections.abc import Mapping, Sequence

from apiserver.model.devices.objects import Claim, Device, DeviceClass, Option
from apiserver.model.objects import Obj

Chosen = Sequence[tuple[Option, Device]]


def allocation_of(claim: Claim, chosen: Chosen, classes: Mapping[str, DeviceClass]) -> Obj:
    results = [
        {"request": option.name, "driver": device.id.driver, "pool": device.id.pool, "device": device.id.name}
        | ({"adminAccess": True} if option.admin_access else {})
        for option, device in chosen
    ]
    devices = {"results": results, "config": _config(claim, chosen, classes)}
    allocation = {"devices": {name: listed for name, listed in devices.items() if listed}}
    selector = _node_selector([device for _, device in chosen])
    return allocation | {"nodeSelector": selector} if selector else allocation


def _config(claim: Claim, chosen: Chosen, classes: Mapping[str, DeviceClass]) -> list[Obj]:
    """Return the configuration of each class that is used, then the claim's own for the options that were taken."""
    users: dict[str, list[str]] = {}
    taken: dict[str, Option] = {}
    for option, _ in chosen:
        taken.setdefault(option.name.partition("/")[0], option)
    for option in taken.values():
        users.setdefault(option.device_class, []).append(option.name)
    config = [
        {"source": "FromClass", "requests": names, **each}
        for name, names in users.items()
        for each in classes[name].config
    ]
    for each in (claim.raw["spec"].get("devices") or {}).get("config") or ():
        named = each.get("requests")
        # Upstream repeats an entry for each request that it names.
        times = sum(name in named or option.name in named for name, option in taken.items()) if named else 1
        config += [{"source": "FromClaim", **each}] * times
    return config


def _node_selector(devices: list[Device]) -> Obj | None:
    """Return the selector of the nodes that reach all the devices, or None if every node does."""
    term: dict[str, list[Obj]] = {}
    for device in devices:
        if device.node:
            term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [device.node]}]}
            break
        for part, requirements in (
            device.node_selector["nodeSelectorTerms"][0] if device.node_selector else {}
        ).items():
            for requirement in requirements or ():
                if requirement not in term.setdefault(part, []):
                    term[part].append(requirement)
    return {"nodeSelectorTerms": [term]} if term else None
