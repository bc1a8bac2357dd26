"""Random sequences of applies, updates and patches by several managers, for comparing two API servers.

Values come from small pools, so that managers often share a field or clash over it.
"""

import json
from random import Random
from typing import Any, NamedTuple

from apiserver.model.objects import LAST_APPLIED, merge_patch
from tests.support.request_table import Step, patch

MANAGERS = ("one", "two", "three", "kubectl")


class Must(NamedTuple):
    value: Any


class OneOf(tuple):
    def __new__(cls, *choices):
        return super().__new__(cls, choices)


def drawn(outline, random):
    """A mapping keeps some of its keys and a list some of its items, in any order. `Must` marks those that stay."""
    if isinstance(outline, Must):
        return drawn(outline.value, random)
    if isinstance(outline, OneOf):
        return drawn(random.choice(outline), random)

    def stays(part):
        return isinstance(part, Must) or random.random() < 0.6

    if isinstance(outline, dict):
        return {key: drawn(part, random) for key, part in outline.items() if stays(part)}
    if isinstance(outline, list):
        return [drawn(part, random) for part in random.sample(outline, len(outline)) if stays(part)]
    return outline


WORD, COUNT = OneOf("x", "x", "y"), OneOf(1, 1, 2, 3)
TAGS = {"a": WORD, "b": WORD, "c": WORD}
OWNER = {"apiVersion": Must("v1"), "kind": Must("ConfigMap"), "name": Must(WORD), "uid": Must("u1")}
METADATA = {
    "labels": TAGS,
    "annotations": TAGS,
    "finalizers": ["a.io/x", "a.io/y", "a.io/z"],
    "ownerReferences": [OWNER],
}


def container(name):
    return {
        "name": Must(name),
        "image": Must(OneOf("app:1", "app:1", "app:2")),
        "args": ["-a", "-b"],
        "env": [{"name": Must(each), "value": WORD} for each in "ABC"],
        "ports": [
            {"containerPort": Must(53), "protocol": "TCP"},
            {"containerPort": Must(54), "protocol": Must("UDP"), "name": WORD},
        ],
        "resources": {"requests": {"cpu": OneOf("500m", 0.5, "1"), "memory": "1Gi"}},
        "readinessProbe": {"tcpSocket": Must({"port": Must(53)}), "periodSeconds": COUNT},
    }


def template(**more):
    spec = {
        "containers": Must([Must(container("main")), container("side")]),
        "nodeSelector": TAGS,
        "tolerations": [{"key": Must(each), "operator": Must("Exists")} for each in "ab"],
        "volumes": [{"name": Must("v"), "emptyDir": Must({"sizeLimit": OneOf("1Gi", "2Gi")})}],
        "securityContext": {"runAsUser": COUNT},
    }
    return Must({"metadata": Must({"labels": Must({"app": Must("a"), **TAGS})}), "spec": Must(spec | more)})


def conditions(**more):
    return [{"type": Must(each), "status": Must(OneOf("True", "False")), "reason": WORD, **more} for each in "AB"]


def _object(**properties):
    return {"type": "object", "properties": properties}


def _keyed(item, *keys):
    return {"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys}


_TEXT, _NUMBER = {"type": "string"}, {"type": "integer"}
_TEXTS, _TAGS = {"type": "array", "items": _TEXT}, {"type": "object", "additionalProperties": _TEXT}
_PORT = _object(port=_NUMBER, protocol=_TEXT | {"default": "TCP"}, note=_TEXT) | {"required": ["port"]}
_GADGET = _object(
    spec=_object(
        size=_NUMBER,
        mode=_TEXT | {"default": "x"},
        whole=_TEXTS,
        members=_TEXTS | {"x-kubernetes-list-type": "set"},
        ports=_keyed(_PORT, "port", "protocol"),
        tags=_TAGS,
        selector=_TAGS | {"x-kubernetes-map-type": "atomic"},
        nested=_object(a=_TEXT, b=_TEXT),
        free={"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    ),
    status=_object(
        size=_NUMBER,
        conditions=_keyed(_object(type=_TEXT, status=_TEXT, reason=_TEXT) | {"required": ["type"]}, "type"),
    ),
)
_SCALE = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}
GADGETS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "gadgets.example.com"},
    "spec": {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"plural": "gadgets", "kind": "Gadget"},
        "versions": [
            {
                "name": name,
                "served": True,
                "storage": name == "v1",
                "schema": {"openAPIV3Schema": _GADGET},
                "subresources": {"status": {}, "scale": _SCALE},
            }
            for name in ("v1", "v2")
        ],
    },
}


