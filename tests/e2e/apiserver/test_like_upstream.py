"""The wire's forms, compared with the real kube-apiserver's: Tables, protobuf, discovery and refusals."""

import json
import re
from itertools import zip_longest

import pytest
import yaml

from apiserver.http.kubernetes import protobuf
from apiserver.model.kinds import DEFINITIONS, defined_kind, kind_of
from apiserver.model.objects import parse_timestamp
from apiserver.model.schema.api_types import type_of
from apiserver.model.schema.conformance import conform
from apiserver.registry.kinds import strategies_with
from apiserver.registry.printers.columns import Row, human_duration
from apiserver.registry.strategy import Strategy
from emulator.addons.built_in import BUILT_IN
from tests.support.builders import pod
from tests.support.commands import eventually, serving
from tests.support.needs import ROOT
from tests.support.upstream import kube_apiserver

SPECIMENS = list(yaml.safe_load_all((ROOT / "tests/support/apiserver/specimens.yaml").read_text()))
UPSTREAM_KINDS = [kind for kind in BUILT_IN.kinds.values() if kind.group != "schedlab" and not kind.is_bundled]
PODS = "/api/v1/namespaces/default/pods"
JSON = "application/json"
TABLE = f"{JSON};as=Table;v=v1;g=meta.k8s.io"


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("both")
    with (
        serving(folder / "ours", "apiserver", "--store", "memory") as ours,
        kube_apiserver(folder / "theirs") as theirs,
    ):
        yield ours, theirs


@pytest.fixture(scope="module")
def stored(both):
    """Return each specimen's kind, its path, and the object as upstream holds it."""
    upstream, kinds, found = both[1], dict(BUILT_IN.kinds), []
    for specimen in SPECIMENS:
        kind = kind_of(specimen["apiVersion"], specimen["kind"], kinds)
        root = f"/{'apis' if kind.group else 'api'}/{kind.api_version}"
        collection = f"{root}{'/namespaces/default' if kind.namespaced else ''}/{kind.plural}"
        eventually(lambda: upstream.open("GET", collection).status == 200)  # noqa: B023
        code, obj = upstream.request("POST", collection, specimen)
        path = f"{collection}/{specimen['metadata']['name']}"
        if code == 201 and "status" in specimen and kind.has_status:
            code, obj = upstream.request("PATCH", f"{path}/status", {"status": specimen["status"]})
        assert code < 300, obj
        found.append((kind, path, obj))
        if kind.resource == DEFINITIONS:
            kinds[defined_kind(obj).resource] = defined_kind(obj)
    return found


def columns_of(kind, version):
    return (strategies_with(BUILT_IN.extension).get(kind.resource) or Strategy(kind)).columns_for(version)


def without_recent_ages(cells):
    return [re.sub(r"^(\d+s|\dm(\d+s)?)$", "young", cell) if isinstance(cell, str) else cell for cell in cells]


def test_every_emulated_kind_has_a_specimen(stored):
    emulated = {kind.resource for kind in UPSTREAM_KINDS if kind.emulated}
    assert emulated <= {kind.resource for kind, _, _ in stored}


def test_tables_have_upstreams_columns_and_cells(both, stored):
    now = max(parse_timestamp(obj["metadata"]["creationTimestamp"]) for _, _, obj in stored)
    ours, theirs = {}, {}
    for kind, path, obj in stored:
        table, columns = both[1].request("GET", path, headers={"Accept": TABLE})[1], columns_of(kind, kind.version)
        heads = [(each["name"], each["type"], each["priority"]) for each in table["columnDefinitions"]]
        theirs[path] = list(zip(heads, without_recent_ages(table["rows"][0]["cells"]), strict=True))
        cells = without_recent_ages(column.cell(Row(obj, now)) for column in columns)
        ours[path] = list(zip([(each.name, each.type, each.priority) for each in columns], cells, strict=True))
    differing = [(path, *pair) for path in ours for pair in zip_longest(ours[path], theirs[path]) if pair[0] != pair[1]]
    assert not differing, "\n".join(map(str, differing))


@pytest.mark.parametrize(
    ("seconds", "told"),
    [
        (-2, "<invalid>"),
        (119, "119s"),
        (120, "2m"),
        (599, "9m59s"),
        (10_799, "179m"),
        (10_860, "3h1m"),
        (176_400, "2d1h"),
    ],
)
def test_ages_lose_precision_where_upstreams_do(seconds, told):
    assert human_duration(seconds) == told


def test_upstreams_protobuf_reads_as_its_json(both, stored):
    for kind, path, obj in stored:
        if type_ := type_of(kind.api_version, kind.name):
            with both[1].open("GET", path, headers={"Accept": "application/vnd.kubernetes.protobuf"}) as response:
                assert conform(protobuf.decode(response.read()), type_) == conform(obj, type_), path
                assert conform(obj, type_).unknown == []


