"""`managedFields` in a running cluster. tests/e2e/apiserver compares the rules themselves with upstream's."""

import pytest

from apiserver.model.kinds import CLUSTER_SETTINGS, CONFIG_MAPS, DEFINITIONS, DEPLOYMENTS, JOBS, PODS, REPLICA_SETS
from apiserver.model.objects import merge_patch
from apiserver.model.requests import Request
from emulator.saving.redaction import Redactor, may_be_confidential
from tests.support.apiserver.apply_sequences import GADGETS
from tests.support.apps import SCHEDULER, deployment, pool
from tests.support.builders import job, pod
from tests.support.request_table import named


def apply(cluster, resource, obj, manager="me", **options):
    options, name = {"fieldManager": manager, **options}, obj["metadata"]["name"]
    return cluster.send(Request("patch", resource, "default", name, obj, options=options, patch_type="apply"))


def owners(obj):
    return {(each["manager"], each.get("subresource", "")): each for each in obj["metadata"]["managedFields"]}


def test_an_autoscalers_and_a_controllers_changes_are_tracked_and_their_own_objects_are_not(make_cluster):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    limits = {"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 5}
    cluster = make_cluster(nodes=[pool()], schedulers=SCHEDULER)
    apply(cluster, DEPLOYMENTS, deployment("web", 1)).result()
    cluster.add(named("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=limits))
    cluster.advance("1m")

    found, scaled_to = owners(web := cluster.get(DEPLOYMENTS, "web")), web["spec"]["replicas"]
    assert found["kube-controller-manager", "scale"]["fieldsV1"] == {"f:spec": {"f:replicas": {}}}
    assert "f:readyReplicas" in found["kube-controller-manager", "status"]["fieldsV1"]["f:status"]
    assert apply(cluster, DEPLOYMENTS, deployment("web", 1)).body["message"] == (
        'Apply failed with 1 conflict: conflict with "kube-controller-manager" with subresource "scale" using apps/v1: '
        ".spec.replicas"
    )
    without_count = merge_patch(deployment("web", 1), {"spec": {"replicas": None}})
    assert apply(cluster, DEPLOYMENTS, without_count).result()["spec"]["replicas"] == scaled_to >= 3
    own = cluster.list(REPLICA_SETS) + cluster.list(PODS)
    assert ["managedFields" in each["metadata"] for each in own] == [False] * (1 + scaled_to)


def test_the_fast_paths_track_as_the_full_path_does(make_cluster, monkeypatch):
    def played():
        cluster = make_cluster(nodes=[pool(1, cpu=1)], schedulers=SCHEDULER)
        for name, manager in zip("abc", ("me", "me", "you"), strict=True):
            for resource, obj in ((PODS, pod(name, cpu=1)), (JOBS, job(name, suspend=True))):
                cluster.call("create", resource, "default", body=obj, options={"fieldManager": manager})
            cluster.advance("5s")
        return [owners(each) for each in cluster.list(PODS) + cluster.list(JOBS)]

    fast = played()
    assert [{name for name, _ in each} for each in fast[:3]] == [
        {"me", "kubelet"},
        {"me", "kube-scheduler"},
        {"you", "kube-scheduler"},
    ]
    monkeypatch.setenv("SCHEDLAB_NO_FAST_PATHS", "1")
    assert played() == fast


def test_a_later_apply_that_changes_nothing_keeps_the_version_and_the_time(cluster):
    first = apply(cluster, PODS, pod("p", cpu="0.5")).result()
    cluster.advance("1m")
    assert apply(cluster, PODS, pod("p", cpu="0.5")).result() == first


def test_the_oldest_updaters_are_merged_once_there_are_more_than_ten(cluster):
    apply(cluster, CONFIG_MAPS, named("v1", "ConfigMap", "m", data={"a": ""})).result()
    for index in range(12):
        cluster.advance("1s")
        last = cluster.call(
            "patch", CONFIG_MAPS, "default", "m", {"data": {f"k{index}": ""}}, options={"fieldManager": f"m{index}"}
        )
    assert [name for name, _ in owners(last)] == ["me", "ancient-changes", *(f"m{index}" for index in range(3, 12))]
    assert list(owners(last)["ancient-changes", ""]["fieldsV1"]["f:data"]) == ["f:k0", "f:k1", "f:k2"]


@pytest.mark.parametrize(("manager", "code"), [("kubectl", 200), ("helm", 409)])
def test_a_scenarios_object_counts_as_applied_by_kubectl(make_cluster, manager, code):
    cluster = make_cluster(manifests=[deployment("web", 1)])
    assert apply(cluster, DEPLOYMENTS, deployment("web", 2), manager).code == code


def test_any_client_may_apply_the_clusters_settings(cluster):
    settings = named("schedlab/v1", "ClusterSettings", "cluster", spec={"checkBindings": True})
    assert apply(cluster, CLUSTER_SETTINGS, settings).result()["spec"]["checkBindings"]


def gadget(**spec):
    return named("example.com/v1", "Gadget", "g", spec=spec)


def test_the_owner_of_a_part_owns_the_whole_once_the_schema_makes_it_atomic(cluster):
    cluster.add(GADGETS)
    apply(cluster, "gadgets.example.com", gadget(tags={"a": "x"})).result()
    path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/tags/x-kubernetes-map-type"
    change = [{"op": "add", "path": path, "value": "atomic"}]
    cluster.call("patch", DEFINITIONS, "", "gadgets.example.com", change, patch_type="json")
    refusal = apply(cluster, "gadgets.example.com", gadget(tags={"b": "x"}), "you")
    assert refusal.body["message"].endswith('conflict with "me": .spec.tags')


def test_saved_objects_have_no_entries_because_they_quote_the_items_of_sets(cluster):
    cluster.add(GADGETS)
    stored = apply(cluster, "gadgets.example.com", gadget(members=["CANARY"])).result()
    assert "CANARY" in str(stored["metadata"])
    assert may_be_confidential(str(stored).encode())
    assert "CANARY" not in str(Redactor().redacted(stored)["metadata"])
