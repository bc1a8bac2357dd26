"""The standard paths, over HTTP, on a real etcd."""

import json

import pytest

from tests.support.builders import job, node, pod
from tests.support.commands import serving
from tests.support.needs import program

PODS = "/api/v1/namespaces/default/pods"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    program("etcd")
    with serving(tmp_path_factory.mktemp("api") / "state", "apiserver", "--store", "etcd") as served:
        yield served


def binding(name, target):
    return {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": {"name": target}}


EVENT = {"metadata": {"name": "x"}, "involvedObject": {"kind": "Pod", "name": "x", "namespace": "default"}}


@pytest.mark.parametrize(
    ("path", "obj"),
    [
        ("/api/v1/nodes", node("x")),
        (PODS, pod("x")),
        ("/api/v1/namespaces/default/events", EVENT),
        ("/apis/coordination.k8s.io/v1/namespaces/default/leases", {"metadata": {"name": "x"}, "spec": {}}),
        ("/apis/batch/v1/namespaces/default/jobs", job("x")),
    ],
)
def test_an_object_is_created_read_updated_patched_and_deleted(api, path, obj):
    code, created = api.request("POST", path, obj)
    assert (code, api.get(f"{path}/x")) == (201, created)
    assert created["metadata"]["uid"] in [item["metadata"]["uid"] for item in api.get(path)["items"]]
    assert api.request("POST", path, obj)[1]["reason"] == "AlreadyExists"

    created["metadata"]["labels"] = {"a": "1", "b": "2"}
    assert api.request("PUT", f"{path}/x", created)[0] == 200
    code, stale = api.request("PUT", f"{path}/x", created)
    assert (code, stale["kind"], stale["reason"]) == (409, "Status", "Conflict")

    _, patched = api.request("PATCH", f"{path}/x", {"metadata": {"labels": {"a": None, "c": "3"}}})
    assert patched["metadata"]["labels"] == {"b": "2", "c": "3"}
    assert api.request("DELETE", f"{path}/x?propagationPolicy=Background")[0] == 200
    assert api.request("GET", f"{path}/x")[0] == 404


def test_a_pod_needs_its_namespace(api):
    homeless = pod("x", metadata={"namespace": "team"})
    assert api.request("POST", "/api/v1/namespaces/team/pods", homeless)[0] == 404
    assert api.request("POST", "/api/v1/namespaces", {"metadata": {"name": "team"}})[0] == 201
    assert api.request("POST", "/api/v1/namespaces/team/pods", homeless)[0] == 201


def test_a_binding_ignores_capacity_and_a_second_one_is_refused(api):
    api.request("POST", "/api/v1/nodes", node("tiny", cpu=1))
    api.request("POST", PODS, pod("huge", cpu=64))
    assert api.request("POST", f"{PODS}/huge/binding", binding("huge", "tiny"))[0] == 201
    assert api.request("POST", f"{PODS}/huge/binding", binding("huge", "other"))[0] == 409
    assert api.get(f"{PODS}/huge")["spec"]["nodeName"] == "tiny"


def test_status_changes_only_through_its_subresource(api):
    api.request("POST", PODS, pod("s"))
    assert api.request("PATCH", f"{PODS}/s", {"status": {"phase": "Failed"}})[1]["status"]["phase"] == "Pending"
    assert api.request("PATCH", f"{PODS}/s/status", {"status": {"phase": "Failed"}})[1]["status"]["phase"] == "Failed"


def test_a_watch_gives_what_was_missed_and_then_what_happens(api):
    version = api.get(PODS)["metadata"]["resourceVersion"]
    api.request("POST", PODS, pod("w"))
    with api.open("GET", f"{PODS}?watch=true&resourceVersion={version}") as watch:
        api.request("PATCH", f"{PODS}/w", {"metadata": {"labels": {"a": "b"}}})
        api.request("DELETE", f"{PODS}/w")
        events = [json.loads(watch.readline())]
        while events[-1]["type"] != "DELETED":
            events.append(json.loads(watch.readline()))
    assert [event["type"] for event in events[:2]] == ["ADDED", "MODIFIED"]
    versions = [int(event["object"]["metadata"]["resourceVersion"]) for event in events]
    assert versions == sorted(set(versions))


def test_a_restart_keeps_the_objects_and_a_watch_from_before_it_gets_410(tmp_path):
    program("etcd")
    with serving(tmp_path / "state", "apiserver") as first:
        _, early = first.request("POST", PODS, pod("early"))
        _, late = first.request("POST", PODS, pod("late"))
    with serving(tmp_path / "state", "apiserver") as second:
        assert second.get(PODS)["items"] == [early, late]
        with second.open("GET", f"{PODS}?watch=1&resourceVersion={early['metadata']['resourceVersion']}") as watch:
            event = json.loads(watch.readline())
    assert (event["type"], event["object"]["code"]) == ("ERROR", 410)