def test_discovery_describes_each_resource_as_upstream_does(both):
    for root in sorted({f"/{'apis' if k.group else 'api'}/{k.api_version}" for k in UPSTREAM_KINDS}):
        ours, theirs = ({each["name"]: each for each in server.get(root)["resources"]} for server in both)
        for name in ours.keys() - {"nodes/proxy"}:
            theirs[name].pop("storageVersionHash", None)
            assert ours[name] | {"verbs": set(ours[name]["verbs"])} == theirs[name] | {
                "verbs": set(theirs[name]["verbs"])
            }


def odd(**spec):
    return pod("odd", spec=spec)


MERGE, JSON_PATCH = "application/merge-patch+json", "application/json-patch+json"
TWICE = json.dumps(odd()).replace('"spec": {', '"spec": {"hostname": "a", "hostname": "b", ').encode()
DRY, EXISTING = f"{PODS}?dryRun=All", f"{PODS}/existing?dryRun=All"
REQUESTS = {
    "unknown field": ("POST", DRY, odd(nodeNam="n", affinity={"x": 1})),
    "unknown field, strict": ("POST", f"{DRY}&fieldValidation=Strict", odd(nodeNam="n")),
    "unknown field, ignored": ("POST", f"{DRY}&fieldValidation=Ignore", odd(nodeNam="n")),
    "unknown validation": ("POST", f"{DRY}&fieldValidation=Lax", odd()),
    "duplicate field": ("POST", DRY, TWICE),
    "duplicate field, strict": ("POST", f"{DRY}&fieldValidation=Strict", TWICE),
    "null fields": ("POST", DRY, json.dumps(odd(hostname=0, volumes=0)).replace(": 0", ": null").encode()),
    "string for a number": ("POST", DRY, odd(priority="1")),
    "number past 32 bits": ("POST", DRY, odd(priority=2**31)),
    "number for a label": ("POST", DRY, pod("odd", labels={"a": 1})),
    "no quantity": ("POST", DRY, pod("odd", cpu="lots")),
    "no time": ("POST", DRY, pod("odd", metadata={"creationTimestamp": "today"})),
    "another kind": ("POST", DRY, odd() | {"kind": "Node"}),
    "another version": ("POST", DRY, odd() | {"apiVersion": "apps/v1"}),
    "empty body": ("POST", DRY, b""),
    "form body": ("POST", DRY, b"a=b", "application/x-www-form-urlencoded"),
    "yaml body": ("POST", DRY, yaml.safe_dump(odd()).encode(), "application/yaml"),
    "patch, unknown field": ("PATCH", EXISTING, {"spec": {"nodeNam": "n"}}, MERGE),
    "patch, unknown field, strict": ("PATCH", f"{EXISTING}&fieldValidation=Strict", {"spec": {"x": 1}}, MERGE),
    "patch, wrong type": ("PATCH", EXISTING, {"metadata": {"labels": {"a": 1}}}, MERGE),
    "patch, no patch type": ("PATCH", EXISTING, {}, JSON),
    "JSON patch, unknown field": ("PATCH", EXISTING, [{"op": "add", "path": "/spec/x", "value": 1}], JSON_PATCH),
    "JSON patch, wrong type": ("PATCH", EXISTING, [{"op": "add", "path": "/spec/priority", "value": "a"}], JSON_PATCH),
    "JSON patch, no list": ("PATCH", EXISTING, {}, JSON_PATCH),
    "no such resource": ("GET", "/api/v1/nothings"),
    "no such subresource": ("GET", f"{PODS}/existing/nothing"),
    "no namespace": ("GET", "/api/v1/pods/existing"),
    "create in no namespace": ("POST", "/api/v1/pods", odd()),
    "replace a collection": ("PUT", PODS, {}),
    "create at a name": ("POST", f"{PODS}/existing", {}),
    "not acceptable": ("GET", PODS, None, None, {"Accept": "text/html"}),
    "metadata alone": ("GET", PODS, None, None, {"Accept": f"{JSON};as=PartialObjectMetadataList;v=v1;g=meta.k8s.io"}),
    "a table": ("GET", f"{PODS}/existing", None, None, {"Accept": f"{JSON};as=Chart;v=v1;g=meta.k8s.io, {TABLE}"}),
    "initial events unmatched": ("GET", f"{PODS}?watch=true&sendInitialEvents=true"),
    "time limit of no number": ("GET", f"{PODS}?watch=true&timeoutSeconds=soon"),
    "binding in the namespace": (
        "POST",
        "/api/v1/namespaces/default/bindings?dryRun=All",
        {"metadata": {"name": "existing"}, "target": {"name": "n"}},
    ),
}


@pytest.mark.parametrize("case", REQUESTS)
def test_a_request_gets_upstreams_code_reason_and_warnings(both, case):
    answers = []
    for server in both:
        server.request("POST", PODS, pod("existing"))
        with server.open(*REQUESTS[case]) as response:
            body, warnings = json.load(response), sorted(response.headers.get_all("Warning", ()))
            answers.append((response.status, body["kind"], body.get("reason"), warnings))
    assert answers[0] == answers[1]
