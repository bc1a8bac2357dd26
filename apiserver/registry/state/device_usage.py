"""Which ResourceClaims hold each device."""

from apiserver.model.devices.objects import DeviceId, held_devices
from apiserver.model.devices.pod_claims import allocation_of
from apiserver.model.objects import EMPTY, Obj


class DeviceUsage:
    """Lists the claims of each allocated device, oldest allocation first. Upstream lets a device have several."""

    def __init__(self) -> None:
        self.holders: dict[DeviceId, list[str]] = {}
        self._held: dict[str, tuple[DeviceId, ...]] = {}  # by the claim's key

    def set_claim(self, key: str, claim: Obj | None) -> None:
        devices = held_devices(allocation_of(claim or EMPTY))
        if devices == self._held.get(key, ()):
            return
        for device in self._held.pop(key, ()):
            self.holders[device].remove(key)
            if not self.holders[device]:
                del self.holders[device]
        for device in devices:
            self.holders.setdefault(device, []).append(key)
        if devices:
            self._held[key] = devices
