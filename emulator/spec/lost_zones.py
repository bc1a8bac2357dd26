"""The ConfigMap in which chaos lists the zones that are down, so that nothing adds a node to them."""

from apiserver.model.objects import EMPTY, Obj

NAMESPACE, NAME = "kube-system", "schedlab-lost-zones"
LOST_ZONES = f"{NAMESPACE}/{NAME}"


def listing(zones: list[str]) -> Obj:
    return {"metadata": {"namespace": NAMESPACE, "name": NAME}, "data": {"zones": " ".join(zones)}}


def zones_in(config_map: Obj | None) -> list[str]:
    text: str = ((config_map or EMPTY).get("data") or EMPTY).get("zones", "")
    return text.split()
