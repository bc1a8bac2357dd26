"""Pods in each domain. The counts are those of Karpenter 1.14's topology suite, on three zones."""

import pytest

from emulator.addons.autoscaling.karpenter.api.kinds import NODE_CLAIMS
from tests.support.builders import node, pod
from tests.support.emulator.karpenter import (
    CAPACITY,
    HOST,
    PREFERRED,
    REQUIRED,
    ZONE,
    apart,
    need,
    node_pool,
    pods,
    skew,
    spread,
    table,
    taint,
    term,
)

ANY_POOL, TWO_ZONES = node_pool(), node_pool(need(ZONE, "In", "a", "b"))
ONE_IN_C = [node("old", cpu=1, labels={ZONE: "c"}), pod("old", cpu=1, on="old", labels={"app": "web"})]
IN_A_OR_B = {"matchExpressions": [need(ZONE, "In", "a", "b")]}
RACKS = [
    node_pool(need("rack", "In", "1")),
    node_pool(need("rack", "In", "2"), name="b", template={"taints": [taint()]}),
]


def spreading(count, *rule, affinity=None, **more):
    return pods(count, cpu=2, topologySpreadConstraints=spread(*rule, **more), affinity=affinity)


def near(key, app="web"):
    return {"podAffinity": {REQUIRED: [term(key, app)]}}


def rather(kind, key, app="web"):
    return {kind: {PREFERRED: [{"weight": 50, "podAffinityTerm": term(key, app)}]}}


CASES = table(
    ("manifests", "key", "counts"),
    zones_without_a_node_count=([ANY_POOL, spreading(4, ZONE)], ZONE, [1, 1, 2]),
    only_the_pools_zones_count=([TWO_ZONES, spreading(4, ZONE)], ZONE, [2, 2]),
    a_pools_label_is_its_only_zone=([node_pool(labels={ZONE: "a"}), spreading(4, ZONE)], ZONE, [4]),
    the_zones_of_all_pools_count=(
        [*(node_pool(name=z, labels={ZONE: z}) for z in "ab"), spreading(4, ZONE)],
        ZONE,
        [2, 2],
    ),
    a_full_zone_outside_the_pool_bounds_the_rest=([TWO_ZONES, *ONE_IN_C, spreading(6, ZONE)], ZONE, [1, 2, 2]),
    too_few_domains=([TWO_ZONES, spreading(3, ZONE, minDomains=3)], ZONE, [1, 1]),
    enough_domains=([ANY_POOL, spreading(5, ZONE, minDomains=3)], ZONE, [1, 2, 2]),
    an_unknown_key=([ANY_POOL, spreading(1, "unknown")], HOST, []),
    a_host_each=([ANY_POOL, spreading(4, HOST)], HOST, [1, 1, 1, 1]),
    one_host_up_to_the_skew=([ANY_POOL, spreading(4, HOST, 4)], HOST, [4]),
    capacity_types=([ANY_POOL, spreading(4, CAPACITY)], CAPACITY, [2, 2]),
    a_custom_label=([node_pool(need("rack", "In", *"1234")), spreading(4, "rack")], "rack", [1, 1, 1, 1]),
    schedule_anyway_is_kept_if_it_can_be=([ANY_POOL, spreading(3, ZONE, 1, "ScheduleAnyway")], ZONE, [1, 1, 1]),
    schedule_anyway_is_dropped_if_not=([*RACKS, spreading(3, "rack", 1, "ScheduleAnyway")], "rack", [3]),
    a_tainted_pools_domain_counts=([*RACKS, spreading(2, "rack")], "rack", [1]),
    unless_taints_are_honoured=([*RACKS, spreading(2, "rack", nodeTaintsPolicy="Honor")], "rack", [2]),
    required_affinity_narrows_the_domains=(
        [ANY_POOL, spreading(6, ZONE, affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [IN_A_OR_B]}}})],
        ZONE,
        [3, 3],
    ),
    preferred_affinity_does_not=(
        [
            ANY_POOL,
            spreading(6, ZONE, affinity={"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": IN_A_OR_B}]}}),
        ],
        ZONE,
        [2, 2, 2],
    ),
    anti_affinity_on_hosts=([ANY_POOL, pods(3, affinity=apart())], HOST, [1, 1, 1]),
    anti_affinity_on_zones=([ANY_POOL, pods(4, affinity=apart(ZONE))], ZONE, [1, 1, 1]),
    another_pods_anti_affinity=([ANY_POOL, pods(cpu=2, name="shy", affinity=apart()), pods()], HOST, [1, 1]),
    preferred_anti_affinity_is_kept=([ANY_POOL, pods(3, affinity=rather("podAntiAffinity", HOST))], HOST, [1, 1, 1]),
    preferred_anti_affinity_is_dropped=(
        [node_pool(limits={"cpu": 4}), pods(3, affinity=rather("podAntiAffinity", HOST))],
        HOST,
        [3],
    ),
    affinity_to_itself_fills_one_host=([ANY_POOL, pods(3, cpu=16, affinity=near(HOST))], HOST, [2]),
    affinity_to_itself_fills_one_zone=([ANY_POOL, pods(3, cpu=20, affinity=near(ZONE))], ZONE, [3]),
    affinity_to_a_smaller_pod=([ANY_POOL, pods(cpu=2, affinity=near(HOST, "db")), pods(name="db")], HOST, [2]),
    affinity_to_no_pod=([ANY_POOL, pods(affinity=near(ZONE, "db"))], HOST, []),
    preferred_affinity_to_no_pod=([ANY_POOL, pods(affinity=rather("podAffinity", HOST, "db"))], HOST, [1]),
)


@pytest.mark.parametrize(**CASES)
def test_the_pods_in_each_domain(launched, manifests, key, counts):
    assert skew(launched(*manifests, until="50s"), key) == counts


def test_a_pod_whose_zone_is_open_keeps_its_like_out_of_every_zone_until_the_next_batch(launched):
    cluster = launched(ANY_POOL, pods(3, affinity=apart(ZONE)), until="4s")
    assert len(cluster.list(NODE_CLAIMS)) == 1


@pytest.mark.parametrize(("keys", "nodes"), [([], 4), (["version"], 2)])
def test_match_label_keys_spread_each_version_by_itself(launched, keys, nodes):
    spec = {"topologySpreadConstraints": spread(HOST, matchLabelKeys=keys)}
    both = [pod(f"{v}-{n}", cpu=1, labels={"app": "web", "version": v}, spec=spec) for v in "ab" for n in (1, 2)]
    assert len(launched(ANY_POOL, *both, until="4s").list(NODE_CLAIMS)) == nodes


@pytest.mark.parametrize(
    ("scope", "counts"), [({}, [1]), ({"namespaces": ["kube-public"]}, [2]), ({"namespaceSelector": {}}, [2])]
)
def test_affinity_sees_only_the_namespaces_that_it_names(launched, scope, counts):
    target = pod("db", cpu=1, labels={"app": "db"}, metadata={"namespace": "kube-public"})
    cluster = launched(ANY_POOL, target, pods(affinity={"podAffinity": {REQUIRED: [term(HOST, "db") | scope]}}))
    assert skew(cluster, HOST) == counts
