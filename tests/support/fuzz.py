"""Seeded odd requests for every route of a running API server."""

import json
import math
from copy import deepcopy
from urllib.parse import quote

import yaml
from msgspec import msgpack, to_builtins

from apiserver.client.transports.server_faults import ROUTE as SERVER_FAULTS
from apiserver.model import samples, use
from apiserver.model.kinds import KINDS, NODES, PODS, kind_of
from apiserver.model.wire import framing
from emulator.addons.built_in import BUILT_IN
from emulator.runtime.loading import load_scenario
from tests.support import kueue
from tests.support.builders import node, pod
from tests.support.needs import ROOT
from tests.support.request_table import WIDGET_DEFINITION, named

ODD = (
    *(None, "", "x", "-1", "0", "²", "a/b", "1e400", "9" * 40, "inf", "nan", "Running", "Succeeded", "n1", "true"),
    *(0, -1, 2**31 - 1, 2**63 - 1, 1.5, 1e300, True, [], [None], [{}], ["x"], {}, {"x": 1}, {"x": "y"}),
    *("0001-01-01T00:00:00Z", "9999-12-31T23:59:59-23:59", "2025-01-01T00:00:00Z"),
)
NOT_JSON = (b"\xff", math.nan, math.inf, {1: 2}, msgpack.Ext(1, b"x"))
TAGS = [
    f"schedlab/{name}"
    for name in ["due", "job", "job-size", "workload", "prefill", "suspended", "time-limit", "user", "duration"]
]
TAGS += ["scheduling.x-k8s.io/pod-group", "scheduling.k8s.io/group-name", "kueue.x-k8s.io/queue-name"]
EXAMPLES = ("karpenter", "keda", "hpa-and-vpa", "volcano-queues", "kueue-borrowing")

_WAITING = {"name": "c", "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "restartCount": 1}
_ENDED = {"terminated": {"exitCode": 137, "reason": "OOMKilled", "finishedAt": "2025-01-01T00:00:00Z"}}
_CONDITION = {"type": "Ready", "status": "True", "reason": "r", "lastTransitionTime": "2025-01-01T00:00:00Z"}
STATUSES = (
    {"phase": "Running", "conditions": [_CONDITION], "containerStatuses": [_WAITING | {"lastState": _ENDED}]},
    {"phase": "Failed", "reason": "OutOfcpu", "containerStatuses": [{"name": "c", "state": _ENDED}]},
    {"conditions": [_CONDITION | {"type": type_} for type_ in ("Complete", "QuotaReserved", "Admitted", "Evicted")]},
    {"allocatable": {"cpu": "1", "pods": "1"}, "replicas": 1, "desiredReplicas": 2, "nodes": ["n1"], "room": {}},
)
SAMPLES = (
    *(samples.Turn("s", 1.0, 1.0, 1.0, ["default/p"]), samples.Abandoned("default/p"), samples.Lag(1, 1.0, 1.0)),
    *(samples.Refused("default/p", "w", 1.0), samples.Hold("u", 1.0, 2.0), samples.Backlog("watches", 1, 1, 1, 0, 1)),
    samples.Struck(1, "f", "kill", "node/n1", 1.0, 2.0, 3.0, ["n1"], ["s"]),
    samples.QuotaRefusal("u", "ReplicaSet", "default/r", "s", "exceeded quota: q", 1.0),
    use.ContainerUse("same", "c", 1.0, use.Use(lasts=9.0)),
    *(use.ContainerExit("same", "c", 1.0, 137, "OOMKilled"), use.PodReleased("same"), use.NodeStall("n1", 1, 1, 1, 1)),
)


def specimens():
    """By resource."""
    objects = [
        *yaml.safe_load_all((ROOT / "tests/support/apiserver/specimens.yaml").read_text()),
        *(request.body for name in EXAMPLES for request in load_scenario(name).setup if request.verb == "create"),
        *(pod("p", cpu=1), pod("p", cpu=1, spec={"nodeName": "n1"}), node("n1"), WIDGET_DEFINITION, kueue.ANY),
        named("v1", "ResourceQuota", "q", spec={"hard": {"pods": "9k", "requests.storage": "1Ti"}}),
        named("schedlab/v1", "Fault", "f", spec={"kill": "node/n1", "for": "1s"}),
        named("schedlab/v1", "Offer", "o", spec={"scheduler": "s", "replica": "s", "renewals": 0}),
        named("kueue.x-k8s.io/v1beta2", "Workload", "w", spec={"podSets": [{"template": {"spec": pod("p")["spec"]}}]}),
    ]
    found = {}
    for obj in json.loads(json.dumps(objects, default=lambda time: time.strftime("%Y-%m-%dT%H:%M:%SZ"))):
        if (
            kind := kind_of(obj.get("apiVersion", ""), obj.get("kind", ""), BUILT_IN.kinds)
        ) and "Webhook" not in kind.name:
            found.setdefault(kind.resource, []).append(obj)
    return found


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*path, key)
        yield from places(item, (*path, key))


