"""Behaviour that the comparison with upstream cannot show: versions, snapshots, races, restarts and sharing."""

import pytest

from apiserver.model import requests
from apiserver.model.kinds import DEFINITIONS, EVENTS_V1, LIMIT_RANGES, PODS, PRIORITY_CLASSES, RESOURCE_QUOTAS
from apiserver.model.requests import Request
from apiserver.registry.offline import admitted
from emulator.addons.built_in import BUILT_IN
from tests.support.apiserver.quotas import names, quota
from tests.support.builders import node, pod
from tests.support.needs import ROOT
from tests.support.placement_cases import placement_cases
from tests.support.request_table import WIDGET_DEFINITION, widget

WIDGETS = "widgets.example.com"


class Heard(list):
    deliver = list.extend

    def disconnect(self):
        pass


@pytest.mark.parametrize(
    ("verb", "patch_type", "body"),
    [
        ("patch", "merge", {"metadata": {"labels": {"absent": None}}}),
        ("patch", "strategic", {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": 0.5}}}]}}),
        ("patch", "json", []),
        ("patch", "upsert", pod("p", cpu="0.5")),
        ("update", "merge", pod("p", cpu="0.5")),
    ],
)
def test_a_write_that_changes_nothing_keeps_its_version(cluster, verb, patch_type, body):
    cluster.add(pod("p", cpu="500m"))
    stored, version = cluster.pod("p"), cluster.registry.cache.version
    reply = cluster.call(verb, PODS, "default", "p", body, options={"fieldManager": "test"}, patch_type=patch_type)
    assert (reply, cluster.registry.cache.version) == (stored, version)


def test_every_page_comes_from_the_snapshot_of_the_first(cluster):
    cluster.add(*(pod(name) for name in "edcba"))
    first = cluster.call("list", PODS, "default", options={"limit": "2"})
    cluster.call("delete", PODS, "default", "c")
    cluster.call("patch", PODS, "default", "d", {"metadata": {"labels": {"late": "true"}}})
    for index in range(8):  # more lists than the pager keeps snapshots
        cluster.add(pod(f"b{index}"))
        cluster.call("list", PODS, options={"limit": "1"})
    rest = cluster.call("list", PODS, "default", options={"limit": "9", "continue": first["metadata"]["continue"]})
    assert names(first) + names(rest) == list("abcde")
    assert rest["metadata"] == {"resourceVersion": first["metadata"]["resourceVersion"]}
    assert not any("labels" in item["metadata"] for item in rest["items"])


def test_a_list_older_than_the_history_gets_410(cluster):
    version = str(cluster.registry.cache.version)
    cluster.add(pod("a"))
    cluster.registry.cache.forget_history()
    options = {"resourceVersion": version, "resourceVersionMatch": "Exact"}
    assert cluster.send(Request("list", PODS, options=options)).code == 410


def test_a_watch_on_the_newer_event_api_hears_of_core_events(cluster):
    cluster.add(pod("p"))
    heard = Heard()
    cluster.registry.watch(Request("list", EVENTS_V1, options={"fieldSelector": "regarding.name=p"}), heard)
    cluster.send(requests.event(cluster.pod("p"), "Normal", "Seen", "hello", "test", "2025-01-01T00:00:00Z"))
    assert [(c.object["apiVersion"], c.object["note"]) for c in heard] == [("events.k8s.io/v1", "hello")]


def test_a_quota_counts_what_was_there_and_gets_back_what_ends(cluster):
    cluster.add(node("n"), pod("short", cpu=1, on="n", duration="5s"), pod("waiting", cpu="500m"))
    cluster.add(quota(cpu="2", pods="9"))
    assert cluster.get(RESOURCE_QUOTAS, "q")["status"]["used"] == {"cpu": "1500m", "pods": "2"}
    assert cluster.send(requests.create(PODS, pod("big", cpu=1))).code == 403
    cluster.advance("10s")
    cluster.call("delete", PODS, "default", "waiting")
    assert cluster.get(RESOURCE_QUOTAS, "q")["status"]["used"] == {"cpu": "0", "pods": "0"}
    assert cluster.pod("big") is None  # it was refused, not queued


def test_a_resize_is_held_to_the_quota(cluster):
    cluster.add(quota(cpu="2"), pod("p", cpu=1))

    def resize(cpu):
        change = {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]}}
        return cluster.send(Request("patch", PODS, "default", "p", change, "resize", patch_type="strategic")).code

    assert (resize(3), resize(2)) == (403, 200)
    assert cluster.get(RESOURCE_QUOTAS, "q")["status"]["used"] == {"cpu": "2"}


def test_a_kind_belongs_to_one_registry_and_goes_with_its_definition(make_cluster):
    first, second = make_cluster(manifests=[widget(), WIDGET_DEFINITION]), make_cluster()
    assert names(first.call("list", WIDGETS)) == ["w"]
    assert second.send(Request("list", WIDGETS)).code == 404
    first.call("delete", DEFINITIONS, "", WIDGETS)
    first.advance("1m")
    assert (first.send(Request("list", WIDGETS)).code, first.list(WIDGETS)) == (404, [])


def test_equal_pods_share_their_spec_until_a_policy_changes(cluster):
    cluster.add(pod("a"), pod("b"), pod("labelled", labels={"x": "y"}))
    assert cluster.pod("a")["spec"] is cluster.pod("b")["spec"] is cluster.pod("labelled")["spec"]
    assert cluster.pod("a")["metadata"]["uid"] != cluster.pod("b")["metadata"]["uid"]
    assert cluster.send(requests.create(PODS, pod("Bad_Name"))).code == 422
    cluster.call("create", PRIORITY_CLASSES, body={"metadata": {"name": "usual"}, "value": 7, "globalDefault": True})
    limits = [{"type": "Container", "defaultRequest": {"cpu": "1"}}]
    cluster.call("create", LIMIT_RANGES, "default", body={"metadata": {"name": "l"}, "spec": {"limits": limits}})
    cluster.add(pod("c"))
    assert (cluster.pod("c")["spec"]["priority"], cluster.status("c")["qosClass"]) == (7, "Burstable")


def test_a_pod_past_the_limit_of_containers_gets_413(cluster):
    containers = [{"name": f"c{index}", "image": "i"} for index in range(1001)]
    codes = [cluster.send(requests.create(PODS, pod("p", spec={"containers": containers[n:]}))).code for n in (0, 1)]
    assert codes == [413, 201]


def test_the_recorded_placement_cases_are_admitted_without_a_server_and_keep_their_statuses():
    for case in placement_cases(every=20):
        objects = case["objects"]
        for given, stored in zip(objects, admitted(objects, BUILT_IN.extension), strict=True):
            if given["kind"] == "Pod":
                assert given.get("status", {}).get("startTime") == stored["status"].get("startTime")
                assert "priority" in stored["spec"]


def test_the_manual_lists_each_kind_as_emulated_or_only_stored():
    emulated, _, stored = (ROOT / "docs/reference/api.md").read_text().partition("### Only stored")
    for kind in BUILT_IN.kinds.values():
        assert f"`{kind.name}`" in (emulated if kind.emulated else stored.partition("\n## ")[0]), kind.name
