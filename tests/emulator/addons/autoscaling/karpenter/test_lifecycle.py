"""A node's start and end. The rules are those of Karpenter 1.14's lifecycle, termination and static suites."""

import pytest

from apiserver.model.input.fields import InputError
from apiserver.model.kinds import NODES, PODS
from emulator.addons.autoscaling.karpenter.api.kinds import NODE_CLAIMS, NODE_POOLS
from emulator.controllers.base.conditions import holds
from emulator.runtime.loading import load_scenario
from tests.support.apps import app, living, names, nodes_of, patch, ready, restart
from tests.support.builders import pod
from tests.support.emulator.karpenter import (
    HOST,
    POOL,
    PROTECT,
    TYPE,
    disruption_budget,
    labelled,
    need,
    node_pool,
    pods,
    table,
    taint,
    tolerating,
)

STARTING = node_pool(template={"startupTaints": [taint("cni")]}, after="0s")
PROTECTED = pods(notes={PROTECT: "true"})
STATIC = {"featureGates": {"staticCapacity": True}}


def test_a_startup_taint_holds_the_pods_and_launches_no_second_node(launched):
    cluster = launched(STARTING, pods(), until="5m")
    assert (names(cluster.list(NODES)), ready(cluster)) == (["pool-0"], [])
    assert not holds(cluster.get(NODE_CLAIMS, "pool-0"), "Initialized")
    patch(cluster, NODES, "pool-0", spec={"taints": []})
    cluster.advance("15s")
    assert len(ready(cluster)) == 1 and holds(cluster.get(NODE_CLAIMS, "pool-0"), "Initialized")


def test_a_ready_daemon_that_tolerates_a_startup_taint_removes_it(launched):
    agent = app("DaemonSet", "cni", pod("cni", spec={"tolerations": tolerating("cni")}))
    assert nodes_of(ready(launched(STARTING, agent, pods()))) == ["pool-0"] * 2


def expiring(**template):
    return node_pool(template={"expireAfter": "2m", **template}, budgets=[{"nodes": "0"}])


# The node expires at about 2m. Each row has a time at which it is still there, and one by which it has gone.
EXPIRY = table(
    ("manifests", "there", "gone"),
    no_budget_holds_it=([expiring(), pods()], 115, 135),
    a_protected_pod_holds_it=([expiring(), PROTECTED], 900, None),
    until_its_protection_lapses=([expiring(), pods(notes={PROTECT: "3m"})], 180, 200),
    a_pdb_holds_it=([expiring(), pods(), disruption_budget(maxUnavailable=0)], 900, None),
    the_pod_is_deleted_its_own_grace_before_the_deadline=(
        [expiring(terminationGracePeriod="90s"), PROTECTED],
        175,
        215,
    ),
    and_so_is_one_under_a_pdb=(
        [expiring(terminationGracePeriod="90s"), pods(), disruption_budget(maxUnavailable=0)],
        175,
        215,
    ),
    a_pod_that_tolerates_the_taint_is_not_awaited=(
        [expiring(), pods(notes={PROTECT: "true"}, tolerations=tolerating("karpenter.sh/disrupted"))],
        115,
        135,
    ),
)


@pytest.mark.parametrize(**EXPIRY)
def test_an_expired_node(launched, manifests, there, gone):
    cluster = launched(*manifests, until=f"{there}s")
    assert (names(cluster.list(NODES)), nodes_of(ready(cluster))) == (["pool-0"], ["pool-0"])
    if gone:
        cluster.advance(f"{gone - there}s")
        assert "pool-0" not in names([*cluster.list(NODES), *cluster.list(NODE_CLAIMS)])


