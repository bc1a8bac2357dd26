"""Stands in for a cloud's service controller, so that clients that wait for a load balancer can go on."""

from ipaddress import IPv4Network

from apiserver.client.context import Context
from apiserver.model.kinds import SERVICES
from apiserver.model.objects import EMPTY, Obj
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.reconciler import Reconciler

_ADDRESSES = IPv4Network("198.18.0.0/15")  # RFC 2544 sets these aside for tests, so they lead nowhere


class LoadBalancerController(Reconciler):
    """Gives an address to each Service of type LoadBalancer that names no class."""

    resource = SERVICES
    source = "service-controller"

    def __init__(self, context: Context, caches: Caches) -> None:
        self._seen: set[str] = set()  # an address is never given twice
        self._unseen = (address for address in map(str, _ADDRESSES.hosts()) if address not in self._seen)
        super().__init__(context, caches)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        self._seen.update(each.get("ip", "") for each in _ingress(new or EMPTY))
        if new is None or _is_waiting(new):
            super().changed(old, new)

    async def sync(self, obj: Obj) -> None:
        if _is_waiting(obj) and (address := obj["spec"].get("loadBalancerIP") or next(self._unseen, None)):
            await self.report(obj, {"loadBalancer": {"ingress": [{"ip": address, "ipMode": "VIP"}]}})
            self.event(obj, "EnsuredLoadBalancer", "Ensured load balancer")


def _ingress(service: Obj) -> list[Obj]:
    return list(service.get("status", EMPTY).get("loadBalancer", EMPTY).get("ingress", ()))


def _is_waiting(service: Obj) -> bool:
    spec = service["spec"]
    return spec["type"] == "LoadBalancer" and "loadBalancerClass" not in spec and not _ingress(service)
