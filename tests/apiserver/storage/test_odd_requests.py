"""No request stores what would stop the server, its recorder or its next start."""

import json

import pytest
from msgspec.structs import astuple

from apiserver.model.change import Change
from apiserver.model.requests import Request
from apiserver.registry.read.watch_cache import WatchCache
from apiserver.registry.registry import Registry
from emulator.runtime.loading import load_scenario
from emulator.runtime.server.recorder import LiveRecorder
from emulator.runtime.virtual.run import run_virtual
from emulator.spec.plan import Plan
from tests.support.builders import node, pod


@pytest.mark.parametrize(
    ("resource", "subresource", "obj", "field"),
    [
        ("offers.schedlab", "", {"spec": "x"}, "spec"),
        ("checkpoints.schedlab", "", {"spec": {"time": "x"}}, "spec.time"),
        (
            "offers.schedlab",
            "",
            {"spec": {"scheduler": "s", "replica": "s"}, "status": {"room": {"cpu": [1]}}},
            "status",
        ),
        ("queues.scheduling.volcano.sh", "status", {"status": {"conditions": ["x"]}}, "status.conditions[0]"),
        (
            "verticalpodautoscalers.autoscaling.k8s.io",
            "",
            {"spec": {"targetRef": {"kind": "Deployment", "name": 1}}},
            "spec.targetRef.name",
        ),
    ],
)
def test_fields_that_components_read_need_their_types(cluster, resource, subresource, obj, field):
    request = Request("create", resource, "default", body={"metadata": {"name": "a"}} | ({} if subresource else obj))
    if subresource:
        cluster.send(request).result()
        request = Request("patch", resource, "default", "a", obj, subresource)
    assert [cause["field"] for cause in cluster.send(request).body["details"]["causes"]] == [field]


def test_a_read_that_fails_in_a_batch_of_writes_leaves_the_server_writing(cluster):
    cluster.registry.readers["nodes", "stats"] = lambda request: round(float("inf"))
    batch, replies = [Request("create", "pods", body=pod("a")), Request("get", "nodes", "", "n", None, "stats")], []
    with cluster.virtual.loop.running():
        cluster.registry.serve(batch, replies.extend)
    assert [reply.code for reply in (*replies, cluster.send(Request("create", "pods", body=pod("b"))))] == [
        201,
        500,
        201,
    ]


@pytest.mark.parametrize(
    "status", [{"phase": "Running"}, {"phase": 1}, {"qosClass": "x"}, {"podIP": "", "odd": 1}, None, []]
)
def test_a_kubelets_status_patch_fares_as_any_other(cluster, status):
    cluster.add(pod("a"), pod("b"))
    short = {"metadata": {"uid": cluster.pod("a")["metadata"]["uid"]}, "status": status}
    bodies = {"a": short, "b": {"status": status}}
    first, second = (cluster.send(Request("patch", "pods", "default", *each, "status")) for each in bodies.items())
    assert (first.code, cluster.status("a")) == (second.code, cluster.status("b"))


def test_a_restored_copy_of_a_pod_gets_a_uid_of_its_own(cluster):
    def restore(name):
        body = pod(name) | {"metadata": {"name": name, "uid": "dumped"}}
        return cluster.send(Request("create", "pods", "default", body=body, restore=True)).result()["metadata"]["uid"]

    assert restore("first") == "dumped" != restore("copy")
    cluster.call("delete", "pods", "default", "first")
    assert restore("again") == "dumped"


def test_a_change_that_breaks_a_meter_is_named_and_hides_no_other():
    recorder, waiting = LiveRecorder(Plan(), WatchCache()), pod("p")
    waiting["metadata"]["resourceVersion"] = "3"
    objects = ("namespaces", "odd", {"metadata": {}}), ("nodes", "n", node("n")), ("pods", "default/p", waiting)
    recorder.catch_up([Change("ADDED", *each, 1) for each in objects])
    figures = recorder.figures(1.0)
    assert (figures["incomplete"], figures["pods"]["created"]) == (True, 1)
    assert "The recorder failed on namespaces odd" in json.dumps(figures["notes"])


@pytest.mark.parametrize("example", ["kueue-quota", "race"])
def test_the_components_own_requests_give_the_same_result_when_checked_as_on_the_wire(example, monkeypatch):
    def result():
        return dict(run_virtual(load_scenario(example))) | {"wallSeconds": None}

    unchecked, serve = result(), Registry.serve
    monkeypatch.setattr(
        Registry, "serve", lambda self, batch, done: serve(self, [Request(*astuple(each)) for each in batch], done)
    )
    assert result() == unchecked
