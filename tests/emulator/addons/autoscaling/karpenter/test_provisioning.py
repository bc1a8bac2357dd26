"""Which nodes are launched. The rules are those of Karpenter 1.14's provisioning and scheduling suites."""

import pytest

from apiserver.model.kinds import NODES
from emulator.addons.autoscaling.karpenter.api.kinds import NODE_CLAIMS
from tests.support.apps import app, ready
from tests.support.builders import node, pod
from tests.support.emulator.karpenter import (
    CAPACITY,
    HOST,
    ON_DEMAND,
    POOL,
    PREFERRED,
    REQUIRED,
    TYPE,
    ZONE,
    apart,
    labelled,
    need,
    node_pool,
    pods,
    table,
    taint,
    tolerating,
)

ANY_POOL = node_pool()
SOFT = {"taints": [taint(effect="PreferNoSchedule")]}


def wanting(*required, preferred=(), **spec):
    """One pod, with a required term for each requirement, and a preferred one for each weight and requirement."""
    liked = [{"weight": weight, "preference": {"matchExpressions": [each]}} for weight, each in preferred]
    terms = {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [each]} for each in required]}} if required else {}
    return pods(affinity={"nodeAffinity": terms | {PREFERRED: liked}}, **spec)


def zone(*names):
    return need(ZONE, "In", *names)


def daemon(**spec):
    return app("DaemonSet", "agent", pod("agent", cpu=2, spec=spec))


def containers(**more):
    return [{"name": "main", "image": "app", **more}]


def with_volume(mode="WaitForFirstConsumer", class_name="disk"):
    allowed = [{"matchLabelExpressions": [{"key": ZONE, "values": ["c"]}]}]
    class_ = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "disk"}}
    class_ |= {"provisioner": "example.com/disk", "volumeBindingMode": mode, "allowedTopologies": allowed}
    spec = {
        "storageClassName": class_name,
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
    }
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec}
    return [class_, claim, pods(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])]


PORT = containers(ports=[{"containerPort": 80, "hostPort": 80}])
LABELS = table(
    ("manifests", "key", "values"),
    spot_unless_ruled_out=([ANY_POOL, pods()], CAPACITY, ["spot"]),
    a_pod_asks_for_on_demand=([ANY_POOL, pods(nodeSelector={CAPACITY: "on-demand"})], CAPACITY, ["on-demand"]),
    a_zone_outside_the_pool=([node_pool(zone("a")), pods(nodeSelector={ZONE: "b"})], ZONE, []),
    pool_and_pod_intersect=([node_pool(zone("a", "c")), wanting(need(ZONE, "NotIn", "a"))], ZONE, ["c"]),
    a_beta_label_is_the_stable_one=(
        [node_pool(need("failure-domain.beta.kubernetes.io/zone", "In", "b")), pods()],
        ZONE,
        ["b"],
    ),
    an_undefined_label_cannot_be_selected=([ANY_POOL, pods(nodeSelector={"x": "1"})], "x", []),
    an_undefined_label_may_be_ruled_out=([ANY_POOL, wanting(need("x", "DoesNotExist"))], "x", [""]),
    exists_lets_the_pod_choose=([node_pool(need("x", "Exists")), pods(nodeSelector={"x": "red"})], "x", ["red"]),
    not_in_refuses_its_value=([node_pool(need("x", "NotIn", "red")), pods(nodeSelector={"x": "red"})], "x", []),
    gt_and_lt_exclude_their_bounds=([node_pool(need("x", "Gt", "4"), need("x", "Lt", "6")), pods()], "x", ["5"]),
    gte_includes_its_bound=([node_pool(need("x", "Gte", "4")), pods(nodeSelector={"x": "4"})], "x", ["4"]),
    lte_refuses_what_is_above=([node_pool(need("x", "Lte", "4")), pods(nodeSelector={"x": "5"})], "x", []),
    a_hostname_cannot_be_selected=([ANY_POOL, pods(nodeSelector={HOST: "pool-0"})], HOST, []),
    a_pod_that_shuns_karpenter=([ANY_POOL, wanting(need(POOL, "DoesNotExist"))], POOL, []),
    the_first_term_that_can_be_met=([ANY_POOL, wanting(zone("x"), zone("c"), zone("b"))], ZONE, ["c"]),
    the_last_term_is_never_dropped=([ANY_POOL, wanting(zone("x"))], ZONE, []),
    the_heaviest_preference_that_can_be_met=(
        [ANY_POOL, wanting(preferred=[(1, zone("b")), (100, zone("x")), (50, zone("c"))])],
        ZONE,
        ["c"],
    ),
    a_requirement_beats_a_preference=([ANY_POOL, wanting(zone("c"), preferred=[(1, zone("b"))])], ZONE, ["c"]),
    the_heaviest_pool=([node_pool(name="a", weight=20), node_pool(name="b", weight=10), pods()], POOL, ["a"]),
    equal_weights_go_by_the_last_name=([node_pool(name="a"), node_pool(name="b"), pods()], POOL, ["b"]),
    a_full_pool_gives_way=([node_pool(name="a", weight=9, limits={"cpu": 2}), ANY_POOL, pods(3)], POOL, ["a", "pool"]),
    a_taint_keeps_a_pod_off=([node_pool(template={"taints": [taint()]}), pods()], POOL, []),
    a_toleration_lets_it_on=(
        [node_pool(template={"taints": [taint()]}), pods(tolerations=tolerating("team"))],
        POOL,
        ["pool"],
    ),
    a_soft_taint_sends_it_to_a_lighter_pool=(
        [node_pool(name="a", weight=9, template=SOFT), ANY_POOL, pods()],
        POOL,
        ["pool"],
    ),
    a_soft_taint_is_tolerated_in_the_end=([node_pool(template=SOFT), pods()], POOL, ["pool"]),
    a_static_pool_takes_no_waiting_pod=([node_pool(replicas=0), pods()], POOL, []),
    a_storage_class_limits_the_zones=([ANY_POOL, *with_volume()], ZONE, ["c"]),
    a_storage_class_outside_the_pool=([node_pool(zone("a")), *with_volume()], ZONE, []),
    a_missing_storage_class=([ANY_POOL, *with_volume(class_name="gone")], ZONE, []),
)


