"""Garbage collection by owner, and the deletion of namespaces."""

import pytest

from apiserver.model.kinds import (
    CONFIG_MAPS,
    DEFINITIONS,
    DEPLOYMENTS,
    NAMESPACES,
    PODS,
    REPLICA_SETS,
    SERVICE_ACCOUNTS,
)
from apiserver.model.objects import controller_reference, merge_patch
from tests.support.apps import SCHEDULER, deployment, names, patch, pool, ready, restart
from tests.support.builders import pod

WIDGETS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "widgets.example.com"},
    "spec": {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [
            {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        ],
    },
}


@pytest.fixture
def web(make_cluster):
    cluster = make_cluster(nodes=[pool()], schedulers=SCHEDULER, manifests=[deployment("web", 2)])
    cluster.advance("1s")
    return cluster


def delete(cluster, resource, name, policy="Background"):
    cluster.call("delete", resource, "default", name, {"propagationPolicy": policy})
    cluster.advance("2s")


def config_map(cluster, name, *owners, namespace="default"):
    references = [controller_reference(owner) | {"controller": False} for owner in owners]
    return cluster.call(
        "create", CONFIG_MAPS, namespace, "", {"metadata": {"name": name, "ownerReferences": references}}
    )


def test_background_deletion_reaches_down_to_the_pods(web):
    delete(web, DEPLOYMENTS, "web")
    assert web.list(REPLICA_SETS) == web.list(PODS) == []


def test_foreground_deletion_keeps_the_owner_until_the_last_pod_is_gone(web):
    held = names(web.list(PODS))[0]
    patch(web, PODS, held, metadata={"finalizers": ["example.com/hold"]})
    delete(web, DEPLOYMENTS, "web", "Foreground")
    assert (names(web.list(PODS)), len(web.list(REPLICA_SETS)), len(web.list(DEPLOYMENTS))) == ([held], 1, 1)
    patch(web, PODS, held, metadata={"finalizers": None})
    web.advance("1s")
    assert web.list(DEPLOYMENTS) == web.list(REPLICA_SETS) == web.list(PODS) == []


def test_orphans_run_on_and_are_adopted_by_a_new_owner(web):
    before = names(ready(web))
    delete(web, DEPLOYMENTS, "web", "Orphan")
    assert web.list(DEPLOYMENTS) == []
    assert "ownerReferences" not in web.list(REPLICA_SETS)[0]["metadata"]
    web.add(deployment("web", 2))
    web.advance("5s")
    assert (names(ready(web)), web.get(DEPLOYMENTS, "web")["status"]["updatedReplicas"]) == (before, 2)


@pytest.mark.parametrize("policy", ["Background", "Foreground"])
def test_a_deletion_while_the_controllers_are_down_is_followed_up(web, policy):
    restart(web, "controllers", down_for="5s", meanwhile=lambda: delete(web, DEPLOYMENTS, "web", policy))
    web.advance("5s")
    assert web.list(DEPLOYMENTS) == web.list(REPLICA_SETS) == web.list(PODS) == []


@pytest.mark.parametrize("together", [False, True])
def test_an_object_goes_with_the_last_of_its_owners(cluster, together):
    config_map(cluster, "shared", config_map(cluster, "a"), config_map(cluster, "b"))
    cluster.advance("1s")
    cluster.call("delete", CONFIG_MAPS, "default", "a")
    if not together:
        cluster.advance("1s")
        assert names(cluster.list(CONFIG_MAPS)) == ["b", "shared"]
    delete(cluster, CONFIG_MAPS, "b")
    assert cluster.list(CONFIG_MAPS) == []


def test_owners_in_a_cycle_do_not_wait_for_each_other(cluster):
    second = config_map(cluster, "b", config_map(cluster, "a"))
    patch(cluster, CONFIG_MAPS, "a", metadata={"ownerReferences": [controller_reference(second)]})
    cluster.advance("1s")
    delete(cluster, CONFIG_MAPS, "a", "Foreground")
    assert cluster.list(CONFIG_MAPS) == []


def test_an_owner_that_never_was_counts_as_gone_unless_its_kind_is_unknown(cluster):
    config_map(cluster, "a", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x", "uid": "1"}})
    config_map(cluster, "b", {"apiVersion": "example.com/v1", "kind": "Unknown", "metadata": {"name": "x", "uid": "2"}})
    cluster.advance("1s")
    assert names(cluster.list(CONFIG_MAPS)) == ["b"]


@pytest.mark.parametrize("doomed", [("widgets.example.com", "w"), (DEFINITIONS, "widgets.example.com")])
def test_a_custom_resource_can_own(cluster, doomed):
    cluster.add(WIDGETS)
    widget = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}}
    config_map(cluster, "part", cluster.call("create", "widgets.example.com", "default", "", widget))
    cluster.advance("1s")
    assert names(cluster.list(CONFIG_MAPS)) == ["part"]
    delete(cluster, *doomed)
    assert cluster.list(CONFIG_MAPS) == []


def test_a_namespace_is_emptied_and_goes_once_nothing_holds_it(web):
    inside = {"metadata": {"namespace": "team"}}
    held = pod("held", metadata={"namespace": "team", "finalizers": ["example.com/hold"]})
    web.add({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team"}})
    web.add(merge_patch(deployment("api", 2), inside), held)
    web.advance("1s")
    assert web.get(SERVICE_ACCOUNTS, "default", "team")
    delete(web, NAMESPACES, "team")
    assert web.get(NAMESPACES, "team")["status"]["phase"] == "Terminating"
    web.call("patch", PODS, "team", "held", {"metadata": {"finalizers": None}})
    web.advance("2s")
    assert web.get(NAMESPACES, "team") is None
    assert [obj for _, obj in web.registry.cache.everything() if obj["metadata"].get("namespace") == "team"] == []
    assert len(ready(web)) == 2
