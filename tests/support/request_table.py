"""Requests that must get the same answers from this server and from kube-apiserver.

A row is a list of requests. It runs in a namespace of its own, which `NS` in a path stands for.
"""

from typing import Any, NamedTuple

from apiserver.model.objects import merge_patch

CORE, APPS = "/api/v1/namespaces/NS", "/apis/apps/v1/namespaces/NS"
PODS, MAPS, EVENTS = f"{CORE}/pods", f"{CORE}/configmaps", f"{CORE}/events"
DEPLOYMENTS, JOBS = f"{APPS}/deployments", "/apis/batch/v1/namespaces/NS/jobs"
BUDGETS, NEW_EVENTS = (
    "/apis/policy/v1/namespaces/NS/poddisruptionbudgets",
    "/apis/events.k8s.io/v1/namespaces/NS/events",
)
NODES, CLASSES = "/api/v1/nodes", "/apis/scheduling.k8s.io/v1/priorityclasses"
DEFINITIONS, WIDGETS = (
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
    "/apis/example.com/v1/namespaces/NS/widgets",
)
REQUIRED, PREFERRED = (f"{word}DuringSchedulingIgnoredDuringExecution" for word in ("required", "preferred"))
_PATCH_TYPES = {"merge": "merge-patch+json", "strategic": "strategic-merge-patch+json", "json": "json-patch+json"}


class Step(NamedTuple):
    method: str
    path: str
    body: Any = None
    content_type: str | None = None


def post(path, body):
    return Step("POST", path, body)


def put(path, body):
    return Step("PUT", path, body)


def get(path):
    return Step("GET", path)


def delete(path, **options):
    return Step("DELETE", path, options or None)


def patch(path, body, how="merge"):
    return Step("PATCH", path, body, f"application/{_PATCH_TYPES.get(how, 'apply-patch+yaml')}")


def named(api_version, kind, name, metadata=None, **parts):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **parts}


def container(name="c", **more):
    return {"name": name, "image": "app:1", **more}


def sized(requests=None, limits=None, name="c"):
    return container(name, resources={"requests": requests, "limits": limits})


def pod(name="p", *containers, metadata=None, **spec):
    return named("v1", "Pod", name, metadata, spec={"containers": list(containers) or [container()], **spec})


def each_pod(*changes):
    """One pod for each spec, or for each container."""
    specs = [change if "image" not in change else {"containers": [change]} for change in changes]
    return [post(PODS, merge_patch(pod(f"p{index}"), {"spec": spec})) for index, spec in enumerate(specs)]


def config_map(name="m", metadata=None, **data):
    return named("v1", "ConfigMap", name, metadata, data=data)


def app(kind, name="w", **spec):
    template = {"metadata": {"labels": {"app": "w"}}, "spec": {"containers": [container()]}}
    return named(
        "apps/v1", kind, name, spec=merge_patch({"selector": {"matchLabels": {"app": "w"}}, "template": template}, spec)
    )


def job(name="j", **spec):
    template = {"spec": {"restartPolicy": "Never", "containers": [sized(limits={"cpu": 1})]}}
    return named("batch/v1", "Job", name, spec=merge_patch({"template": template}, spec))


def budget(name="b", **spec):
    return named("policy/v1", "PodDisruptionBudget", name, spec={"selector": {"matchLabels": {"app": "w"}}, **spec})


def widget(name="w", **parts):
    return named("example.com/v1", "Widget", name, **parts)


def evict(name, **options):
    return post(f"{PODS}/{name}/eviction", named("policy/v1", "Eviction", name, deleteOptions=options))


def running(name, ready="True"):
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]}
    created = pod(name, metadata={"labels": {"app": "w"}}, nodeName="n")
    return [post(PODS, created), patch(f"{PODS}/{name}/status", {"status": status})]


def resize(*containers):
    return patch(
        f"{PODS}/p/resize", {"spec": {"containers": [merge_patch({}, each) for each in containers]}}, "strategic"
    )


def quota(namespace, hard, **spec):
    """With the status that upstream's controller would give it."""
    path, status = f"/api/v1/namespaces/{namespace}/resourcequotas", {"hard": hard, "used": dict.fromkeys(hard, "0")}
    created = named("v1", "ResourceQuota", "q", spec={"hard": hard, **spec})
    return [post(path, created), patch(f"{path}/q/status", {"status": status})]