@pytest.mark.parametrize(**LABELS)
def test_the_labels_of_the_nodes(launched, manifests, key, values):
    assert labelled(launched(*manifests, until="9s"), key) == values


TWO_TYPES = need(TYPE, "In", "compute-2", "compute-4", minValues=2)
SIZES = table(
    ("manifests", "types", "running"),
    the_cheapest_that_holds_all=([ANY_POOL, pods(3)], ["compute-4"], 3),
    memory_decides=([ANY_POOL, pods(memory="12Gi")], ["memory-2"], 1),
    a_gpu=([ANY_POOL, pods(gpu=1)], ["gpu-8"], 1),
    a_disk=(
        [ANY_POOL, pods(containers=containers(resources={"requests": {"ephemeral-storage": "1Gi"}}))],
        ["compute-2"],
        1,
    ),
    too_large_for_any=([ANY_POOL, pods(cpu=33)], [], 0),
    a_host_port_needs_a_node_each=([ANY_POOL, pods(2, containers=PORT)], ["compute-2"] * 2, 2),
    a_limit_caps_the_type=([node_pool(limits={"cpu": 4}), pods(6)], ["compute-4"], 4),
    a_limit_below_every_type=([node_pool(limits={"cpu": 1}), pods()], [], 0),
    a_limit_on_gpus=([node_pool(limits={"nvidia.com/gpu": 0}), pods(gpu=1)], [], 0),
    a_limit_on_nodes=([node_pool(limits={"nodes": 2}), pods(3, affinity=apart())], ["compute-2"] * 2, 2),
    a_daemon_counts=([ANY_POOL, daemon(), pods()], ["compute-4"], 2),
    a_daemon_counts_once=([ANY_POOL, daemon(), pods(2)], ["compute-4"], 3),
    a_daemons_limit_is_its_request=(
        [ANY_POOL, daemon(containers=containers(resources={"limits": {"cpu": 4}})), pods()],
        ["compute-8"],
        2,
    ),
    a_daemon_too_large_for_any=(
        [ANY_POOL, daemon(containers=containers(resources={"requests": {"cpu": 40}})), pods()],
        [],
        0,
    ),
    a_daemon_of_other_types=([ANY_POOL, daemon(nodeSelector={TYPE: "gpu-8"}), pods()], ["compute-2"], 1),
    a_daemon_of_an_undefined_label=([ANY_POOL, daemon(nodeSelector={"x": "1"}), pods()], ["compute-2"], 1),
    a_daemon_that_the_taint_keeps_off=(
        [node_pool(template={"taints": [taint()]}), daemon(), pods(tolerations=tolerating("team"))],
        ["compute-2"],
        1,
    ),
    a_daemon_passes_a_soft_taint=([node_pool(template=SOFT), daemon(), pods()], ["compute-4"], 2),
    a_daemons_host_port=([ANY_POOL, daemon(containers=PORT), pods(containers=PORT)], [], 0),
    min_values_split_the_pods=([node_pool(TWO_TYPES), pods(4)], ["compute-2"] * 2, 4),
    min_values_that_the_pod_breaks=([node_pool(TWO_TYPES), pods(cpu=3)], [], 0),
    min_values_that_the_pool_lacks=([node_pool(need(TYPE, "Exists", minValues=50)), pods()], [], 0),
)


