"""Bad input and watches, against `schedlab apiserver`."""

import json
import socket
from urllib.parse import quote, urlsplit

import psutil
import pytest
import yaml
from msgspec import msgpack

from tests.support.builders import pod
from tests.support.commands import serving

PODS, MAPS = "/api/v1/namespaces/default/pods", "/api/v1/namespaces/default/configmaps"
JSON, YAML, PROTOBUF = "application/json", "application/yaml", "application/vnd.kubernetes.protobuf"
LAUGHS = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12)
)
WIDE_LAUGHS = f"a: &a {'x' * 2**20}\nb: [{', '.join(['*a'] * 20_000)}]\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("wire") / "state", "apiserver", "--store", "memory") as served:
        yield served


def nested(levels):
    return b'{"a":' * levels + b"1" + b"}" * levels


BAD_BODIES = {
    "over 3 MiB": (json.dumps(pod("p", duration="1" * 3 * 2**20)).encode(), JSON, 413, "larger than the limit"),
    "101 levels": (nested(101), JSON, 400, "deeper than the limit of 100"),
    "100,000 levels": (nested(100_000), JSON, 400, "deeper than the limit of 100"),
    "100,000 levels of YAML": (b"a: " + b"[" * 100_000, YAML, 400, "nest"),
    "100,000 levels of msgpack": (b"\x91" * 100_000, "application/msgpack", 400, "deeper than the limit of 100"),
    "an alias bomb": (LAUGHS.encode(), YAML, 400, "aliases expand past the limit"),
    "an alias bomb of long strings": (WIDE_LAUGHS.encode(), YAML, 413, "larger than the limit"),
    "a million containers": (b'{"spec": {"containers": [%s{}]}}' % (b"{}," * 10**6), JSON, 413, "objects and lists"),
    "a million YAML values": (b"a: [%s]" % (b"1," * 10**6), YAML, 413, "keys and values"),
    "truncated protobuf": (b"k8s\0\x0a\x09\x0a\x02v1\x12\x03Pod\x12\x40\x0a\x03", PROTOBUF, 400, "unexpected EOF"),
    "truncated JSON": (b'{"metadata": {', JSON, 400, "cannot be read"),
    "not UTF-8": (b"a: \xff", YAML, 400, "cannot be read"),
    "not an object": (b"[]", JSON, 400, "expected an object"),
    "a wrong type": (
        b'{"spec": {"containers": [{"name": 5}]}}',
        JSON,
        400,
        "spec.containers[0].name: expected a string",
    ),
    "an unknown format": (b"a=b", "text/plain", 415, "unknown format"),
}


@pytest.mark.parametrize("case", BAD_BODIES)
def test_a_bad_body_gets_a_status_and_the_server_goes_on(server, case):
    body, content_type, code, cause = BAD_BODIES[case]
    answered, status = server.request("POST", PODS, body, content_type)
    assert (answered, status["kind"], status["code"]) == (code, "Status", code)
    assert cause in status["message"]
    assert server.request("GET", PODS)[0] == 200


@pytest.mark.parametrize("content_type", ["application/merge-patch+json", "application/apply-patch+yaml"])
def test_a_patch_is_held_to_the_same_depth(server, content_type):
    code, status = server.request("PATCH", f"{PODS}/p?fieldManager=test", nested(101), content_type)
    assert code == 400
    assert "deeper than the limit" in status["message"]


def test_a_batch_is_held_to_the_same_depth(server):
    body = {"metadata": {"name": "deep"}, "spec": json.loads(nested(100))}
    batch = msgpack.encode([{"verb": "create", "resource": "apiservices.apiregistration.k8s.io", "body": body}])
    code, status = server.request("POST", "/schedlab/v1/batch", batch, "application/msgpack")
    assert code == 400
    assert "deeper than the limit" in status["message"]


@pytest.mark.parametrize("watch", ["false", "true"])
@pytest.mark.parametrize("selector", ["labelSelector=" + quote("a in (b"), "fieldSelector=nonsense"])
def test_a_selector_that_does_not_parse_is_a_bad_request(server, selector, watch):
    code, status = server.request("GET", f"{PODS}?watch={watch}&{selector}")
    assert (code, status["reason"]) == (400, "BadRequest")


def test_yaml_goes_in_and_comes_out(server):
    body = b"metadata: {name: in-yaml}\ndata: &pairs {a: '1'}\nbinaryData: {}\n"
    with server.open("POST", MAPS, body, YAML, {"Accept": YAML}) as response:
        assert (response.status, response.headers["Content-Type"]) == (201, YAML)
        assert yaml.safe_load(response)["data"] == {"a": "1"}


def test_yaml_is_read_and_written_as_go_programs_do(server):
    body = b"metadata: {name: traps}\ndata: {on: 'y', b: '1e3'}\n"
    with server.open("POST", MAPS, body, YAML, {"Accept": YAML}) as response:
        assert "data:\n  b: '1e3'\n  'true': 'y'\n" in response.read().decode()


