"""The kinds that are only stored, but that an application's manifests usually hold."""

from collections.abc import Sequence

from apiserver.http.tables.columns import (
    AGE,
    NAME,
    NONE,
    Column,
    Shown,
    count,
    format_labels,
    format_selector,
    joined,
    text,
    wide,
)
from apiserver.model import kinds
from apiserver.model.objects import EMPTY, Obj


def _balancers(shown: Shown) -> list[str]:
    return sorted({each.get("ip") or each.get("hostname", "") for each in shown.at("status.loadBalancer.ingress", ())})


def _external_ip(service: Shown) -> str:
    given = service.at("spec.externalIPs", ())
    match service.at("spec.type"):
        case "LoadBalancer":
            return joined([*_balancers(service), *given], "<pending>")
        case "ExternalName":
            return str(service.at("spec.externalName", ""))
    return joined(given)


def _port(port: Obj) -> str:
    on_nodes = f":{port['nodePort']}" if port.get("nodePort") else ""
    return f"{port.get('port', 0)}{on_nodes}/{port.get('protocol', 'TCP')}"


def _hosts(ingress: Shown) -> str:
    hosts = [rule["host"] for rule in ingress.at("spec.rules", ()) if rule.get("host")]
    return joined(hosts[:3], "*") + (f" + {len(hosts) - 3} more..." if len(hosts) > 3 else "")


def _subjects(name: str, kind: str) -> Column:
    def listed(binding: Shown) -> str:
        subjects: Sequence[Obj] = [each for each in binding.at("subjects", ()) if each.get("kind") == kind]
        scope = "{}/{}" if kind == "ServiceAccount" else "{1}"
        return ", ".join(scope.format(each.get("namespace", ""), each.get("name", "")) for each in subjects)

    return Column(name, listed)


_ROLE_BINDING = (
    NAME,
    Column("Role", lambda binding: f"{binding.at('roleRef.kind', '')}/{binding.at('roleRef.name', '')}"),
    AGE,
    *wide(_subjects("Users", "User"), _subjects("Groups", "Group"), _subjects("ServiceAccounts", "ServiceAccount")),
)

STORED_COLUMNS = {
    kinds.CONFIG_MAPS: (NAME, count("Data", "data", "binaryData", type_="string"), AGE),
    kinds.SECRETS: (NAME, text("Type", "type", "Opaque"), count("Data", "data", type_="string"), AGE),
    kinds.SERVICE_ACCOUNTS: (NAME, count("Secrets", "secrets", type_="string"), AGE),
    kinds.SERVICES: (
        NAME,
        text("Type", "spec.type", "ClusterIP"),
        text("Cluster-IP", "spec.clusterIP", NONE),
        Column("External-IP", _external_ip),
        Column("Port(s)", lambda service: joined(map(_port, service.at("spec.ports", ())))),
        AGE,
        *wide(Column("Selector", lambda service: format_labels(service.at("spec.selector", EMPTY)))),
    ),
    "ingresses.networking.k8s.io": (
        NAME,
        text("Class", "spec.ingressClassName", NONE),
        Column("Hosts", _hosts),
        Column("Address", lambda ingress: joined(_balancers(ingress), "")),
        Column("Ports", lambda ingress: "80, 443" if ingress.at("spec.tls") else "80"),
        AGE,
    ),
    "networkpolicies.networking.k8s.io": (
        NAME,
        Column("Pod-Selector", lambda policy: format_selector(policy.at("spec.podSelector", EMPTY))),
        AGE,
    ),
    "rolebindings.rbac.authorization.k8s.io": _ROLE_BINDING,
    "clusterrolebindings.rbac.authorization.k8s.io": _ROLE_BINDING,
}