def node_terms(*expressions):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": list(expressions)}]}}}


def spread(**more):
    constraint = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {}}
    return {"topologySpreadConstraints": [merge_patch(constraint, more)]}


_OPEN_SCHEMA = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
_SUBRESOURCES = {"status": {}, "scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}}
WIDGET_DEFINITION = named(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "widgets.example.com",
    spec={
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [
            {
                "name": name,
                "served": True,
                "storage": name == "v1",
                "schema": _OPEN_SCHEMA,
                "subresources": _SUBRESOURCES,
            }
            for name in ("v1", "v2")
        ],
    },
)
_PART = {"type": "object", "required": ["name"], "properties": {"name": {"type": "string", "maxLength": 3}}}
_PART["properties"]["count"] = {"type": "integer", "default": 1, "minimum": 0, "exclusiveMinimum": True}
_GEAR_SPEC = {
    "mode": {"type": "string", "enum": ["Fast", "Slow"], "default": "Slow"},
    "parts": {"type": "array", "items": _PART, "minItems": 1},
    "limits": {"type": "object", "additionalProperties": {"x-kubernetes-int-or-string": True}},
    "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    "inner": {
        "type": "object",
        "default": {},
        "properties": {"share": {"type": "number", "default": 0.5, "maximum": 1}},
    },
}
_GEAR_SCHEMA = {"type": "object", "properties": {"spec": {"type": "object", "properties": _GEAR_SPEC}}}
_GEAR_DEFINITION = merge_patch(
    WIDGET_DEFINITION,
    {
        "metadata": {"name": "gears.example.com"},
        "spec": {
            "names": {"plural": "gears", "kind": "Gear"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": _GEAR_SCHEMA}}],
        },
    },
)
_GEARS = WIDGETS.replace("widgets", "gears")
_LIMITS = [
    {"type": "Container", "default": {"cpu": "500m"}, "min": {"cpu": "100m"}, "max": {"cpu": 2, "memory": "1Gi"}},
    {"type": "Pod", "max": {"cpu": 3}, "maxLimitRequestRatio": {"cpu": 4}},
]

# Upstream's admission hears of these a moment late, so they are made before any row runs.
POLICIES = [
    post(DEFINITIONS, _GEAR_DEFINITION),
    post(DEFINITIONS, WIDGET_DEFINITION),
    post(CLASSES, named("scheduling.k8s.io/v1", "PriorityClass", "high", value=1000, preemptionPolicy="Never")),
    post(
        "/apis/node.k8s.io/v1/runtimeclasses",
        named("node.k8s.io/v1", "RuntimeClass", "vm", handler="vm", overhead={"podFixed": {"cpu": "250m"}}),
    ),
    post("/api/v1/namespaces/limit-range/limitranges", named("v1", "LimitRange", "l", spec={"limits": _LIMITS})),
    *quota("quota", {"pods": "3", "requests.cpu": "1", "limits.memory": "1Gi", "count/configmaps": "1"}),
    *quota("scoped-quota", {"pods": "1"}, scopes=["BestEffort"]),
]
# Each of these is refused, or for the widget served, once upstream has heard.
PROBES = [
    (get("/apis/example.com/v1/gears"), 200),
    (post("/api/v1/namespaces/default/pods?dryRun=All", pod(priorityClassName="high", runtimeClassName="vm")), 201),
    (post("/api/v1/namespaces/limit-range/pods?dryRun=All", pod("p", sized(limits={"cpu": 9}))), 403),
    (post("/api/v1/namespaces/quota/configmaps?dryRun=All", config_map()), 201),
    (post("/api/v1/namespaces/scoped-quota/pods?dryRun=All", pod()), 201),
    (post("/apis/example.com/v1/namespaces/default/widgets?dryRun=All", widget()), 201),
]

_GPU = "nvidia.com/gpu"
_EVENT = {
    "involvedObject": {"kind": "Pod", "name": "p", "namespace": "events"},
    "reason": "Why",
    "message": "so",
    "count": 2,
}
_NEW_EVENT = {
    "regarding": {"kind": "Pod", "name": "q", "namespace": "events"},
    "eventTime": "2025-01-01T00:00:00.000000Z",
    "reportingController": "example.com/x",
    "reportingInstance": "x-1",
    "action": "Do",
    "reason": "Did",
    "type": "Normal",
    "note": "done",
}
_AUTOSCALERS = "/apis/autoscaling/{}/namespaces/NS/horizontalpodautoscalers"
_TERM = {"topologyKey": "zone", "labelSelector": {}, "matchLabelKeys": ["a", "absent"], "mismatchLabelKeys": ["b"]}

ROWS = {
    "pod-defaults": each_pod(
        {},
        {"containers": [{"name": "a", "image": "host:5000/app"}, {"name": "b", "image": "app:latest"}]},
        sized({"cpu": 0.5, "memory": "1.5Gi"}, {"cpu": "1000m", "memory": 2000000000, _GPU: 1}),
        sized({"cpu": "0.0001", "memory": "1e3", "ephemeral-storage": "1024Mi"}),
        sized(limits={"cpu": 1, "memory": "0.1Gi"}),
        container(ports=[{"containerPort": 80}], livenessProbe={"httpGet": {"port": 80}}),
        container(env=[{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]),
        {"hostNetwork": True, "containers": [container(ports=[{"containerPort": 80}])]},
        {"volumes": [{"name": "a"}, {"name": "b", "configMap": {"name": "m"}}], "serviceAccountName": "robot"},
        {"tolerations": [{"operator": "Exists"}]},
        {"tolerations": [{"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}]},
        {"initContainers": [sized(limits={"cpu": 1}, name="i")], "terminationGracePeriodSeconds": -5},
        {"resources": {"limits": {"cpu": 2, "memory": "1Gi"}}, "containers": [sized({"cpu": 1})]},
        {"schedulingGates": [{"name": "example.com/wait"}]},
        {"runtimeClassName": "vm"},
    ),
    "label-keys": [
        post(PODS, pod(metadata={"labels": {"a": "1", "b": "2"}}, affinity={"podAntiAffinity": {REQUIRED: [_TERM]}})),
        post(PODS, pod("q", metadata={"labels": {"a": "1"}}, **spread(matchLabelKeys=["a"]))),
    ],
    "sysctls": each_pod(
        *(
            {"securityContext": {"sysctls": [{"name": name, "value": "1"} for name in names]}, **host}
            for host in ({}, {"hostNetwork": True}, {"hostIPC": True})
            for names in (
                ["net.core.somaxconn", "net/ipv4/ip_forward", "vm.swappiness"],
                ["kernel.sem", "kernel.shmmax", "kernel/msgmnb", "fs.mqueue.msg_max", "kernel.shm_next_id"],
                ["", "Net.a", "net.*", "vm.a", "vm.a"],
            )
        )
    ),
    "invalid-containers": each_pod(
        {"containers": []},
        {"containers": [{"name": "c"}]},
        {"containers": [container(), container()]},
        container("Bad_Name"),
        sized({"cpu": 2}, {"cpu": 1}),
        sized({"cpu": -1}),
        sized({"cpu": "lots"}),
        sized({_GPU: 1}),
        sized({_GPU: 1}, {_GPU: 2}),
        sized(limits={_GPU: 0.5}),
        sized({"gpu": 1}),
        container(ports=[{"containerPort": 70000}]),
        container(ports=[{"containerPort": 80, "hostPort": 80}, {"containerPort": 81, "hostPort": 80}]),
        container(volumeMounts=[{"name": "absent", "mountPath": "/a"}]),
        container(readinessProbe={"periodSeconds": 1}),
        container(imagePullPolicy="Sometimes"),
        container(command="sleep"),
        {"resources": {"requests": {"cpu": 1}}, "containers": [sized({"cpu": 2})]},
    ),
    "invalid-placement": each_pod(
        {"restartPolicy": "Sometimes"},
        {"activeDeadlineSeconds": 0},
        {"nodeSelector": {"a": "not valid"}},
        {"nodeName": "n", "schedulingGates": [{"name": "g"}]},
        {"schedulingGates": [{"name": "g"}, {"name": "g"}]},
        {"tolerations": [{"key": "a", "operator": "Exists", "value": "b"}]},
        {"tolerations": [{"key": "a", "effect": "NoSchedule", "tolerationSeconds": 1}]},
        {"tolerations": [{"key": "a", "effect": "Never"}]},
        {"affinity": node_terms({"key": "a", "operator": "In"})},
        {"affinity": node_terms({"key": "a", "operator": "Near", "values": ["b"]})},
        {"affinity": {"nodeAffinity": {REQUIRED: {}}}},
        {"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 0, "preference": {}}]}}},
        {"affinity": {"podAffinity": {REQUIRED: [{"labelSelector": {}}]}}},
        spread(maxSkew=0),
        spread(whenUnsatisfiable=None),
        spread(whenUnsatisfiable="ScheduleAnyway", minDomains=2),
    ),
    "metadata": [
        post(MAPS, config_map("Bad_Name")),
        post(MAPS, config_map("")),
        post(MAPS, config_map("", {"generateName": "made-"})),
        post(MAPS, config_map("a", {"labels": {"a b": "c"}})),
        post(MAPS, config_map("a", {"labels": {"a": "x" * 64}})),
        post(MAPS, config_map("a", {"annotations": {"a": "x" * 300_000}})),
        post(MAPS, config_map("a", {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "p"}]})),
        post(MAPS, config_map("a", {"namespace": "another"})),
        post(MAPS, named("v1", "Secret", "a")),
        post(MAPS, named("v2", "ConfigMap", "a")),
        *[post(MAPS, config_map("twice"))] * 2,
        put(f"{MAPS}/twice", config_map("other")),
        put(f"{MAPS}/twice", config_map("twice", {"resourceVersion": "1"})),
        put(f"{MAPS}/absent", config_map("absent")),
        post("/api/v1/namespaces/absent/configmaps", config_map()),
    ],
    "pod-updates": [
        post(PODS, pod(activeDeadlineSeconds=100)),
        *(
            patch(f"{PODS}/p", {"spec": change}, "strategic")
            for change in (
                {"containers": [{"name": "c", "image": "app:2"}]},
                {"containers": [{"name": "c", "command": ["true"]}]},
                {"containers": [container("d")]},
                {"containers": [sized({"cpu": 1})]},
                {"nodeName": "n"},
                {"schedulerName": "other"},
                {"nodeSelector": {"a": "b"}},
                {"activeDeadlineSeconds": 50},
                {"activeDeadlineSeconds": 60},
                {"tolerations": [{"key": "a", "operator": "Exists"}]},
                {"tolerations": []},
                {"schedulingGates": [{"name": "late"}]},
            )
        ),
        patch(f"{PODS}/p", {"metadata": {"labels": {"a": "b"}}, "status": {"phase": "Failed"}}),
        patch(f"{PODS}/p/status", {"spec": {"nodeName": "n"}, "status": {"conditions": [{"type": "A"}]}}, "strategic"),
        patch(f"{PODS}/p/status", {"status": {"conditions": [{"type": "B", "status": "True"}]}}, "strategic"),
        patch(f"{PODS}/p/status", {"status": {"qosClass": "Guaranteed"}}),
        put(f"{PODS}/p/status", pod() | {"status": {"conditions": "none"}}),
    ],
    "gates": [
        post(PODS, pod(schedulingGates=[{"name": "a"}, {"name": "b"}], nodeSelector={"x": "1"})),
        post(f"{PODS}/p/binding", named("v1", "Binding", "p", target={"name": "n"})),
        patch(
            f"{PODS}/p",
            {"spec": {"nodeSelector": {"y": "2"}, "affinity": node_terms({"key": "a", "operator": "Exists"})}},
        ),
        patch(f"{PODS}/p", {"spec": {"nodeSelector": {"x": "2"}}}),
        patch(f"{PODS}/p", {"spec": {"affinity": node_terms({"key": "b", "operator": "Exists"})}}),
        patch(f"{PODS}/p", [{"op": "remove", "path": "/spec/schedulingGates/0"}], "json"),
        patch(f"{PODS}/p", {"spec": {"schedulingGates": None}}),
        post(f"{PODS}/p/binding?dryRun=All", named("v1", "Binding", "p", target={"name": "elsewhere"})),
        *[post(f"{PODS}/p/binding", named("v1", "Binding", "p", target={"name": "n"}))] * 2,
        get(f"{PODS}/p"),
    ],
    "resize": [
        post(PODS, pod("p", sized({"cpu": 1, "memory": "1Gi"}, {"cpu": 2}))),
        resize(sized({"cpu": "1.5"}) | {"image": "ignored"}),
        resize(sized({"cpu": 3})),
        resize(sized({"cpu": 2}, {"memory": "1Gi"})),
        resize(sized({"ephemeral-storage": "1Gi"})),
        patch(f"{PODS}/p/resize", [{"op": "remove", "path": "/spec/containers/0/resources/limits"}], "json"),
        get(f"{PODS}/p/resize"),
    ],
    "priority": [
        *each_pod(
            {"priorityClassName": "high"},
            {"priorityClassName": "system-node-critical"},
            {"priorityClassName": "absent"},
            {"priority": 5},
            {"priorityClassName": "high", "preemptionPolicy": "PreemptLowerPriority"},
            {"runtimeClassName": "absent"},
        ),
        post(CLASSES, named("scheduling.k8s.io/v1", "PriorityClass", "huge", value=2_000_000_000)),
        post(CLASSES, named("scheduling.k8s.io/v1", "PriorityClass", "system-mine", value=1)),
        patch(f"{CLASSES}/high", {"value": 1}),
        delete(f"{CLASSES}/system-node-critical"),
    ],
    "limit-range": [
        get(f"{CORE}/limitranges/l"),
        *each_pod(
            {},
            sized({"cpu": "200m"}),
            sized({"cpu": 1}),
            sized(limits={"cpu": 3}),
            sized({"cpu": "50m"}, {"cpu": "100m"}),
            sized({"cpu": "100m"}, {"cpu": 1}),
            {"containers": [sized(limits={"cpu": 2}), sized(limits={"cpu": 2}, name="d")]},
        ),
        post(
            f"{CORE}/limitranges",
            named("v1", "LimitRange", "m", spec={"limits": [{"type": "Pod", "min": {"cpu": 4}, "max": {"cpu": 3}}]}),
        ),
    ],
    "quota": [
        *each_pod({}, *[sized({"cpu": "400m"}, {"memory": "256Mi"})] * 3, sized({"cpu": "100m"}, {"memory": "1Gi"})),
        post(MAPS, config_map("one")),
        post(MAPS, config_map("two")),
        get(f"{CORE}/resourcequotas/q"),
        post(f"{CORE}/resourcequotas", named("v1", "ResourceQuota", "r", spec={"hard": {"bananas": 1}})),
    ],
    "scoped-quota": each_pod({}, {}, sized({"cpu": 1})),
    "lifecycle": [
        get(CORE),
        delete("/api/v1/namespaces/default"),
        post("/api/v1/namespaces", named("v1", "Namespace", "with.dot")),
        delete(CORE),
        post(PODS, pod()),
        put(f"{CORE}/finalize", named("v1", "Namespace", "lifecycle", spec={"finalizers": []})),
        get(CORE),
    ],
    "deletion": [
        post(MAPS, config_map("held", {"finalizers": ["example.com/keep"]})),
        delete(f"{MAPS}/held", preconditions={"uid": "another"}),
        delete(f"{MAPS}/held", preconditions={"resourceVersion": "1"}),
        delete(f"{MAPS}/held", propagationPolicy="Sideways"),
        delete(f"{MAPS}/held"),
        patch(f"{MAPS}/held", {"metadata": {"finalizers": ["example.com/more"]}}),
        patch(f"{MAPS}/held", {"metadata": {"finalizers": None}}),
        get(f"{MAPS}/held"),
        *(post(DEPLOYMENTS, app("Deployment", name)) for name in "abc"),
        delete(f"{DEPLOYMENTS}/a", propagationPolicy="Foreground"),
        delete(f"{DEPLOYMENTS}/b?propagationPolicy=Orphan"),
        delete(f"{DEPLOYMENTS}/c"),
        post(JOBS, job()),
        delete(f"{JOBS}/j"),
        post(PODS, pod(nodeName="n")),
        delete(f"{PODS}/p"),
        delete(f"{PODS}/p", gracePeriodSeconds=5),
        delete(f"{PODS}/p?gracePeriodSeconds=60"),
        *(post(MAPS, config_map(name, {"labels": {"set": name[0]}})) for name in ("a1", "a2", "b1")),
        delete(f"{MAPS}?labelSelector=set%3Da"),
        get(MAPS),
    ],
    "dry-run": [
        post(f"{PODS}?dryRun=All", pod()),
        post(f"{PODS}?dryRun=Some", pod()),
        post(MAPS, config_map(a="1")),
        post(f"{MAPS}?dryRun=All", config_map()),
        patch(f"{MAPS}/m?dryRun=All", {"data": {"a": "2"}}),
        delete(f"{MAPS}/m", dryRun=["All"]),
        get(MAPS),
        get(PODS),
    ],
    "patches": [
        post(DEPLOYMENTS, app("Deployment", template={"spec": {"containers": [container("a"), container("b")]}})),
        *(
            patch(f"{DEPLOYMENTS}/w", {"spec": {"template": {"spec": change}}}, "strategic")
            for change in (
                {"containers": [container("c")]},
                {"containers": [{"name": "b", "env": [{"name": "X", "value": "1"}]}]},
                {"$setElementOrder/containers": [{"name": "b"}, {"name": "c"}]},
                {"containers": [{"name": "a", "$patch": "delete"}]},
                {"containers": [{"image": "nameless"}]},
                {"containers": [container("z"), {"$patch": "replace"}]},
            )
        ),
        patch(f"{DEPLOYMENTS}/w", {"spec": {"strategy": {"type": "Recreate"}}}, "strategic"),
        patch(f"{DEPLOYMENTS}/w", {"spec": {"strategy": {"$retainKeys": ["type"], "type": "Recreate"}}}, "strategic"),
        patch(f"{DEPLOYMENTS}/w", {"metadata": {"finalizers": ["example.com/a", "example.com/b"]}}, "strategic"),
        patch(
            f"{DEPLOYMENTS}/w", {"metadata": {"$deleteFromPrimitiveList/finalizers": ["example.com/a"]}}, "strategic"
        ),
        patch(f"{DEPLOYMENTS}/w", [{"op": "replace", "path": "/spec/replicas", "value": 4}], "json"),
        patch(f"{DEPLOYMENTS}/w", [{"op": "test", "path": "/spec/replicas", "value": 5}], "json"),
        patch(f"{DEPLOYMENTS}/w", [{"op": "remove", "path": "/spec/paused"}], "json"),
        patch(f"{DEPLOYMENTS}/w", {"op": "remove"}, "json"),
        patch(f"{DEPLOYMENTS}/w", {"spec": {"replicas": "many"}}),
        patch(f"{DEPLOYMENTS}/w", {"metadata": {"name": "other"}}),
        patch(f"{DEPLOYMENTS}/absent", {}),
        patch(f"{MAPS}/m", config_map(a="1"), "apply"),
        patch(f"{MAPS}/m?fieldManager=one", config_map(a="1"), "apply"),
        patch(f"{MAPS}/m?fieldManager=two", config_map(b="2"), "apply"),
    ],
    "selectors": [
        *(post(PODS, pod(name, metadata={"labels": {"n": name[1]}}, nodeName=name[0])) for name in ("a1", "a2", "b3")),
        *(
            get(f"{PODS}?labelSelector={text}")
            for text in ("n", "!n", "n!%3D1", "n+in+(1,3)", "n+notin+(1)", "n>1", "n%3D", "n+in+()", "n%3D1,n%3D2")
        ),
        *(
            get(f"{PODS}?labelSelector={text}")
            for text in ("n+in+(1", "n>a", "%3D1", "n%3D1,", "n%3D-", "a/b/c", "n+1")
        ),
        *(
            get(f"{PODS}?fieldSelector={text}")
            for text in (
                "spec.nodeName%3Da",
                "spec.nodeName!%3Da,status.phase%3D%3DPending",
                "spec.hostNetwork%3Dfalse",
            )
        ),
        *(
            get(f"{PODS}?fieldSelector={text}")
            for text in ("spec.priority%3D0", "spec.nodeName", "spec.nodeName%3Da%3Db")
        ),
        get(f"{MAPS}?fieldSelector=data.a%3D1"),
        get(f"{PODS}?limit=2"),
        get(f"{PODS}?limit=1&labelSelector=n>1"),
        get(f"{PODS}?limit=1&continue=nonsense"),
        get(f"{PODS}?resourceVersionMatch=Exact"),
    ],
    "apps": [
        *(
            post(f"{APPS}/{kind.lower()}s", app(kind))
            for kind in ("Deployment", "ReplicaSet", "DaemonSet", "StatefulSet")
        ),
        post(DEPLOYMENTS, app("Deployment", "a", selector={"matchLabels": {"app": "other"}})),
        post(DEPLOYMENTS, app("Deployment", "a", replicas=-1)),
        post(DEPLOYMENTS, app("Deployment", "a", template={"spec": {"restartPolicy": "Never"}})),
        post(DEPLOYMENTS, app("Deployment", "a", template={"spec": {"containers": [sized({"cpu": 2}, {"cpu": 1})]}})),
        post(DEPLOYMENTS, app("Deployment", "a", strategy={"rollingUpdate": {"maxSurge": 0, "maxUnavailable": "0%"}})),
        post(DEPLOYMENTS, app("Deployment", "a", strategy={"rollingUpdate": {"maxSurge": "some"}})),
        patch(f"{DEPLOYMENTS}/w", {"spec": {"selector": {"matchExpressions": [{"key": "app", "operator": "Exists"}]}}}),
        patch(f"{DEPLOYMENTS}/w", {"metadata": {"labels": {"a": "b"}}}),
        patch(f"{DEPLOYMENTS}/w", {"metadata": {"annotations": {"a": "b"}}}),
        patch(f"{DEPLOYMENTS}/w/status", {"status": {"replicas": 1}}),
        get(f"{DEPLOYMENTS}/w/scale"),
        patch(f"{DEPLOYMENTS}/w/scale", {"spec": {"replicas": 0}}),
        patch(f"{DEPLOYMENTS}/w/scale", {"spec": {"replicas": -1}}),
        put(f"{APPS}/statefulsets/w/scale", named("autoscaling/v1", "Scale", "w", spec={"replicas": 3})),
        get(f"{APPS}/statefulsets/w"),
        patch(f"{APPS}/statefulsets/w", {"spec": {"serviceName": "other"}}),
        get(f"{APPS}/daemonsets/w/scale"),
    ],
    "jobs": [
        post(JOBS, job()),
        post(JOBS, job("queue", parallelism=2)),
        post(JOBS, job("held", suspend=True, completions=2, completionMode="Indexed")),
        post(JOBS, job("a", template={"spec": {"restartPolicy": None}})),
        post(JOBS, job("a", parallelism=2, completionMode="Indexed")),
        post(JOBS, job("a", parallelism=-1)),
        post(JOBS, merge_patch(job("a" * 64), {"metadata": {"labels": {"a": "b"}}})),
        patch(f"{JOBS}/j", {"spec": {"parallelism": 3}}),
        patch(f"{JOBS}/j", {"spec": {"completions": 3}}),
        *(
            patch(f"{JOBS}/{name}", {"spec": {"template": {"spec": {"nodeSelector": {"a": "b"}}}}})
            for name in ("j", "held")
        ),
    ],
    "eviction": [
        *running("free"),
        evict("free"),
        get(f"{PODS}/free"),
        evict("absent"),
        post(BUDGETS, budget("both", minAvailable=1, maxUnavailable=1)),
        post(BUDGETS, budget(minAvailable=1)),
        *running("a"),
        *running("b"),
        *running("unready", "False"),
        post(PODS, pod("pending", metadata={"labels": {"app": "w"}})),
        evict("a"),
        patch(
            f"{BUDGETS}/b/status",
            {"status": {"observedGeneration": 1, "disruptionsAllowed": 1, "currentHealthy": 2, "desiredHealthy": 1}},
        ),
        evict("a", dryRun=["All"]),
        evict("a"),
        evict("b"),
        evict("unready"),
        evict("pending"),
        post(BUDGETS, budget("second", minAvailable=0)),
        evict("b"),
    ],
    "events": [
        post(EVENTS, named("v1", "Event", "old", **_EVENT)),
        post(NEW_EVENTS, named("events.k8s.io/v1", "Event", "new", **_NEW_EVENT)),
        patch(f"{NEW_EVENTS}/new", {"series": {"count": 2, "lastObservedTime": _NEW_EVENT["eventTime"]}}, "strategic"),
        get(f"{NEW_EVENTS}?fieldSelector=regarding.name%3Dp"),
        get(f"{EVENTS}?fieldSelector=involvedObject.name%3Dq"),
        post(EVENTS, named("v1", "Event", "astray", involvedObject={"namespace": "another"})),
        delete(f"{NEW_EVENTS}/old"),
    ],
    "nodes": [
        post(NODES, named("v1", "Node", "n", status={"capacity": {"cpu": "4000m", "memory": "16384Mi"}})),
        patch(f"{NODES}/n", {"spec": {"taints": [{"key": "a", "effect": "NoSchedule"}]}}),
        patch(f"{NODES}/n", {"spec": {"taints": [{"key": "a b", "effect": "NoSchedule"}]}}),
        patch(f"{NODES}/n/status", {"status": {"allocatable": {"cpu": 3.5}}}),
        patch(f"{NODES}/n/status", {"status": {"allocatable": {"cpu": -1}}}),
        get(f"{NODES}?fieldSelector=spec.unschedulable%3Dfalse"),
    ],
    "stored": [
        post(f"{CORE}/secrets", named("v1", "Secret", "s", stringData={"greeting": "hello"})),
        post(MAPS, config_map(a="1") | {"immutable": True}),
        patch(f"{MAPS}/m", {"data": {"a": "2"}}),
        post(f"{CORE}/serviceaccounts", named("v1", "ServiceAccount", "robot")),
        post(f"{CORE}/services", named("v1", "Service", "portless", spec={})),
        put("/apis/coordination.k8s.io/v1/namespaces/NS/leases/l", named("coordination.k8s.io/v1", "Lease", "l")),
        post(
            _AUTOSCALERS.format("v1"),
            named(
                "autoscaling/v1",
                "HorizontalPodAutoscaler",
                "h",
                spec={"scaleTargetRef": {"kind": "Deployment", "name": "w", "apiVersion": "apps/v1"}}
                | {"maxReplicas": 3, "targetCPUUtilizationPercentage": 50},
            ),
        ),
        get(_AUTOSCALERS.format("v2")),
    ],
    "schema": [
        *(
            post(_GEARS, named("example.com/v1", "Gear", f"g{number}", spec=spec, unknown=1))
            for number, spec in enumerate(
                (
                    {"parts": [{"name": "a", "odd": 1}], "free": {"any": {"thing": 1}}, "limits": {"a": 1, "b": "2"}},
                    {"mode": None, "inner": {"share": 1}, "odd": {"a": 1}},
                    {"mode": "Other"},
                    {"parts": []},
                    {"parts": [{"count": 0}], "inner": {"share": 1.5}},
                    {"parts": [{"name": "long"}]},
                    {"parts": [{"name": 1}], "inner": "x"},
                )
            )
        ),
        patch(f"{_GEARS}/g0", {"spec": {"odd": 1}}),
        patch(f"{_GEARS}/g0", {"spec": {"mode": "Fast", "inner": None}}),
        patch(f"{_GEARS}/g0", {"spec": {"mode": "Other"}}),
    ],
    "namespace-status": [
        patch("/api/v1/namespaces/NS/status", {"metadata": {"labels": None}}),
    ],
    "custom": [
        post(WIDGETS, widget(spec={"size": 1, "parts": [1]}, status={"size": 9})),
        patch(f"{WIDGETS}/w", {"spec": {"parts": [2]}}),
        patch(f"{WIDGETS}/w", {"spec": {}}, "strategic"),
        patch(f"{WIDGETS}/w/status", {"status": {"size": 1}}),
        patch(f"{WIDGETS}/w/scale", {"spec": {"replicas": 5}}),
        put(f"{WIDGETS}/w", widget()),
        get(WIDGETS.replace("v1", "v2") + "/w"),
        delete(f"{WIDGETS}/w"),
        post(DEFINITIONS, merge_patch(WIDGET_DEFINITION, {"metadata": {"name": "gadgets.example.com"}})),
    ],
}