class Subject(NamedTuple):
    api_versions: tuple[str, ...]
    plural: str
    outline: dict
    status: dict | None = None
    has_scale: bool = False


SELECTOR = Must({"matchLabels": Must({"app": Must("a")})})
_TARGET = {"apiVersion": Must("apps/v1"), "kind": Must("Deployment"), "name": Must(WORD)}
SUBJECTS = {
    "ConfigMap": Subject(("v1",), "configmaps", {"data": TAGS}),
    "ServiceAccount": Subject(("v1",), "serviceaccounts", {"secrets": [{"name": Must(each)} for each in "ab"]}),
    "HorizontalPodAutoscaler": Subject(
        ("autoscaling/v2", "autoscaling/v1"),
        "horizontalpodautoscalers",
        {
            "metadata": Must({"labels": Must({"app": Must("a"), **TAGS})}),
            "spec": Must({"scaleTargetRef": Must(_TARGET), "minReplicas": COUNT, "maxReplicas": Must(OneOf(5, 6))}),
        },
    ),
    "Secret": Subject(("v1",), "secrets", {"data": {"a": OneOf("eA==", "eQ==")}, "stringData": TAGS}),
    "Deployment": Subject(
        ("apps/v1",),
        "deployments",
        {
            "spec": Must(
                {
                    "replicas": COUNT,
                    "selector": SELECTOR,
                    "template": template(),
                    "strategy": {"rollingUpdate": {"maxSurge": OneOf(1, "50%")}},
                }
            )
        },
        {"replicas": COUNT, "conditions": conditions()},
        has_scale=True,
    ),
    "StatefulSet": Subject(
        ("apps/v1",),
        "statefulsets",
        {"spec": Must({"replicas": COUNT, "selector": SELECTOR, "template": template()})},
        has_scale=True,
    ),
    "Job": Subject(
        ("batch/v1",),
        "jobs",
        {
            "metadata": Must(METADATA | {"labels": Must({"app": Must("a"), **TAGS})}),
            "spec": Must(
                {
                    "parallelism": COUNT,
                    "suspend": OneOf(True, False),
                    "template": Must(
                        {
                            "spec": Must(
                                {
                                    "restartPolicy": Must("Never"),
                                    "containers": Must([Must({"name": Must("a"), "image": Must("app:1")})]),
                                }
                            )
                        }
                    ),
                }
            ),
        },
    ),
    "Pod": Subject(
        ("v1",),
        "pods",
        {"spec": Must({"containers": Must([Must({"name": Must("a"), "image": Must(OneOf("app:1", "app:2"))})])})},
        {"message": WORD, "conditions": conditions()},
    ),
    "Service": Subject(
        ("v1",),
        "services",
        {
            "spec": Must(
                {
                    "type": OneOf("ClusterIP", "NodePort", "LoadBalancer"),
                    "selector": TAGS,
                    "sessionAffinity": OneOf("None", "ClientIP"),
                    "ports": Must(
                        [
                            Must({"name": Must("web"), "port": Must(80), "targetPort": OneOf(8080, "http")}),
                            {"name": Must("dns"), "port": Must(53), "protocol": Must("UDP")},
                        ]
                    ),
                }
            )
        },
    ),
    "Gadget": Subject(
        ("example.com/v1", "example.com/v1", "example.com/v2"),
        "gadgets",
        {
            "spec": Must(
                {
                    "size": Must(COUNT),
                    "mode": WORD,
                    "whole": list("abc"),
                    "members": list("abcd"),
                    "ports": [
                        {"port": Must(1), "protocol": "TCP", "note": WORD},
                        {"port": Must(1), "protocol": Must("UDP"), "note": WORD},
                        {"port": Must(2), "note": WORD},
                    ],
                    "tags": TAGS,
                    "selector": TAGS,
                    "nested": {"a": WORD, "b": WORD},
                    "free": {"list": list("ab"), "either": OneOf("x", TAGS), "deep": {"deeper": TAGS}},
                }
            )
        },
        {"size": COUNT, "conditions": conditions()},
        has_scale=True,
    ),
}


