"""Rows of the request table for the kinds of resource.k8s.io, and for a pod's claims."""

from apiserver.model.objects import merge_patch
from tests.support.claims import GPU, allocation, exactly, resource, selectors
from tests.support.request_table import PODS, container, delete, each_pod, get, patch, pod, post

API = "/apis/resource.k8s.io/v1"
CLAIMS, TEMPLATES = f"{API}/namespaces/NS/resourceclaims", f"{API}/namespaces/NS/resourceclaimtemplates"
CLASSES, SLICES = f"{API}/deviceclasses", f"{API}/resourceslices"

_OPAQUE = {"opaque": {"driver": GPU, "parameters": {"devices": {"nodeName": "kept"}}}}
_TERM = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}
_SUB = {"name": "big", "deviceClassName": GPU}
_DEVICE = {"driver": GPU, "pool": "n", "device": "gpu-0"}
_READY = {"type": "Ready", "status": "True", "reason": "Up", "lastTransitionTime": "2025-01-01T00:00:00Z"}


def _claim(name, **devices):
    return resource("ResourceClaim", name, {"devices": {"requests": [exactly()], **devices}})


def _claims(*changes):
    return [post(CLAIMS, _claim(f"c{index}", **change)) for index, change in enumerate(changes)]


def _asking(*requests):
    return {"requests": list(requests)}


def _slices(prefix, *changes):
    spec = {"driver": GPU, "nodeName": "n", "pool": {"name": "n", "resourceSliceCount": 1}}
    made = (resource("ResourceSlice", f"{prefix}{n}", merge_patch(spec, change)) for n, change in enumerate(changes))
    return [post(SLICES, each) for each in made]


def _with(**device):
    return {"devices": [{"name": "gpu-0", **device}]}


def _status(**status):
    return patch(f"{CLAIMS}/c/status", {"status": status})


def _consumers(*uids):
    return [{"resource": "pods", "name": "p", "uid": uid} for uid in uids]


def _using(*claims):
    entries = [{"name": "a", "resourceClaimName": "c"}]
    return {"resourceClaims": entries, "containers": [container(resources={"claims": list(claims)})]}


