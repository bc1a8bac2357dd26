"""A timeline's `apply` over an object that exists."""

import json

import pytest

from apiserver.model.kinds import DEPLOYMENTS, NAMESPACES, NODES, STATEFUL_SETS, kind_of
from apiserver.model.objects import LAST_APPLIED, merge_patch
from tests.support.apiserver.apply_sequences import GADGETS
from tests.support.apps import app, deployment, pool
from tests.support.builders import node
from tests.support.emulator.reapplied import FIRST, SECOND
from tests.support.request_table import named


@pytest.fixture
def played(make_cluster):
    def play(manifests, *steps, **scenario):
        timeline = [{"at": f"{at}s", **step} for at, step in enumerate(steps, 1)]
        cluster = make_cluster(manifests=manifests, timeline=timeline, **scenario)
        cluster.advance("10s")
        return cluster

    return play


def stored(cluster, manifests):
    return [
        cluster.get(kind_of(each["apiVersion"], each["kind"]).resource, each["metadata"]["name"]) for each in manifests
    ]


def contents(cluster):
    return [
        merge_patch(each.get("spec") or each["data"], {"clusterIP": None, "clusterIPs": None})
        for each in stored(cluster, SECOND)
    ]


@pytest.mark.parametrize("origin", ["manifests", "an earlier step", "a dump"])
def test_the_objects_end_as_if_the_second_version_had_been_created(played, origin):
    first = stored(played(FIRST), FIRST) if origin == "a dump" else FIRST
    steps = [{"apply": first}] if origin == "an earlier step" else []
    cluster = played([] if steps else first, *steps, {"apply": SECOND})
    assert contents(cluster) == contents(played(SECOND))
    metadata = cluster.get(DEPLOYMENTS, "web")["metadata"]
    assert (metadata.get("labels"), metadata.get("finalizers")) == (
        {"old": "yes"} if origin == "a dump" else None,
        None,
    )


def test_what_others_have_set_stays(played):
    uncounted = merge_patch(deployment("web", 1, minReadySeconds=5), {"spec": {"replicas": None}})
    scaled = {"patch": {"target": "deployment/web", "with": {"spec": {"replicas": 4}}}}
    second = merge_patch(uncounted, {"spec": {"minReadySeconds": None}})
    spec = played([uncounted], scaled, {"apply": second}).get(DEPLOYMENTS, "web")["spec"]
    assert (spec["replicas"], spec.get("minReadySeconds")) == (4, None)


def test_a_dumps_last_applied_annotation_says_what_its_author_wrote(played):
    written = deployment("web", 1, minReadySeconds=5)
    noted = {"uid": "u", "annotations": {LAST_APPLIED: json.dumps(written)}}
    dumped = merge_patch(written, {"metadata": noted, "spec": {"revisionHistoryLimit": 3}})
    spec = played([dumped], {"apply": deployment("web", 1)}).get(DEPLOYMENTS, "web")["spec"]
    assert (spec["revisionHistoryLimit"], spec.get("minReadySeconds")) == (3, None)


def test_a_dumped_stateful_set_keeps_its_count_and_takes_its_own_manifest(played):
    claim = {
        "metadata": {"name": "d"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    }
    written = app("StatefulSet", "db", volumeClaimTemplates=[claim])
    shown = claim | {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "status": {"phase": "Pending"}}
    dumped = merge_patch(written, {"metadata": {"uid": "u"}, "spec": {"replicas": 3, "volumeClaimTemplates": [shown]}})
    assert played([dumped], {"apply": written}).get(STATEFUL_SETS, "db")["spec"]["replicas"] == 3


@pytest.mark.parametrize("origin", [{"nodes": [pool(1)]}, {"manifests": [node("n-0", cpu=8, metadata={"uid": "u"})]}])
def test_a_part_of_a_node_is_merged_into_a_pools_node_or_a_dumped_one(played, origin):
    part = named("v1", "Node", "n-0", {"labels": {"new": "yes"}})
    after = played(origin.get("manifests", []), {"apply": part}, nodes=origin.get("nodes", [])).get(NODES, "n-0")
    assert {"new", "kubernetes.io/hostname"} <= after["metadata"]["labels"].keys()
    assert after["status"]["capacity"]["cpu"] == "8"


def test_a_custom_object_and_a_system_namespace_lose_what_is_left_out(played):
    def version(labels, **spec):
        return [
            named("v1", "Namespace", "default", {"labels": labels}),
            named("example.com/v1", "Gadget", "g", spec=spec),
        ]

    cluster = played(
        [GADGETS, *version({"a": "x"}, size=1, tags={"a": "x"})], {"apply": version({"b": "x"}, tags={"b": "x"})}
    )
    assert cluster.get("gadgets.example.com", "g")["spec"] == {"mode": "x", "tags": {"b": "x"}}
    assert cluster.get(NAMESPACES, "default")["metadata"]["labels"].keys() == {"b", "kubernetes.io/metadata.name"}


def test_a_node_port_is_free_for_a_later_step_once_its_service_is_deleted(played):
    first, second = (
        named("v1", "Service", name, spec={"type": "NodePort", "ports": [{"port": 1, "nodePort": 30001}]})
        for name in "ab"
    )
    cluster = played([first], {"delete": "service/a"}, {"apply": second})
    assert cluster.get("services", "b")["spec"]["ports"][0]["nodePort"] == 30001
