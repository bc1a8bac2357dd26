"""Checks a Service: its ports, its addresses, and the fields that go with each type."""

from ipaddress import ip_address

from apiserver.model.objects import Obj
from apiserver.model.values.names import dns_label_fault, subdomain_fault
from apiserver.registry.state.service_usage import HEADLESS
from apiserver.registry.validation.problems import (
    Problems,
    check_choice,
    check_distinct,
    check_labels,
    check_range,
    check_text,
    duplicate,
    each,
    forbidden,
    invalid,
    required,
)

_CHOICES = {
    "type": ("ClusterIP", "ExternalName", "LoadBalancer", "NodePort"),
    "sessionAffinity": ("ClientIP", "None"),
    "ipFamilyPolicy": ("PreferDualStack", "RequireDualStack", "SingleStack"),
    "externalTrafficPolicy": ("Cluster", "Local"),
    "internalTrafficPolicy": ("Cluster", "Local"),
}
_FIXED = "may not change once set"


def has_node_ports(spec: Obj) -> bool:
    return spec["type"] in ("NodePort", "LoadBalancer")


def has_health_check(spec: Obj) -> bool:
    return spec["type"] == "LoadBalancer" and spec.get("externalTrafficPolicy") == "Local"


def is_external(spec: Obj) -> bool:
    return has_node_ports(spec) or (spec["type"] == "ClusterIP" and "externalIPs" in spec)


def is_bare(spec: Obj) -> bool:
    """Tell whether a Service is headless and has no selector. Such a Service may name any IP family."""
    return spec.get("clusterIP") == HEADLESS and "selector" not in spec


def family_of(address: str) -> str | None:
    try:
        return f"IPv{ip_address(address).version}"
    except ValueError:
        return None


def check_service(service: Obj, old: Obj | None) -> Problems:
    spec = service["spec"]
    for key, choices in _CHOICES.items():
        yield from check_choice(spec, key, "spec", choices)
    yield from check_labels(spec.get("selector", {}), "spec.selector")
    yield from _check_ports(spec)
    yield from _check_external_name(spec) if spec["type"] == "ExternalName" else _check_addresses(spec)
    if "externalTrafficPolicy" in spec and not is_external(spec):
        why = "may only be set for externally-accessible services"
        yield invalid("spec.externalTrafficPolicy", spec["externalTrafficPolicy"], why)
    if "healthCheckNodePort" in spec and not has_health_check(spec):
        why = "may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'"
        yield invalid("spec.healthCheckNodePort", spec["healthCheckNodePort"], why)
    for key in ("allocateLoadBalancerNodePorts", "loadBalancerClass"):
        if key in spec and spec["type"] != "LoadBalancer":
            yield forbidden(f"spec.{key}", "may only be used when `type` is 'LoadBalancer'")
    if old:
        yield from _check_update(spec, old["spec"])


def _check_ports(spec: Obj) -> Problems:
    if "ports" not in spec and spec["type"] != "ExternalName" and spec.get("clusterIP") != HEADLESS:
        yield required("spec.ports")
    yield from check_distinct(each(spec, "ports", "spec"))
    seen = set()
    for port, place in each(spec, "ports", "spec"):
        yield from check_range({"port": 0, **port}, "port", place, 1, 65535)
        yield from check_choice(port, "protocol", place, ("SCTP", "TCP", "UDP"))
        if "name" in port:
            yield from check_text(f"{place}.name", port["name"], dns_label_fault(port["name"]))
        elif len(spec["ports"]) > 1:
            yield required(f"{place}.name")
        if "nodePort" in port and spec["type"] == "ClusterIP":
            yield forbidden(f"{place}.nodePort", "may not be used when `type` is 'ClusterIP'")
        for key, field in (("port", place), ("nodePort", f"{place}.nodePort")):
            if key in port and (key, port[key], port["protocol"]) in seen:
                yield duplicate(field, port[key])
            seen.add((key, port.get(key), port["protocol"]))


def _check_external_name(spec: Obj) -> Problems:
    for key in ("clusterIPs", "ipFamilies", "ipFamilyPolicy"):
        if key in spec:
            yield forbidden(f"spec.{key}", "may not be set for ExternalName services")
    if name := spec.get("externalName", "").removesuffix("."):
        yield from check_text("spec.externalName", name, subdomain_fault(name))
    else:
        yield required("spec.externalName")


def _check_addresses(spec: Obj) -> Problems:
    addresses, families = spec.get("clusterIPs", []), spec.get("ipFamilies", [])
    if addresses and addresses[0] != spec.get("clusterIP"):
        yield invalid("spec.clusterIPs", addresses, "first value must match `clusterIP`")
    if addresses[:1] == [HEADLESS] and has_node_ports(spec):
        yield invalid("spec.clusterIPs[0]", HEADLESS, f"may not be set to 'None' for {spec['type']} services")
    for index, address in enumerate(addresses):
        if not family_of(address) and (index or address != HEADLESS):
            yield invalid(f"spec.clusterIPs[{index}]", address, "must be a valid IP address")
    for index, family in enumerate(families):
        yield from check_choice({f"ipFamilies[{index}]": family}, f"ipFamilies[{index}]", "spec", ("IPv4", "IPv6"))
        if family in families[:index]:
            yield duplicate(f"spec.ipFamilies[{index}]", family)
    if spec["ipFamilyPolicy"] == "SingleStack" and max(len(addresses), len(families)) > 1:
        why = "must be 'RequireDualStack' or 'PreferDualStack' when there are two IP families"
        yield invalid("spec.ipFamilyPolicy", "SingleStack", why)


def _check_update(spec: Obj, old: Obj) -> Problems:
    if "clusterIPs" in spec and "clusterIPs" in old and spec["clusterIPs"][0] != old["clusterIPs"][0]:
        yield invalid("spec.clusterIPs[0]", spec["clusterIPs"], _FIXED)
    if has_health_check(spec) and spec.get("healthCheckNodePort") != old.get("healthCheckNodePort") is not None:
        yield forbidden("spec.healthCheckNodePort", "field is immutable")
    if spec["type"] == old["type"] == "LoadBalancer" and spec.get("loadBalancerClass") != old.get("loadBalancerClass"):
        yield invalid("spec.loadBalancerClass", spec.get("loadBalancerClass"), _FIXED)
