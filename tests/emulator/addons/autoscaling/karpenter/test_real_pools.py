"""NodePools as they are written for a real cloud."""

import pytest

from emulator import InputError
from emulator.runtime.loading import load_scenario
from tests.support.emulator.karpenter import ZONE, labelled, need, node_pool, pods


@pytest.mark.parametrize(
    ("requirement", "types"),
    [
        (need("karpenter.k8s.aws/instance-cpu", "In", "2"), ["compute-2", "compute-2"]),
        (need("karpenter.azure.com/sku-cpu", "Gt", "15"), ["compute-16"]),
        (need("karpenter.k8s.aws/instance-memory", "In", "32768"), ["memory-4"]),
        (need("karpenter.k8s.aws/instance-gpu-count", "Exists"), ["gpu-8"]),
        (need("karpenter.k8s.aws/instance-gpu-count", "DoesNotExist"), ["compute-4"]),
    ],
)
def test_a_providers_size_label_chooses_the_type(launched, requirement, types):
    assert labelled(launched(node_pool(requirement), pods(4))) == types


def test_a_zone_that_is_not_offered_is_named(launched):
    [event] = launched(node_pool(need(ZONE, "In", "us-west-2a")), zones=["a", "b"]).events("NoCompatibleInstanceTypes")
    assert event["message"].endswith(f"For {ZONE}, the scenario's `karpenter` offers a, b")


def test_a_node_class_is_taken_with_a_warning_for_what_sizes_a_node():
    node_class = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "default"}}
    node_class["spec"] = {"role": "nodes", "kubelet": {"maxPods": 3}}
    [warning] = load_scenario({"manifests": [node_pool(), node_class]}).warnings
    assert "spec.kubelet: has no effect" in warning


def test_another_clouds_node_class_is_told_to_bring_its_definition():
    node_class = {"apiVersion": "karpenter.azure.com/v1beta1", "kind": "AKSNodeClass", "metadata": {"name": "default"}}
    with pytest.raises(InputError, match="add its CustomResourceDefinition"):
        load_scenario({"manifests": [node_class]})
