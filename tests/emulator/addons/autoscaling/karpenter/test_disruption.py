"""Which nodes are disrupted, and what blocks it. The rules are those of Karpenter 1.14's disruption suites."""

import pytest

from apiserver.model.kinds import DEPLOYMENTS, NODES
from emulator.addons.autoscaling.karpenter.api.kinds import NODE_CLAIMS, NODE_POOLS, parse_node_pool
from emulator.addons.autoscaling.karpenter.disruption.budgets import allowance
from tests.support.apps import names, nodes_of, patch, ready
from tests.support.builders import node
from tests.support.emulator.karpenter import (
    CAPACITY,
    ON_DEMAND,
    POOL,
    PROTECT,
    TYPE,
    ZONE,
    apart,
    disruption_budget,
    disruptions,
    labelled,
    need,
    node_pool,
    pods,
    spread,
    table,
    taint,
)

RELABEL = {"template": {"metadata": {"labels": {"team": "a"}}}}
PROTECTED, GRACE = {PROTECT: "true"}, {"terminationGracePeriod": "1m"}
ALL_AT_ONCE = [{"nodes": "100%"}]


def eager(*requirements, **spec):
    return node_pool(ON_DEMAND, *requirements, **{"after": "0s"} | spec)


def scale(cluster, replicas, name="web"):
    patch(cluster, DEPLOYMENTS, name, spec={"replicas": replicas})


def edit(cluster, spec, then="2m"):
    patch(cluster, NODE_POOLS, "pool", spec=spec)
    cluster.advance(then)


def never(reason):
    return [{"nodes": "0", "reasons": [reason]}]


FOUR = pods(4)
SHRINKING = table(
    ("manifests", "left", "types"),
    an_empty_node_goes=([eager(), FOUR], 0, []),
    a_cheaper_node_replaces_it=([eager(), FOUR], 1, ["compute-2"]),
    none_is_cheaper=([eager(), FOUR], 3, ["compute-4"]),
    when_empty_replaces_nothing=([eager(policy="WhenEmpty"), FOUR], 1, ["compute-4"]),
    when_empty_removes_an_empty_node=([eager(policy="WhenEmpty"), FOUR], 0, []),
    never=([eager(after="Never"), FOUR], 0, ["compute-4"]),
    not_before_consolidate_after=([eager(after="3m"), FOUR], 0, ["compute-4"]),
    a_budget_of_none=([eager(budgets=[{"nodes": "0"}]), FOUR], 1, ["compute-4"]),
    a_budget_for_its_reason=([eager(budgets=never("Empty")), FOUR], 0, ["compute-4"]),
    a_budget_for_another_reason=([eager(budgets=never("Drifted")), FOUR], 1, ["compute-2"]),
    a_protected_pod=([eager(), pods(4, notes=PROTECTED)], 1, ["compute-4"]),
    a_protected_pod_despite_a_grace_period=([eager(template=GRACE), pods(4, notes=PROTECTED)], 1, ["compute-4"]),
    a_protection_that_lasts=([eager(), pods(4, notes={PROTECT: "1h"})], 1, ["compute-4"]),
    a_protection_that_lapses=([eager(), pods(4, notes={PROTECT: "1m"})], 1, ["compute-2"]),
    a_protection_that_is_no_duration=([eager(), pods(4, notes={PROTECT: "yes"})], 1, ["compute-2"]),
    a_spent_pdb=([eager(), FOUR, disruption_budget(minAvailable=1)], 1, ["compute-4"]),
    a_pdb_with_room=([eager(), FOUR, disruption_budget(maxUnavailable=1)], 1, ["compute-2"]),
    two_pdbs_with_room=([eager(), FOUR, *(disruption_budget(n, maxUnavailable=1) for n in "ab")], 1, ["compute-4"]),
    spot_is_not_replaced_by_spot=([node_pool(after="0s"), FOUR], 1, ["compute-4"]),
    too_few_cheaper_types_for_min_values=(
        [eager(need(TYPE, "In", "compute-2", "compute-4", "compute-8", minValues=2)), FOUR],
        1,
        ["compute-4"],
    ),
    balanced_takes_half_the_price=([eager(policy="Balanced"), FOUR], 1, ["compute-2"]),
    balanced_leaves_a_small_saving=([eager(policy="Balanced"), pods(2, memory="3Gi")], 1, ["general-2"]),
    the_default_takes_it=([eager(), pods(2, memory="3Gi")], 1, ["compute-2"]),
)


@pytest.mark.parametrize(**SHRINKING)
def test_after_a_workload_shrinks(launched, manifests, left, types):
    cluster = launched(*manifests)
    scale(cluster, left)
    cluster.advance("2m")
    assert (labelled(cluster), len(cluster.list(NODE_CLAIMS)), len(ready(cluster))) == (types, len(types), left)


