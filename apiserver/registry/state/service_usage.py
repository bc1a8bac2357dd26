"""Which cluster IPs and node ports are in use. It is worked out from the stored Services, and is not itself stored."""

from apiserver.model.objects import Obj

HEADLESS = "None"


class ServiceUsage:
    """The key of the Service that holds each cluster IP and each node port."""

    def __init__(self) -> None:
        self._holders: dict[str | int, str] = {}
        self._held: dict[str, list[str | int]] = {}

    def is_free(self, value: str | int, key: str = "") -> bool:
        """Tell whether an address or a port is free, or already belongs to the Service of this key."""
        return self._holders.get(value, key) == key

    def set_service(self, key: str, service: Obj | None) -> None:
        for value in self._held.pop(key, ()):
            self._holders.pop(value, None)
        if service:
            spec = service["spec"]
            ports = [*(port.get("nodePort") for port in spec.get("ports", ())), spec.get("healthCheckNodePort")]
            self._held[key] = [each for each in (*spec.get("clusterIPs", ()), *ports) if each and each != HEADLESS]
            self._holders.update(dict.fromkeys(self._held[key], key))