def sequence(kind, seed, length=12):
    """Yield functions that take a server's current object, which is None at first, and return a request."""
    random = Random(f"{kind}/{seed}")
    for index in range(length):
        yield _step(kind, f"o{seed}", random, is_first=not index)


def path_of(kind, name, api_version=None):
    subject = SUBJECTS[kind]
    api_version = api_version or subject.api_versions[0]
    return f"/{'apis' if '/' in api_version else 'api'}/{api_version}/namespaces/default/{subject.plural}/{name}"


def _step(kind, name, random, is_first):
    subject = SUBJECTS[kind]
    api_version, manager = random.choice(subject.api_versions), random.choice(MANAGERS)
    path, query = path_of(kind, name, api_version), f"?fieldManager={manager}"
    query += "&dryRun=All" if not is_first and random.random() < 0.1 else ""
    forced = query + ("&force=true" if random.random() < 0.4 else "")
    header = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}
    whole = merge_patch(header, drawn({"metadata": METADATA, **subject.outline}, random))
    actions = ["apply", "create", "client-side"] if is_first else ["apply"] * 6 + ["update", "merge", "client-side"]
    if not is_first:
        actions += ["give up", "remove", "strategic", *["status"] * 2 * bool(subject.status)]
        actions += ["scale"] * 2 * subject.has_scale
    if kind == "Job":  # upstream refuses an update without the generated selector
        actions = [each for each in actions if each not in ("update", "remove", "give up")]
    if kind == "HorizontalPodAutoscaler":  # upstream's conversions restore or drop the values that an apply empties
        actions = [each for each in actions if each != "give up"]
    action, by_apply = random.choice(actions), random.random() < 0.5
    if action == "client-side":
        whole = merge_patch(whole, {"metadata": {"annotations": {LAST_APPLIED: json.dumps(whole)}}})
        action, query = "create" if is_first else "merge", "?fieldManager=kubectl-client-side-apply"
    match action:
        case "apply" | "give up":
            step = patch(path + forced, whole if action == "apply" else header, "apply")
        case "create":
            step = Step("POST", path.removesuffix(f"/{name}") + query, whole)
        case "update":
            return lambda live: Step("PUT", path + query, _over(live, whole))
        case "merge" | "strategic":
            step = patch(path + query, whole, "merge" if kind == "Gadget" else action)
        case "remove":
            step = patch(path + query, {"metadata": {random.choice(("labels", "annotations")): None}})
        case "status":
            body = header | {"status": drawn(subject.status, random)}
            step = patch(f"{path}/status{forced}", body, "apply") if by_apply else patch(f"{path}/status{query}", body)
        case "scale":
            body = {"spec": {"replicas": random.randrange(4, 1000)}}
            step = patch(f"{path}/scale{query}", body)
            if by_apply and kind != "Gadget":  # upstream answers 500 for a custom kind whose count has no owner
                step = patch(
                    f"{path}/scale{forced}", header | body | {"apiVersion": "autoscaling/v1", "kind": "Scale"}, "apply"
                )
    return lambda live: step


def _over(live, whole):
    read = {"metadata": {"resourceVersion": live["metadata"].get("resourceVersion")}, "status": live.get("status")}
    return merge_patch(whole, read)