def three_small_nodes(launched, type_="compute-2", budgets=ALL_AT_ONCE, cpu=1, **spec):
    """Each node has a pod that once needed a node to itself. The pool then allows consolidation."""
    only_small = need(TYPE, "In", type_)
    fillers = pods(3, cpu=2 - cpu, name="filler", affinity=apart(app="filler"))
    cluster = launched(node_pool(ON_DEMAND, only_small, budgets=budgets), fillers)
    cluster.add(pods(3, cpu=cpu, **spec))
    cluster.advance("5s")
    scale(cluster, 0, "filler")
    cluster.advance("40s")
    opened = {"requirements": [ON_DEMAND]}
    edit(cluster, {"template": {"spec": opened}, "disruption": {"consolidateAfter": "0s"}}, "3m")
    return cluster


MERGING = table(
    ("options", "types"),
    two_go_into_the_third=({"cpu": 0.5}, ["compute-2"]),
    one_at_a_time_under_the_default_budget=({"cpu": 0.5, "budgets": None}, ["compute-2"]),
    three_become_one_larger=({"cpu": 1.25, "type_": "general-2"}, ["compute-4"]),
    but_not_one_at_a_time=({"cpu": 1.25, "type_": "general-2", "budgets": None}, ["compute-2"] * 3),
    three_are_not_tried_if_two_save_nothing=({"cpu": 1.25}, ["compute-2"] * 3),
    anti_affinity_keeps_them=({"cpu": 0.5, "affinity": apart()}, ["compute-2"] * 3),
    a_spread_over_zones_keeps_them=({"cpu": 0.5, "topologySpreadConstraints": spread(ZONE)}, ["compute-2"] * 3),
)


@pytest.mark.parametrize(**MERGING)
def test_several_underused_nodes(launched, options, types):
    cluster = three_small_nodes(launched, **options)
    assert (labelled(cluster), len(ready(cluster))) == (types, 3)


def test_pods_move_to_a_node_that_karpenter_does_not_manage(launched):
    cluster = launched(eager(), pods())
    cluster.add(node("own"))
    cluster.advance("1m")
    assert (names(cluster.list(NODES)), nodes_of(ready(cluster))) == (["own"], ["own"])


def test_on_demand_gives_way_to_spot(launched):
    cluster = launched(eager(), FOUR)
    edit(cluster, {"template": {"spec": {"requirements": []}}})
    assert (labelled(cluster, CAPACITY), disruptions(cluster)) == (["spot"], ["Underutilized"])


@pytest.mark.parametrize(("cheaper", "type_"), [(14, "large"), (15, "small-0")])
def test_with_its_gate_spot_replaces_spot_if_fifteen_types_are_cheaper(launched, tmp_path, cheaper, type_):
    rows = "".join(f"small-{n},1,4,1,0.{10 + n}\n" for n in range(cheaper))
    (path := tmp_path / "types.csv").write_text(f"name,cpu,memory,price,spot_price\nlarge,4,4,2,0.9\n{rows}")
    cluster = launched(node_pool(after="0s"), FOUR, trace=str(path), featureGates={"spotToSpotConsolidation": True})
    scale(cluster, 1)
    cluster.advance("2m")
    assert labelled(cluster) == [type_]


def test_a_command_is_dropped_if_its_node_is_protected_within_fifteen_seconds(launched):
    cluster = launched(eager(), FOUR, until="61s")
    scale(cluster, 0)
    cluster.advance("20s")
    patch(cluster, NODES, "pool-0", metadata={"annotations": PROTECTED})
    cluster.advance("2m")
    assert labelled(cluster) == ["compute-4"]


def test_a_scheduled_budget_holds_until_it_lapses(launched):
    cluster = launched(eager(budgets=[{"nodes": "0", "schedule": "@daily", "duration": "1h"}]), FOUR)
    scale(cluster, 0)
    cluster.advance("59m")
    assert labelled(cluster) == ["compute-4"]
    cluster.advance("2m")
    assert labelled(cluster) == []


@pytest.mark.parametrize(
    ("budgets", "nodes", "disrupted", "allowed"),
    [
        (None, 11, 0, 2),
        ([{"nodes": "20%"}], 19, 0, 4),
        ([{"nodes": "20%"}], 19, 3, 1),
        ([{"nodes": "2"}], 19, 3, 0),
        ([{"nodes": "20%"}, {"nodes": "5"}], 100, 0, 5),
        ([{"nodes": "0", "reasons": ["Drifted"]}], 10, 0, 10),
        ([{"nodes": "0", "schedule": "0 0 * * *", "duration": "2h"}], 10, 0, 0),
        ([{"nodes": "0", "schedule": "0 0 * * *", "duration": "10m"}], 10, 0, 10),
    ],
)
def test_the_strictest_budget_in_force_holds_at_one_in_the_morning(budgets, nodes, disrupted, allowed):
    assert allowance(parse_node_pool(node_pool(budgets=budgets)), "Empty", nodes, disrupted, 86400 + 3600) == allowed