def test_a_warning_cannot_break_out_of_its_header(server):
    with server.open("POST", MAPS, {"metadata": {"name": "odd"}, 'x"\r\nEvil: 1': 1}) as response:
        assert (response.status, len(response.headers.get_all("Warning")), response.headers["Evil"]) == (201, 1, None)


def watch(server, query, accept=JSON):
    return server.open("GET", f"{MAPS}?watch=true&{query}", headers={"Accept": accept})


def add_map(server, name, team):
    return server.request("POST", MAPS, {"metadata": {"name": name, "labels": {"team": team}}})[1]


def test_initial_events_end_with_a_bookmark_and_changes_follow(server):
    version = add_map(server, "early", "initial")["metadata"]["resourceVersion"]
    asked = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true"
    with watch(server, f"{asked}&labelSelector=team=initial") as stream:
        add_map(server, "late", "initial")
        early, bookmark, late = (json.loads(stream.readline()) for _ in range(3))
    assert [event["type"] for event in (early, bookmark, late)] == ["ADDED", "BOOKMARK", "ADDED"]
    metadata = {"resourceVersion": version, "annotations": {"k8s.io/initial-events-end": "true"}}
    assert bookmark["object"] == {"kind": "ConfigMap", "apiVersion": "v1", "metadata": metadata}


def test_a_watch_ends_at_its_time_limit_with_a_bookmark_past_what_it_did_not_select(server):
    with watch(server, "timeoutSeconds=1&allowWatchBookmarks=true&labelSelector=team=nobody") as stream:
        version = add_map(server, "unseen", "other")["metadata"]["resourceVersion"]
        (event,) = map(json.loads, stream)
    assert (event["type"], event["object"]["metadata"]) == ("BOOKMARK", {"resourceVersion": version})


def test_a_watched_table_names_its_columns_once_and_an_object_that_leaves_is_deleted(server):
    with watch(server, "labelSelector=team=table", f"{JSON};as=Table;v=v1;g=meta.k8s.io") as stream:
        add_map(server, "row", "table")
        server.request("PATCH", f"{MAPS}/row", {"metadata": {"labels": None}})
        added, deleted = (json.loads(stream.readline()) for _ in range(2))
    assert [column["name"] for column in added["object"]["columnDefinitions"]] == ["Name", "Data", "Age"]
    assert (deleted["type"], deleted["object"]["columnDefinitions"]) == ("DELETED", None)
    assert deleted["object"]["rows"][0]["cells"][:2] == ["row", 0]


def test_a_watcher_that_does_not_read_is_dropped_while_one_that_reads_misses_nothing(server):
    writes, size = 150, 2**19
    add_map(server, "big", "big")
    address = urlsplit(server.url)
    with socket.socket() as deaf, watch(server, "labelSelector=team=big") as reader:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        deaf.connect((address.hostname, address.port))
        deaf.sendall(f"GET {MAPS}?watch=true HTTP/1.1\r\nHost: {address.netloc}\r\n\r\n".encode())
        reader.readline()
        for number in range(writes):
            server.request("PATCH", f"{MAPS}/big", {"data": {"n": str(number), "filler": "x" * size}})
            assert json.loads(reader.readline())["object"]["data"]["n"] == str(number)
        served = [each.raddr.port for each in psutil.Process(server.process.pid).net_connections() if each.raddr]
        assert deaf.getsockname()[1] not in served
        assert len(served) >= 1  # the reader


SPEC = b'{"containers":[{"name":"main","image":"task"}]}'
OWNED = b'"managedFields":[{"manager":"m","operation":"Update","fieldsType":"FieldsV1","fieldsV1":%s}]' % SPEC
AROUND_A_KNOWN_SPEC = {
    "nothing odd": (b'{"metadata":{"name":"a"},"spec":%s}', 201, '"image": "task"'),
    "the same bytes earlier": (b'{"metadata":{"name":"a",' + OWNED + b'},"spec":%s}', 201, '"image": "task"'),
    "an unknown field": (b'{"metadata":{"nam":"a"},"spec":%s}', 400, "metadata.nam"),
    "a wrong type": (b'{"metadata":{"name":1},"spec":%s}', 400, "metadata.name: expected a string"),
    "a bad name": (b'{"metadata":{"name":"A"},"spec":%s}', 422, "RFC 1123"),
    "a second spec": (b'{"metadata":{"name":"a"},"spec":{},"spec":%s}', 400, "duplicate field"),
    "too many levels": (b'{"x":' + nested(101) + b',"spec":%s}', 400, "deeper than the limit"),
}


@pytest.mark.parametrize("case", AROUND_A_KNOWN_SPEC)
def test_a_pod_is_checked_whole_though_its_spec_is_known(server, case):
    body, code, text = AROUND_A_KNOWN_SPEC[case]
    path = f"{PODS}?dryRun=All&fieldValidation=Strict"
    assert server.request("POST", path, b'{"metadata":{"name":"a"},"spec":%s}' % SPEC, JSON)[0] == 201
    answered, answer = server.request("POST", path, body % SPEC, JSON)
    assert answered == code and text in json.dumps(answer)
