"""The strategy of Services, whose addresses and node ports the server fills in, keeps and takes back."""

from apiserver.model import kinds
from apiserver.model.kinds import KINDS
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.names import dns_label_fault
from apiserver.registry.admission.service_allocation import admit_service, with_allocations
from apiserver.registry.printers.columns import (
    AGE,
    NAME,
    NONE,
    Column,
    Row,
    balancers,
    format_labels,
    joined,
    text,
    wide,
)
from apiserver.registry.strategy import Deletion, Strategy
from apiserver.registry.validation.services import (
    check_service,
    family_of,
    has_health_check,
    has_node_ports,
    is_bare,
    is_external,
)

_AFFINITY_SECONDS = 10800
_FIELDS_OF_A_TYPE = (  # each with the test of whether a Service has a use for them
    (("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"), lambda spec: spec["type"] != "ExternalName"),
    (("allocateLoadBalancerNodePorts", "loadBalancerClass"), lambda spec: spec["type"] == "LoadBalancer"),
    (("healthCheckNodePort",), has_health_check),
    (("externalTrafficPolicy",), is_external),
)


def _with_defaults(service: Obj) -> Obj:
    spec = dict(service["spec"])
    affinity = spec.pop("sessionAffinityConfig", EMPTY).get("clientIP", EMPTY)
    if spec["sessionAffinity"] == "ClientIP":
        spec["sessionAffinityConfig"] = {"clientIP": {"timeoutSeconds": _AFFINITY_SECONDS, **affinity}}
    if is_external(spec):
        spec.setdefault("externalTrafficPolicy", "Cluster")
    if spec["type"] != "ExternalName":
        spec.setdefault("internalTrafficPolicy", "Cluster")
    if spec["type"] == "LoadBalancer":
        spec.setdefault("allocateLoadBalancerNodePorts", True)
    return service | {"spec": spec}


def _prepare(service: Obj, old: Obj | None) -> Obj:
    spec = _as_update(service["spec"], old["spec"]) if old else dict(service["spec"])
    if "clusterIP" in spec:
        spec.setdefault("clusterIPs", [spec["clusterIP"]])
    if spec["type"] == "ExternalName":
        spec.pop("internalTrafficPolicy", None)
    else:
        _fill_families(spec, old["spec"] if old else EMPTY)
    if spec["type"] != "LoadBalancer" and old:
        service = service | {"status": service["status"] | {"loadBalancer": {}}}
    return service | {"spec": spec}


def _as_update(sent: Obj, old: Obj) -> Obj:
    """Keep what the server has allocated, so that a manifest can be sent again. Drop what a new type has no use for."""
    spec = dict(sent)
    if "clusterIP" in old and spec["type"] != "ExternalName":
        spec.setdefault("clusterIP", old["clusterIP"])
    if "clusterIPs" in old and "clusterIP" in spec and spec.get("clusterIPs") in (None, old["clusterIPs"]):
        spec["clusterIPs"] = old["clusterIPs"] if spec["clusterIP"] == old.get("clusterIP") else [spec["clusterIP"]]
    if has_health_check(spec) and "healthCheckNodePort" in old:
        spec.setdefault("healthCheckNodePort", old["healthCheckNodePort"])
    if has_node_ports(old) and "ports" in spec:
        spec["ports"] = _with_earlier_node_ports(spec, old)
    for keys, has_use in _FIELDS_OF_A_TYPE:
        if has_use(old) and not has_use(spec):
            spec = {key: value for key, value in spec.items() if key not in keys or value != old.get(key)}
    return spec


def _with_earlier_node_ports(spec: Obj, old: Obj) -> list[Obj]:
    earlier = {port.get("name"): port["nodePort"] for port in old.get("ports", ()) if "nodePort" in port}
    ports: list[Obj] = spec["ports"]
    named = {port["nodePort"] for port in ports if "nodePort" in port}
    if has_node_ports(spec):
        spare = {name: {"nodePort": number} for name, number in earlier.items() if number not in named}
        return [spare.get(port.get("name"), {}) | port for port in ports]
    if named.issubset(earlier.values()):
        return [{key: value for key, value in port.items() if key != "nodePort"} for port in ports]
    return ports


def _fill_families(spec: Obj, old: Obj) -> None:
    usual = "RequireDualStack" if is_bare(spec) else "SingleStack"
    is_single = spec.setdefault("ipFamilyPolicy", old.get("ipFamilyPolicy", usual)) == "SingleStack"
    for key in ("clusterIPs", "ipFamilies"):
        if is_single and key in spec and spec[key] == old.get(key):
            spec[key] = spec[key][:1]
    families = spec.get("ipFamilies") or list(filter(None, map(family_of, spec.get("clusterIPs", ())))) or ["IPv4"]
    if is_bare(spec) and not is_single and len(families) == 1:
        families = [*families, "IPv6" if families == ["IPv4"] else "IPv4"]
    spec["ipFamilies"] = families


def _external_ip(service: Row) -> str:
    given = service.at("spec.externalIPs", ())
    match service.at("spec.type"):
        case "LoadBalancer":
            return joined([*balancers(service), *given], "<pending>")
        case "ExternalName":
            return str(service.at("spec.externalName", ""))
    return joined(given)


def _port(port: Obj) -> str:
    on_nodes = f":{port['nodePort']}" if port.get("nodePort") else ""
    return f"{port.get('port', 0)}{on_nodes}/{port.get('protocol', 'TCP')}"


STRATEGIES = (
    Strategy(
        KINDS[kinds.SERVICES],
        defaults=_with_defaults,
        admit=admit_service,
        prepare=_prepare,
        validate=check_service,
        before_store=with_allocations,
        name_fault=dns_label_fault,
        allows_create_on_update=True,
        deletion=Deletion(returns_object=True),
        columns=(
            NAME,
            text("Type", "spec.type", "ClusterIP"),
            text("Cluster-IP", "spec.clusterIP", NONE),
            Column("External-IP", _external_ip),
            Column("Port(s)", lambda service: joined(map(_port, service.at("spec.ports", ())))),
            AGE,
            *wide(Column("Selector", lambda service: format_labels(service.at("spec.selector", EMPTY)))),
        ),
    ),
)