def template(**spec):
    return {"template": {"spec": spec}}


SOFT = [taint(key, "PreferNoSchedule") for key in "ab"]
EDITS = table(
    ("change", "drifts"),
    a_label=(RELABEL, True),
    a_taint=(template(taints=SOFT[:1]), True),
    expire_after=(template(expireAfter="24h"), True),
    a_grace_period=(template(**GRACE), True),
    the_node_class=(template(nodeClassRef={"name": "new"}), True),
    requirements_that_rule_it_out=(template(requirements=[ON_DEMAND]), True),
    requirements_that_still_allow_it=(template(requirements=[need(CAPACITY, "In", "spot")]), False),
    the_order_of_taints=(template(taints=SOFT[::-1]), False),
    weight_and_limits=({"weight": 5, "limits": {"cpu": 100}}, False),
)


@pytest.mark.parametrize(**EDITS)
def test_a_drifted_node_is_replaced_before_it_is_drained(launched, change, drifts):
    pool = node_pool(template={"taints": SOFT, "nodeClassRef": {"name": "old"}})
    cluster = launched(pool, pods(), until="1m", provisionTime="30s")
    edit(cluster, change, "30s")
    assert nodes_of(ready(cluster)) == ["pool-0"]
    cluster.advance("1m")
    assert (disruptions(cluster), names(cluster.list(NODES))) == (["Drifted"] * drifts, [f"pool-{drifts:d}"])
    assert len(ready(cluster)) == 1


DRIFTS = table(
    ("manifests", "is_disrupted"),
    a_protected_pod=([node_pool(), pods(notes=PROTECTED)], False),
    a_spent_pdb=([node_pool(), pods(), disruption_budget(minAvailable=1)], False),
    a_grace_period_outwaits_the_pod=([node_pool(template=GRACE), pods(notes=PROTECTED)], True),
    a_grace_period_outwaits_the_pdb=([node_pool(template=GRACE), pods(), disruption_budget(minAvailable=1)], True),
    a_budget=([node_pool(budgets=never("Drifted")), pods()], False),
    a_pod_with_no_other_place=([node_pool(labels={"team": "b"}), pods(nodeSelector={"team": "b"})], False),
    a_limit_that_the_node_itself_fills=([node_pool(limits={"cpu": 2}), pods()], True),
)


@pytest.mark.parametrize(**DRIFTS)
def test_what_holds_a_drifted_node(launched, manifests, is_disrupted):
    cluster = launched(*manifests)
    edit(cluster, RELABEL)
    assert (names(cluster.list(NODES)), len(ready(cluster))) == ([f"pool-{is_disrupted:d}"], 1)


def test_a_command_is_called_off_if_its_replacement_is_not_initialized_in_ten_minutes(launched):
    cluster = launched(node_pool(), pods())
    edit(cluster, template(startupTaints=[taint()]), "9m")
    assert cluster.get(NODES, "pool-0")["spec"]["taints"][0]["key"] == "karpenter.sh/disrupted"
    cluster.advance("5m")
    assert not cluster.get(NODES, "pool-0")["spec"].get("taints")
    assert nodes_of(ready(cluster)) == ["pool-0"]


def test_a_pool_that_is_over_its_limit_gets_no_replacement(launched):
    cluster = launched(eager(), FOUR)
    scale(cluster, 1)
    edit(cluster, {"limits": {"cpu": 3}})
    assert labelled(cluster) == ["compute-4"]


def test_no_pod_is_moved_to_a_node_before_its_consolidate_after_has_passed(launched):
    cluster = launched(eager(), pods())
    cluster.add(eager(name="slow", after="3m"), pods(name="other", nodeSelector={POOL: "slow"}))
    cluster.advance("3m")
    assert labelled(cluster, POOL) == ["pool", "slow"]
    cluster.advance("1m")
    assert labelled(cluster, POOL) == ["slow"]


def test_a_node_whose_pods_cost_nothing_to_evict_is_empty(launched):
    lowest = {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": "low"},
        "value": -(2**25),
    }
    cluster = launched(lowest, eager(policy="WhenEmpty"), pods(priorityClassName="low"), until="1m")
    assert disruptions(cluster) == ["Empty"]
