"""What the server says that it serves: /version, /api and /apis, in the older form and the aggregated one."""

import platform
import re
import sys
from typing import NamedTuple

from msgspec import json

from apiserver.http.kubernetes.access_reviews import REVIEWS
from apiserver.http.kubernetes.bodies import SUBRESOURCE_KINDS
from apiserver.http.kubernetes.paths import group_version
from apiserver.http.kubernetes.presentation import media_ranges
from apiserver.http.protocol import HttpRequest, HttpResponse
from apiserver.http.responses import JSON, json_response
from apiserver.model import errors
from apiserver.model.kinds import NAMESPACES, NODES, PODS, Kind, Kinds
from apiserver.model.objects import Obj

GIT_VERSION = "v1.34.3+schedlab"

_VERBS = ("create", "delete", "deletecollection", "get", "list", "patch", "update", "watch")
_SUBRESOURCE_VERBS = {"binding": ("create",), "eviction": ("create",), "finalize": ("update",)}
_AGGREGATED = {"g": "apidiscovery.k8s.io", "v": "v2", "as": "APIGroupDiscoveryList"}
_KUBERNETES_VERSION = re.compile(r"v([0-9]+)(?:(alpha|beta)([0-9]+))?")


class _Subresource(NamedTuple):
    name: str
    kind: str
    verbs: tuple[str, ...]
    api_version: str = ""  # if empty, the parent resource's version applies


class _Resource(NamedTuple):
    kind: Kind
    verbs: tuple[str, ...]
    subresources: tuple[_Subresource, ...] = ()


Catalogue = dict[str, dict[str, list[_Resource]]]  # by group, then by version with the preferred one first

# These resources have routes of their own, and no stored objects.
_UNSTORED = (
    _Resource(Kind("bindings", "Binding"), ("create",)),
    _Resource(REVIEWS, ("create",)),
    _Resource(Kind("nodes.metrics.k8s.io", "NodeMetrics", "v1beta1", namespaced=False), ("get", "list")),
    _Resource(Kind("pods.metrics.k8s.io", "PodMetrics", "v1beta1"), ("get", "list")),
)
_UNSTORED_SUBRESOURCES = {
    PODS: (_Subresource("log", "Pod", ("get",)),),
    NODES: (_Subresource("proxy", "NodeProxyOptions", ("get",)),),
}


def respond(http: HttpRequest, kinds: Kinds) -> HttpResponse:
    groups = _catalogue(kinds)
    named = {group: versions for group, versions in groups.items() if group}
    match http.path.strip("/").split("/"):
        case [""]:
            paths = [f"/{root_of(group, version)}" for group, versions in groups.items() for version in versions]
            return json_response({"paths": sorted([*paths, "/api", "/apis", "/openapi/v3", "/readyz", "/version"])})
        case ["version"]:
            return json_response(_version())
        case ["api" | "apis" as root] if _wants_aggregated(http):
            return _aggregated(named if root == "apis" else {"": groups[""]})
        case ["api"]:
            addresses = [{"clientCIDR": "0.0.0.0/0", "serverAddress": http.headers.get("host", "")}]
            return json_response({"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": addresses})
        case ["apis"]:
            listed = [_group(group, list(versions)) for group, versions in named.items()]
            return json_response({"kind": "APIGroupList", "apiVersion": "v1", "groups": listed})
        case ["apis", group] if group in named:
            return json_response({"kind": "APIGroup", "apiVersion": "v1", **_group(group, list(named[group]))})
        case ["api", "v1"]:
            return json_response(_resource_list("v1", groups[""]["v1"]))
        case ["apis", group, version] if version in named.get(group, ()):
            return json_response(_resource_list(f"{group}/{version}", named[group][version]))
    raise errors.no_such_route()


def root_of(group: str, version: str) -> str:
    return f"apis/{group}/{version}" if group else f"api/{version}"


def _version() -> Obj:
    return {
        "major": "1",
        "minor": "34",
        "gitVersion": GIT_VERSION,
        **dict.fromkeys(("gitCommit", "gitTreeState", "buildDate", "goVersion"), ""),  # clients require them
        "compiler": platform.python_implementation(),
        "platform": f"{sys.platform}/{platform.machine()}",
    }


