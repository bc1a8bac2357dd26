"""The kinds that are stored and have no effect, but that an application's manifests usually hold."""

import re
from collections.abc import Sequence

from apiserver.model import kinds
from apiserver.model.kinds import KINDS
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.names import (
    path_segment_fault,
)
from apiserver.registry.printers.columns import (
    AGE,
    NAME,
    NONE,
    Column,
    Row,
    balancers,
    container_columns,
    count,
    format_labels,
    format_selector,
    joined,
    text,
    wide,
)
from apiserver.registry.strategy import Deletion, Strategy
from apiserver.registry.validation.pods import check_template
from apiserver.registry.validation.problems import (
    Problems,
    forbidden,
    invalid,
)

_DATA_KEY = re.compile(r"[-._a-zA-Z0-9]{1,253}")


def _check_data(obj: Obj, old: Obj | None) -> Problems:
    """Check the keys of a ConfigMap or a Secret, and that an immutable one is not changed."""
    for place in ("data", "binaryData"):
        for key in obj.get(place, ()):
            if not _DATA_KEY.fullmatch(key):
                why = "a valid config key must consist of alphanumeric characters, '-', '_' or '.'"
                yield invalid(f"{place}[{key}]", key, why)
    for place in ("immutable", "data", "binaryData"):
        if old and old.get("immutable") and obj.get(place) != old.get(place):
            yield forbidden(place, "field is immutable when `immutable` is set")


def _hosts(ingress: Row) -> str:
    hosts = [rule["host"] for rule in ingress.at("spec.rules", ()) if rule.get("host")]
    return joined(hosts[:3], "*") + (f" + {len(hosts) - 3} more..." if len(hosts) > 3 else "")


def _subjects(name: str, kind: str) -> Column:
    def listed(binding: Row) -> str:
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


def _rbac(plural: str, columns: tuple[Column, ...] = ()) -> Strategy:
    kind = KINDS[f"{plural}.rbac.authorization.k8s.io"]
    return Strategy(kind, name_fault=path_segment_fault, allows_create_on_update=True, columns=columns)


STRATEGIES = (
    Strategy(
        KINDS[kinds.CONFIG_MAPS],
        validate=_check_data,
        columns=(NAME, count("Data", "data", "binaryData", type_="string"), AGE),
    ),
    Strategy(
        KINDS[kinds.SECRETS],
        validate=_check_data,
        columns=(NAME, text("Type", "type", "Opaque"), count("Data", "data", type_="string"), AGE),
    ),
    Strategy(
        KINDS[kinds.SERVICE_ACCOUNTS],
        deletion=Deletion(returns_object=True),
        columns=(NAME, count("Secrets", "secrets", type_="string"), AGE),
    ),
    Strategy(
        KINDS["endpoints"],
        allows_create_on_update=True,
    ),
    Strategy(
        KINDS[kinds.POD_TEMPLATES],
        validate=lambda obj, _: check_template({"metadata": {}, "spec": {}} | obj.get("template", {}), "template"),
        counts_generations=True,
        deletion=Deletion(returns_object=True),
        columns=(
            NAME,
            *(each._replace(priority=0) for each in container_columns("template")),
            Column("Pod Labels", lambda row: format_labels(row.at("template.metadata.labels", {}))),
        ),
    ),
    Strategy(
        KINDS["ingresses.networking.k8s.io"],
        counts_generations=True,
        columns=(
            NAME,
            text("Class", "spec.ingressClassName", NONE),
            Column("Hosts", _hosts),
            Column("Address", lambda ingress: joined(balancers(ingress), "")),
            Column("Ports", lambda ingress: "80, 443" if ingress.at("spec.tls") else "80"),
            AGE,
        ),
    ),
    Strategy(
        KINDS["networkpolicies.networking.k8s.io"],
        counts_generations=True,
        columns=(
            NAME,
            Column("Pod-Selector", lambda policy: format_selector(policy.at("spec.podSelector", EMPTY))),
            AGE,
        ),
    ),
    Strategy(KINDS["apiservices.apiregistration.k8s.io"], name_fault=path_segment_fault),  # the core API's is `v1.`
    _rbac("roles"),
    _rbac("clusterroles"),
    _rbac("rolebindings", _ROLE_BINDING),
    _rbac("clusterrolebindings", _ROLE_BINDING),
)