@pytest.mark.parametrize(**SIZES)
def test_the_types_of_the_nodes(launched, manifests, types, running):
    cluster = launched(*manifests)
    assert (labelled(cluster), len(ready(cluster))) == (types, running)


def test_the_largest_pods_are_packed_first(launched):
    claims = launched(ANY_POOL, pods(2, 1), pods(2, 31, "big"), until="4s").list(NODE_CLAIMS)
    assert [each["spec"]["resources"]["requests"]["cpu"] for each in claims] == ["32", "32"]


def test_best_effort_relaxes_min_values_and_says_so(launched):
    cluster = launched(node_pool(TWO_TYPES), pods(cpu=3), minValuesPolicy="BestEffort")
    (claim,) = cluster.list(NODE_CLAIMS)
    assert claim["metadata"]["annotations"]["karpenter.sh/nodeclaim-min-values-relaxed"] == "true"
    assert need(TYPE, "In", "compute-4", minValues=1) in claim["spec"]["requirements"]


def test_preferences_can_be_ignored(launched):
    cluster = launched(ANY_POOL, wanting(preferred=[(1, ON_DEMAND)]), preferencePolicy="Ignore")
    assert labelled(cluster, CAPACITY) == ["spot"]


def test_a_pod_waits_for_the_room_on_a_node_that_is_launching(launched):
    cluster = launched(ANY_POOL, pods(), until="5s", provisionTime="20s")
    cluster.add(pods(name="late"))
    cluster.advance("30s")
    assert (labelled(cluster), len(ready(cluster))) == (["compute-2"], 2)


@pytest.mark.parametrize(("idle", "types"), [("1s", ["compute-2"] * 2), ("5s", ["compute-4"])])
def test_a_batch_lasts_until_no_pod_has_come_for_the_idle_time(launched, idle, types):
    cluster = launched(ANY_POOL, pods(cpu=2), until="3s", batchIdleDuration=idle)
    cluster.add(pods(cpu=2, name="late"))
    cluster.advance("30s")
    assert labelled(cluster) == types


def test_a_cordoned_node_is_no_place_for_a_pod(launched):
    cluster = launched(ANY_POOL, node("old", spec={"unschedulable": True}), pods())
    assert labelled(cluster, POOL) == ["", "pool"]


CATALOGUE = """Name;CPU;Memory;Price;Spot_Price;example.com/family
tiny;1;4;0,1;;t
dear;8;32;9;0,7;m
bargain;16;64Gi;0,5;;
"""


@pytest.mark.parametrize(
    ("requirements", "type_", "price"),
    [
        ([], "bargain", "0.5"),
        ([need(CAPACITY, "In", "spot")], "dear", "0.7"),
        ([ON_DEMAND, need("example.com/family", "Exists")], "dear", "9.0"),
        ([need("example.com/family", "NotIn", "m")], "bargain", "0.5"),
    ],
)
def test_a_users_catalogue_gives_the_prices_and_labels(launched, tmp_path, requirements, type_, price):
    (path := tmp_path / "types.csv").write_text(CATALOGUE)
    (bought,) = launched(node_pool(*requirements), pods(2), trace=str(path)).list(NODES)
    assert (bought["metadata"]["labels"][TYPE], bought["metadata"]["annotations"]["schedlab/price"]) == (type_, price)


def test_a_spot_node_costs_its_spot_price(launched):
    cluster = launched(ANY_POOL, pods(4))
    before = cluster.result().cost
    cluster.advance("1h")
    assert cluster.result().cost - before == pytest.approx((4 * 0.03 + 8 * 0.004) * 0.35, abs=2e-4)


def volume_in(zone_name, name):
    """A bound claim and its volume."""
    size = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    spec = {"capacity": {"storage": "1Gi"}, "csi": {"driver": "example.com", "volumeHandle": name}, **size}
    spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone(zone_name)]}]}}
    wanted = {"volumeName": name, "resources": {"requests": {"storage": "1Gi"}}, **size}
    return [
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": wanted},
        pods(name=name, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": name}}]),
    ]


def test_a_bound_volume_gives_the_zone(launched):
    assert labelled(launched(ANY_POOL, *volume_in("b", "one"), *volume_in("c", "two")), ZONE) == ["b", "c"]


@pytest.mark.parametrize(("most", "pools"), [(2, [""]), (1, ["", "pool"])])
def test_a_node_at_its_limit_of_volumes_is_no_place_for_another(launched, most, pools):
    drivers = [{"name": "example.com", "nodeID": "old", "allocatable": {"count": most}}]
    limit = {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "CSINode",
        "metadata": {"name": "old"},
        "spec": {"drivers": drivers},
    }
    cluster = launched(ANY_POOL, node("old", labels={ZONE: "b"}), limit, *volume_in("b", "one"), *volume_in("b", "two"))
    assert (labelled(cluster, POOL), len(ready(cluster))) == (pools, 2)
