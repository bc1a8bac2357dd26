"""The Cluster Autoscaler on the pools of a dump."""

import pytest

import emulator
from apiserver.model.input.fields import InputError
from emulator.runtime.loading import load_scenario
from tests.support.apps import deployment
from tests.support.builders import pod
from tests.support.what_if import EBS_ZONE, EKS, ZONE, cloud_node, three_zones


def groups(nodes, **settings):
    return load_scenario({"manifests": nodes, "clusterAutoscaler": settings}).node_groups


def new_nodes(result):
    return [obj for obj in result.objects() if obj["kind"] == "Node" and obj["metadata"]["name"] not in "abc"]


@pytest.mark.parametrize(
    "label",
    [
        *(EKS, "alpha.eksctl.io/nodegroup-name", "cloud.google.com/gke-nodepool"),
        *("kubernetes.azure.com/agentpool", "agentpool", "kops.k8s.io/instancegroup"),
    ],
)
def test_a_pool_is_known_by_its_clouds_label(label):
    (group,) = groups([cloud_node(f"n{index}", "ab"[index % 2], {label: "main"}) for index in range(6)])
    assert (group.name, group.least, group.most, group.zones) == ("main", 1, 12, ["a", "b"])


def test_karpenters_nodes_and_the_control_plane_are_in_no_group():
    karpenters = cloud_node("a", "a", {"karpenter.sh/nodepool": "spot", "agentpool": "x"})
    master = cloud_node("b", "a", {"kops.k8s.io/instancegroup": "m", "node-role.kubernetes.io/control-plane": ""})
    assert groups([karpenters, master]) == []


def test_a_scenario_sets_bounds_by_name_or_pattern_or_leaves_a_pool_out():
    nodes = [cloud_node(name, "a", {EKS: name}) for name in ("gpu-1", "gpu-2", "system", "web")]
    found = groups(nodes, nodeGroups={"gpu-*": {"min": 0, "max": 4}, "gpu-2": {"min": 20}, "system": False})
    assert [group[:3] for group in found] == [("gpu-1", 0, 4), ("gpu-2", 20, 20), ("web", 1, 10)]
    with pytest.raises(InputError, match=r"nodeGroups\.wbe: no such pool\. Did you mean web"):
        groups(nodes, nodeGroups={"wbe": {"max": 3}})


def test_a_dumps_pools_keep_their_sizes_unless_the_scenario_asks_for_the_autoscaler():
    scenario = {"manifests": [cloud_node(name, name) for name in "abc"], "duration": "1h"}
    sizes = [
        sum(obj["kind"] == "Node" for obj in emulator.run(scenario | more).objects())
        for more in ({}, {"clusterAutoscaler": {}})
    ]
    assert sizes == [3, 1]


def test_a_new_node_is_like_its_pools_and_has_all_the_labels_of_its_zone():
    tainted = {"unschedulable": True, "taints": [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]}
    nodes = [cloud_node("a", "a", spec=tainted), cloud_node("b", "b", spec=tainted)]
    wants_b = pod("p", cpu=3, spec={"nodeSelector": {EBS_ZONE: "b"}})
    result = emulator.run({"manifests": [*nodes, wants_b], "clusterAutoscaler": {}, "duration": "2m"})
    (node,) = new_nodes(result)
    assert node["metadata"]["labels"] == {
        EKS: "General_1",
        ZONE: "b",
        EBS_ZONE: "b",
        "kubernetes.io/hostname": "general-1-0",
    }
    assert result.pods.running == 1


@pytest.mark.parametrize(("fault", "zones"), [({}, {"b", "c"}), ({"for": "10s"}, {"a", "b", "c"})])
def test_no_node_is_added_to_a_zone_while_it_is_down(fault, zones):
    timeline = [
        {"at": "10s", "kill": "zone/a", **fault},
        {"at": "2m", "apply": deployment("big", 3, pod("big", cpu=3))},
    ]
    result = emulator.run(
        {"manifests": three_zones(), "timeline": timeline, "clusterAutoscaler": {}, "duration": "10m"}
    )
    assert {node["metadata"]["labels"][ZONE] for node in new_nodes(result)} == zones
    assert result["availability"]["workloads"]["deployment/big"]["ready"] == 3


def test_karpenter_launches_elsewhere_when_a_zone_goes_down_under_its_new_node():
    node_pool = {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": "k"},
        "spec": {"template": {}},
    }
    manifests = [cloud_node("a", "a"), cloud_node("b", "b"), node_pool, pod("p", cpu=6)]
    scenario = {"manifests": manifests, "karpenter": {"zones": ["a", "b"]}, "duration": "5m"}
    struck = scenario | {"timeline": [{"at": "30s", "kill": "zone/a"}]}
    zones = [[node["metadata"]["labels"][ZONE] for node in new_nodes(emulator.run(run))] for run in (scenario, struck)]
    assert zones == [["a"], ["b"]]


def test_after_a_replacement_the_group_grows_by_nodes_of_the_new_size():
    replacing = {"at": "1s", "replace": {"pool": "General_1", "surge": 3, "capacity": {"cpu": 8}}}
    timeline = [replacing, {"at": "2m", "apply": deployment("big", 4, pod("big", cpu=5))}]
    result = emulator.run({"manifests": three_zones(), "timeline": timeline, "clusterAutoscaler": {}, "duration": "5m"})
    assert result["availability"]["workloads"]["deployment/big"]["ready"] == 4
    assert {node["status"]["capacity"]["cpu"] for node in new_nodes(result)} == {"8"}