@pytest.mark.parametrize(("resource", "name"), [(NODES, "pool-0"), (NODE_CLAIMS, "pool-0"), (NODE_POOLS, "pool")])
def test_a_deletion_drains_the_node_and_daemons_go_last(launched, resource, name):
    cluster = launched(node_pool(), PROTECTED, app("DaemonSet", "agent"))
    cluster.call("delete", resource, "", name)
    cluster.advance("1m")
    assert nodes_of(ready(cluster)) == ["pool-0"] * 2
    protected = next(name for name in names(living(cluster)) if name.startswith("web"))
    patch(cluster, PODS, protected, metadata={"annotations": {PROTECT: None}})
    cluster.advance("1m")
    assert "pool-0" not in names([*cluster.list(NODES), *cluster.list(NODE_CLAIMS)])


def test_a_restart_goes_on_with_a_drain_and_keeps_its_deadline(launched):
    cluster = launched(expiring(terminationGracePeriod="90s"), PROTECTED, until="150s")
    restart(cluster, "controllers")
    cluster.advance("20s")
    assert nodes_of(ready(cluster)) == ["pool-0"]
    cluster.advance("50s")
    assert names(cluster.list(NODES)) == nodes_of(ready(cluster)) == ["pool-1"]


@pytest.mark.parametrize(("type_", "types"), [("general-4", ["general-4"]), ("unknown", [])])
def test_a_users_own_claim_is_launched_or_deleted(launched, type_, types):
    spec = {"requirements": [need(TYPE, "In", type_)]}
    cluster = launched({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": {"name": "c"}, "spec": spec})
    assert (labelled(cluster), len(cluster.list(NODE_CLAIMS))) == (types, len(types))


@pytest.mark.parametrize(
    ("spec", "settings", "nodes"), [({}, STATIC, 3), ({"limits": {"nodes": 2}}, STATIC, 2), ({}, {}, 0)]
)
def test_a_static_pool_keeps_empty_nodes_if_its_gate_is_on(launched, spec, settings, nodes):
    cluster = launched(node_pool(replicas=3, after="0s", **spec), until="2m", **settings)
    assert len(cluster.list(NODES)) == cluster.get(NODE_POOLS, "pool")["status"]["nodes"] == nodes


def test_a_static_pool_gives_up_its_empty_nodes_first(launched):
    cluster = launched(node_pool(replicas=3), pods(nodeSelector={HOST: "pool-1"}), **STATIC)
    cluster.call("patch", NODE_POOLS, "", "pool", {"spec": {"replicas": 1}}, "scale")
    cluster.advance("30s")
    assert names(cluster.list(NODES)) == ["pool-1"]


@pytest.mark.parametrize(("limit", "teams"), [(3, ["a", "a"]), (2, ["", ""])])
def test_a_static_pools_drifted_nodes_are_replaced_if_its_limit_has_room(launched, limit, teams):
    cluster = launched(node_pool(replicas=2, limits={"nodes": limit}), **STATIC)
    patch(cluster, NODE_POOLS, "pool", spec={"template": {"metadata": {"labels": {"team": "a"}}}})
    cluster.advance("2m")
    assert labelled(cluster, "team") == teams


@pytest.mark.parametrize(
    ("pool", "complaint"),
    [
        (node_pool(need("x", "Gte", "1", "2")), "single integer"),
        (node_pool(need("x", "Lte", "-1")), "values"),
        (node_pool(need("x", "In", "a", minValues=2)), "as many values as minValues"),
        (node_pool(need("x", "Exists", minValues=51)), "minValues"),
        (node_pool(need(HOST, "Exists")), "restricted"),
        (node_pool(need("karpenter.sh/custom", "Exists")), "restricted"),
        (node_pool(labels={POOL: "other"}), "restricted"),
        (node_pool(weight=0), "weight"),
        (node_pool(replicas=1, weight=1), "static"),
        (node_pool(replicas=1, limits={"cpu": 1}), "static"),
        (node_pool(budgets=[{"nodes": "1", "schedule": "@daily"}]), "duration"),
        (node_pool(template={"taints": [taint()], "startupTaints": [taint()]}), "another taint"),
    ],
)
def test_an_invalid_pool_is_refused(pool, complaint):
    with pytest.raises(InputError, match=complaint):
        load_scenario({"manifests": [pool]})