class Fuzzer:
    """`send(method, path, bytes, content type)` gives a code and the reply's bytes."""

    def __init__(self, send, draw):
        self.send, self.draw, self.specimens = send, draw, specimens()
        self.pods = KINDS[PODS]
        self.kinds = [BUILT_IN.kinds[resource] for resource in (*self.specimens, *[PODS] * 30, *[NODES] * 6)]
        self.stored = {resource: {} for resource in self.specimens}

    def step(self):
        moves = {self.create: 8, self.change: 10, self.act: 3, self.commit: 2, self.sample: 2, self.read: 2}
        self.draw.choices([*moves, self.plan], [*moves.values(), 0.1])[0]()

    def spoiled(self, value, odd=ODD):
        """With one value replaced or left out, or now and then as it is."""
        copy = holder = deepcopy(value)
        if self.draw.random() < 0.8 and (paths := list(places(value))):
            *steps, last = self.draw.choice(paths)
            for step in steps:
                holder = holder[step]
            holder[last] = self.draw.choice(odd)
            if self.draw.random() < 0.15:
                del holder[last]
        return copy

    def write(self, kind, verb, name, body, subresource="", patch_type="merge"):
        """On the batch route, or on the standard path."""
        if self.draw.random() < 0.5:
            request = {"verb": verb, "resource": kind.resource, "namespace": "default", "name": name}
            request |= {"body": self.spoiled(body, ODD + NOT_JSON), "subresource": subresource}
            request |= {flag: self.draw.random() < 0.3 for flag in ("restore", "resent", "well_formed")}
            code, reply = self.post(framing.BATCH, [request | {"patch_type": patch_type}])
            code, reply = msgpack.decode(reply)[0][:2] if code == 200 else (code, None)
        else:
            method = {"create": "POST", "update": "PUT"}.get(verb, verb.upper())
            patch = {"merge": "merge", "json": "json", "strategic": "strategic-merge"}[patch_type]
            type_ = f"application/{patch}-patch+json" if verb == "patch" else "application/json"
            data = json.dumps(self.spoiled(body)).encode()
            code, reply = self.send(method, self.path(kind, name, subresource), data, type_)
            reply = json.loads(reply)
        if code < 300 and reply.get("kind") == kind.name:
            self.stored[kind.resource][reply["metadata"]["name"]] = reply

    def path(self, kind, *rest):
        root = f"/apis/{kind.api_version}" if kind.group else "/api/v1"
        steps = [root, "namespaces/default" if kind.namespaced else "", kind.plural, *(quote(s, "") for s in rest)]
        return "/".join(filter(None, steps))

    def post(self, path, body):
        return self.send("POST", path, msgpack.encode(body), framing.MSGPACK)

    def some(self, kind):
        return self.draw.choice(list(self.stored[kind.resource].values())[-8:] or self.specimens[kind.resource])

    def tags(self):
        texts = [odd for odd in ODD if isinstance(odd, str)]
        return {self.draw.choice(("labels", "annotations")): {self.draw.choice(TAGS): self.draw.choice(texts)}}

    def create(self):
        kind = self.draw.choice(self.kinds)
        obj = deepcopy(self.draw.choice(self.specimens[kind.resource]))
        obj["metadata"].pop("namespace", None)
        if obj["metadata"]["name"] in self.stored[kind.resource]:
            obj["metadata"] |= {"name": f"o{self.draw.randrange(10**6)}", "uid": "same", **self.tags()}
        if self.draw.random() < 0.3:
            obj["status"] = self.draw.choice(STATUSES)
        self.write(kind, "create", "", obj)

    def change(self):
        kind, draw = self.draw.choice(self.kinds), self.draw
        obj = self.some(kind)
        pointer = "/" + "/".join(map(str, draw.choice(list(places(obj)))))
        verb, body, subresource, patch_type = draw.choice(
            [
                ("update", obj, draw.choice(("", "", "status", "resize", "finalize")), "merge"),
                ("patch", {"status": draw.choice(STATUSES), "metadata": {}}, "status", "merge"),
                ("patch", {"status": obj.get("status"), "metadata": self.tags()}, "status", "strategic"),
                ("patch", {"metadata": self.tags()}, "", "merge"),
                ("patch", {"spec": {"replicas": 2}}, "scale", "merge"),
                ("patch", [{"op": "replace", "path": pointer, "value": 1}], draw.choice(("", "status")), "json"),
            ]
        )
        self.write(kind, verb, obj["metadata"]["name"], body, subresource, patch_type)

    def act(self):
        kind, metadata = self.draw.choice(self.kinds), {"name": self.some(self.pods)["metadata"]["name"]}
        options = {"gracePeriodSeconds": 1, "propagationPolicy": "Background", "preconditions": {}}
        if self.draw.random() < 0.4:
            self.write(kind, "delete", self.some(kind)["metadata"]["name"], options)
        elif self.draw.random() < 0.3:
            self.write(
                self.pods, "create", metadata["name"], {"metadata": metadata, "deleteOptions": options}, "eviction"
            )
        else:
            self.write(
                self.pods, "create", metadata["name"], {"metadata": metadata, "target": {"name": "n1"}}, "binding"
            )

    def commit(self):
        def placement():
            name, victim = self.some(self.pods)["metadata"]["name"], self.some(self.pods)["metadata"]
            return [
                "default",
                name,
                "",
                "n1",
                0.5,
                [["n2", 1.0]],
                [[f"default/{victim['name']}", victim.get("uid", "")]],
            ]

        transaction = {"replica": "s", "groups": [[placement(), placement()], [placement()]], "viewTime": 1.0}
        transaction |= {"check": self.draw.choice(("none", "fine", "coarse")), "viewVersion": 1, "stale": {"n1": 1}}
        transaction |= {"offer": self.draw.choice(("", "", "o")), "hoard": {"default/p": "n1"}}
        self.post(
            framing.BATCH,
            [{"verb": "commit", "resource": "pods", "transaction": self.spoiled(transaction, ODD + NOT_JSON)}],
        )

    def sample(self):
        self.post(
            framing.SAMPLES,
            [self.spoiled(json.loads(json.dumps(to_builtins(self.draw.choice(SAMPLES)))), ODD + NOT_JSON)],
        )

    def plan(self):
        plan = {"seed": 1, "model": "m", "warmup": 0.0, "replicas": {"s": ["s"]}, "workloads": ["w"], "metrics": []}
        self.post(framing.PLAN, self.spoiled(plan, ODD + NOT_JSON))
        self.post(framing.CLOCK, {})
        self.post(SERVER_FAULTS, self.spoiled({"drop_watches": True, "compact": True}))

    def read(self):
        kind, name = self.draw.choice(self.kinds), self.some(self.pods)["metadata"]["name"]
        paths = (
            *(self.path(kind), self.path(kind) + "?fieldSelector=metadata.name=x&labelSelector=a&limit=1"),
            *(self.path(self.pods, name, "log"), self.path(self.pods, name, "cgroups")),
            *("/apis/metrics.k8s.io/v1beta1/pods", "/apis/metrics.k8s.io/v1beta1/nodes"),
            *("/api/v1/nodes/n1/proxy/stats/summary", framing.PROGRESS, framing.FIGURES, "/metrics", "/apis"),
        )
        self.send("GET", self.draw.choice(paths), None, "application/json")