ROWS = {
    "claims": [
        *_claims(
            {},
            {"requests": None},
            _asking(exactly(allocationMode="All"), exactly("two", count=2, adminAccess=False)),
            _asking(exactly(tolerations=[{"operator": "Exists"}], capacity={"requests": {"memory": "1Gi"}})),
            _asking({"name": "gpu", "firstAvailable": [_SUB, _SUB | {"name": "all", "allocationMode": "All"}]})
            | {"constraints": [{"requests": ["gpu/big", "gpu"], "matchAttribute": "a.io/numa"}], "config": [_OPAQUE]},
            _asking(exactly(count=33)),
        ),
        post(CLAIMS, _claim("preset") | {"status": {"allocation": allocation()}}),
        patch(f"{CLAIMS}/c0", {"spec": {"devices": _asking(exactly(count=2))}}),
        patch(f"{CLAIMS}/c0", {"metadata": {"labels": {"a": "b"}}}),
        delete(f"{CLAIMS}/c0"),
        get(f"{CLAIMS}?fieldSelector=spec.nodeName%3Dn"),
    ],
    "invalid-claims": _claims(
        _asking({"name": "gpu"}),
        _asking(exactly("")),
        _asking(exactly(), exactly()),
        _asking(*(exactly(f"r{n}") for n in range(33))),
        _asking(exactly() | {"firstAvailable": [_SUB]}),
        _asking({"name": "gpu", "firstAvailable": [_SUB, _SUB]}),
        _asking({"name": "gpu", "firstAvailable": [_SUB | {"name": f"s{n}"} for n in range(9)]}),
        _asking({"name": "gpu", "firstAvailable": [{"name": "S"}]}),
        _asking(exactly(deviceClassName="Not A Name")),
        _asking(exactly(count=-1)),
        _asking(exactly(allocationMode="All", count=1)),
        _asking(exactly(allocationMode="Some")),
        _asking(exactly(adminAccess=True)),
        _asking(exactly(selectors=[{}])),
        _asking(exactly(selectors=selectors("", "device.driver ==", "1", "nothing", "true" + " " * 10240))),
        _asking(exactly(selectors=selectors("device.attributes.all(a, " * 4 + "true" + ")" * 4))),
        _asking(exactly(selectors=selectors("true") * 33)),
        *({"constraints": [{"matchAttribute": each}]} for each in ("numa", "", "/a", "a/", "a/1", "a b/c", "a/b/c")),
        {"constraints": [{"distinctAttribute": "a.io/b"}]},
        {"constraints": [{"matchAttribute": "a/b", "requests": ["other", "gpu/sub", "gpu", "gpu"]}]},
        {"config": [{}, {"opaque": {}}, {"opaque": {"driver": "a b", "parameters": [1]}}]},
        {"config": [{"opaque": {"driver": "a" * 64, "parameters": {"a": "x" * 10240}}}]},
    ),
    "admin-access": [
        patch("/api/v1/namespaces/NS", {"metadata": {"labels": {"resource.kubernetes.io/admin-access": "true"}}}),
        *_claims(_asking(exactly(adminAccess=True))),
    ],
    "claim-status": [
        post(CLAIMS, merge_patch(_claim("c"), {"metadata": {"finalizers": ["example.com/keep"]}})),
        _status(reservedFor=_consumers("a")),
        _status(allocation=allocation(request="other")),
        _status(allocation=allocation(node="", device="GPU") | {"nodeSelector": {}}),
        _status(allocation={"devices": {"config": [_OPAQUE, _OPAQUE | {"source": "Elsewhere"}]}}),
        _status(allocation={"devices": {"results": [_DEVICE | {"request": "gpu", "adminAccess": True}]}}),
        _status(devices=[_DEVICE]),
        _status(allocation=allocation(), reservedFor=_consumers("a")),
        _status(allocation=allocation(device="gpu-1")),
        _status(reservedFor=[*_consumers("a", "a"), {}]),
        _status(reservedFor=_consumers(*map(str, range(257)))),
        _status(devices=[_DEVICE, _DEVICE]),
        _status(devices=[_DEVICE | {"data": 1, "conditions": [{"type": "Ready", "status": "Maybe"}]}]),
        _status(devices=[_DEVICE | {"networkData": {"interfaceName": "a" * 257, "ips": ["10.0.0.1", "::1/64"]}}]),
        _status(devices=[_DEVICE | {"conditions": [_READY], "data": {"a": 1}, "networkData": {"ips": ["10.0.0.1/8"]}}]),
        delete(f"{CLAIMS}/c"),
        _status(reservedFor=_consumers("a", "b")),
        _status(allocation=None, reservedFor=None),
    ],
    "claim-templates": [
        *(
            post(TEMPLATES, resource("ResourceClaimTemplate", f"t{n}", spec))
            for n, spec in enumerate(
                (
                    {"spec": _claim("")["spec"], "metadata": {"labels": {"a": "b"}}},
                    {},
                    {"metadata": {"name": "own", "labels": {"a": "not valid"}}},
                    {"spec": _claim("", requests=[exactly(selectors=selectors("device."))])["spec"]},
                    {"spec": _claim("", requests=[exactly(adminAccess=True)])["spec"]},
                )
            )
        ),
        patch(f"{TEMPLATES}/t0", {"spec": {"metadata": None}}),
        delete(f"{TEMPLATES}/t0"),
    ],
    "device-classes": [
        post(CLASSES, resource("DeviceClass", GPU, {"config": [_OPAQUE], "extendedResourceName": "a.io/gpu"})),
        patch(f"{CLASSES}/{GPU}", {"spec": {"selectors": selectors(f"device.driver == '{GPU}'")}}),
        patch(f"{CLASSES}/{GPU}", {"spec": {"selectors": selectors("device.driver == 1"), "config": [{}]}}),
        post(CLASSES, resource("DeviceClass", "Capital", None)),
        delete(f"{CLASSES}/{GPU}"),
    ],
    "slices": [
        *_slices(
            "s",
            _with(
                attributes={"a.io/v": {"version": "1.2.3-rc.1+b"}, "n": {"int": 0}, "e": {"string": ""}},
                capacity={"memory": {"value": "1024Mi", "requestPolicy": {"default": "1Mi"}}},
                taints=[{"key": "a", "effect": "NoSchedule"}],
                allowMultipleAllocations=True,
            ),
            {"nodeName": None, "allNodes": True, "driver": "Other.io", "sharedCounters": [{"name": "a"}]},
            {"nodeName": None, "nodeSelector": {"nodeSelectorTerms": [_TERM]}, "pool": {"name": "a/b"}},
        ),
        patch(f"{SLICES}/s0", {"spec": {"devices": None, "pool": {"generation": 2}}}),
        patch(f"{SLICES}/s0", {"spec": {"driver": "other", "nodeName": "m", "pool": {"name": "m"}}}),
        get(f"{SLICES}?fieldSelector=spec.nodeName%3Dn"),
        get(f"{SLICES}?fieldSelector=spec.nodeName%3D,spec.driver%3D{GPU}"),
        get(f"{SLICES}?fieldSelector=spec.pool.name%3Dn"),
        delete(f"{SLICES}/s0"),
    ],
    "invalid-slices": _slices(
        "bad",
        {"driver": None, "pool": None},
        {"pool": {"name": "a//B", "generation": -1}},
        {"nodeName": None},
        {"nodeName": ""},
        {"nodeName": None, "perDeviceNodeSelection": True},
        {"allNodes": True},
        {"allNodes": False},
        {"nodeName": None, "nodeSelector": {"nodeSelectorTerms": [_TERM, _TERM]}},
        {"devices": [{"name": "a"}, {"name": "a"}, {"name": "B"}]},
        {"devices": [{"name": f"d{n}"} for n in range(129)]},
        _with(attributes={f"a{n}": {"int": n} for n in range(32)}, capacity={"memory": {"value": 1}}),
        _with(attributes={"none": {}, "two": {"int": 1, "bool": True}, "long": {"string": "x" * 65}}),
        _with(attributes={f"v{n}": {"version": v} for n, v in enumerate(("1.2", "01.2.3", "1.2.3-01", "1.2.3-0a"))}),
        _with(attributes={"a-b": {"int": 1}, "a" * 33: {"int": 1}}, capacity={"a b/c": {"value": 1}}),
    ),
    "pod-claims": [
        *each_pod(
            _using({"name": "a"}),
            _using({"name": "a", "request": "x"}, {"name": "a", "request": "y"}),
            _using({"name": "a", "request": "x"}, {"name": "a", "request": "x"}),
            _using({"name": "a"}, {"name": "a", "request": "x"}),
            _using({"name": "a", "request": "X"}, {"name": "a"}),
            _using({"name": "b"}, {}),
            {"resourceClaims": [{"name": "a"}, {"resourceClaimName": "c"}, {"name": "B", "resourceClaimName": "C"}]},
            {"resourceClaims": [{"name": "a", "resourceClaimName": "c", "resourceClaimTemplateName": "t"}] * 2},
            _using() | {"resources": {"claims": [{"name": "a"}]}},
        ),
        post(PODS, pod(resourceClaims=[{"name": "a", "resourceClaimTemplateName": "t"}])),
        patch(f"{PODS}/p", {"spec": {"resourceClaims": None}}),
        *(
            patch(f"{PODS}/p/status", {"status": {"resourceClaimStatuses": each}})
            for each in (
                [{"name": "b"}],
                [{"name": "a", "resourceClaimName": "C"}],
                [{"name": "a"}] * 2,
                [{"name": "a"}],
            )
        ),
    ],
}