def _catalogue(kinds: Kinds) -> Catalogue:
    groups: Catalogue = {}
    for resource in (*map(_stored, kinds.values()), *_UNSTORED):
        for version in resource.kind.versions:
            groups.setdefault(resource.kind.group, {}).setdefault(version, []).append(resource)
    # This group goes last, so that kubectl takes plain `workloads` to be Kueue's, as where the alpha API is off.
    groups["scheduling.k8s.io"] = groups.pop("scheduling.k8s.io")
    return {
        group: {version: sorted(versions[version], key=_plural) for version in sorted(versions, key=_preference)}
        for group, versions in groups.items()
    }


def _plural(resource: _Resource) -> str:
    return resource.kind.plural


def _preference(version: str) -> tuple[int, int, int, str]:
    """Return a sort key for the order v2, v1, v1beta2, v1beta1, v1alpha1, and then any other version by name."""
    if not (match := _KUBERNETES_VERSION.fullmatch(version)):
        return 3, 0, 0, version
    return (None, "beta", "alpha").index(match[2]), -int(match[1]), -int(match[3] or 0), ""


def _stored(kind: Kind) -> _Resource:
    subresources = []
    for name in kind.subresources:
        api_version, body_kind = SUBRESOURCE_KINDS.get(name, ("", kind.name))
        verbs = _SUBRESOURCE_VERBS.get(name, ("get", "patch", "update"))
        subresources.append(_Subresource(name, body_kind, verbs, api_version if "/" in api_version else ""))
    own_verbs = tuple(verb for verb in _VERBS if (kind.resource, verb) != (NAMESPACES, "deletecollection"))
    return _Resource(kind, own_verbs, tuple(sorted((*subresources, *_UNSTORED_SUBRESOURCES.get(kind.resource, ())))))


def _group(group: str, versions: list[str]) -> Obj:
    listed = [{"groupVersion": f"{group}/{version}", "version": version} for version in versions]
    return {"name": group, "versions": listed, "preferredVersion": listed[0]}


def _aliases(kind: Kind) -> Obj:
    return {key: names for key, names in (("shortNames", kind.short_names), ("categories", kind.categories)) if names}


def _group_and_version(api_version: str) -> Obj:
    group, _, version = api_version.rpartition("/")
    return {"group": group, "version": version}


def _resource_list(api_version: str, resources: list[_Resource]) -> Obj:
    listed = []
    for kind, verbs, subresources in resources:
        own = {"name": kind.plural, "singularName": kind.singular, "namespaced": kind.namespaced, "kind": kind.name}
        listed.append({**own, "verbs": verbs, **_aliases(kind)})
        for each in subresources:
            differing = {"name": f"{kind.plural}/{each.name}", "singularName": "", "kind": each.kind}
            elsewhere = _group_and_version(each.api_version) if each.api_version else {}
            listed.append({**own, **differing, **elsewhere, "verbs": each.verbs})
    return {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api_version, "resources": listed}


def _wants_aggregated(http: HttpRequest) -> bool:
    ranges = media_ranges(http.headers.get("accept", ""))
    return any(media == JSON and parameters.items() >= _AGGREGATED.items() for media, parameters in ranges)


def _aggregated(groups: Catalogue) -> HttpResponse:
    items = [
        {
            "metadata": {"name": group} if group else {},
            "versions": [
                {
                    "version": version,
                    "resources": [_aggregated_resource(each, group_version(group, version)) for each in resources],
                    "freshness": "Current",
                }
                for version, resources in versions.items()
            ],
        }
        for group, versions in groups.items()
    ]
    body = {"kind": _AGGREGATED["as"], "apiVersion": "apidiscovery.k8s.io/v2", "metadata": {}, "items": items}
    content_type = ";".join([JSON, *(f"{key}={value}" for key, value in _AGGREGATED.items())])
    return HttpResponse(json.encode(body), content_type, headers=[("Vary", "Accept")])


def _aggregated_resource(resource: _Resource, api_version: str) -> Obj:
    kind = resource.kind
    return {
        "resource": kind.plural,
        "responseKind": {**_group_and_version(api_version), "kind": kind.name},
        "scope": "Namespaced" if kind.namespaced else "Cluster",
        "singularResource": kind.singular,
        "verbs": resource.verbs,
        **_aliases(kind),
        "subresources": [
            {
                "subresource": each.name,
                "responseKind": {**_group_and_version(each.api_version or api_version), "kind": each.kind},
                "verbs": each.verbs,
            }
            for each in resource.subresources
        ],
    }
