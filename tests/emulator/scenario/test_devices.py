"""The `devices:` of pools and of workloads."""

import pytest

from apiserver.model.input.fields import InputError
from apiserver.model.kinds import DEVICE_CLASSES, NODES, PODS, RESOURCE_CLAIMS, RESOURCE_SLICES
from emulator.runtime.loading import load_scenario
from tests.support.claims import GPU, resource, selectors

COSTLY = "device.attributes.all(a, " * 4 + "true" + ")" * 4


def pool(devices, **more):
    return {"name": "gpu", "capacity": {"cpu": 8, "memory": "32Gi"}, "devices": {GPU: devices}, **more}


def nodes_with_slices(cluster):
    return sorted(each["spec"]["nodeName"] for each in cluster.list(RESOURCE_SLICES))


def test_a_pool_publishes_a_slice_for_each_node_and_a_class(make_cluster):
    attributes = {"model": "A100", "numa": [0, 1], "mig": True, "cuda": {"version": "12.4.0"}}
    groups = [{"count": 2, "attributes": attributes, "capacity": {"memory": "80Gi"}}, 1]
    cluster = make_cluster(nodes=[pool(groups, count=2)])
    assert nodes_with_slices(cluster) == ["gpu-0", "gpu-1"]
    first, second, plain = cluster.list(RESOURCE_SLICES)[0]["spec"]["devices"]
    assert first == {
        "name": "gpu-0",
        "attributes": {
            "model": {"string": "A100"},
            "numa": {"int": 0},
            "mig": {"bool": True},
            "cuda": {"version": "12.4.0"},
        },
        "capacity": {"memory": {"value": "80Gi"}},
    }
    assert (second["attributes"]["numa"], plain) == ({"int": 1}, {"name": "gpu-2"})
    assert cluster.get(DEVICE_CLASSES, GPU)["spec"] == {"selectors": selectors(f'device.driver == "{GPU}"')}
    cluster.advance("1s")
    cluster.call("delete", NODES, "", "gpu-0")
    cluster.advance("1s")
    assert nodes_with_slices(cluster) == ["gpu-1"]


def test_a_class_in_the_manifests_is_used_in_place_of_the_pools(make_cluster):
    own = resource("DeviceClass", GPU, {"selectors": selectors("true")})
    assert [each["spec"] for each in make_cluster(nodes=[pool(1)], manifests=[own]).list(DEVICE_CLASSES)] == [
        own["spec"]
    ]


def test_replaced_and_autoscaled_nodes_have_their_pools_devices(make_cluster):
    scaled = pool(1, name="scaled", autoscale={"min": 1, "max": 2, "provisionTime": "5s"})
    cluster = make_cluster(nodes=[pool(1), scaled], timeline=[{"at": "1s", "replace": "gpu"}])
    cluster.call("delete", NODES, "", "scaled-0")
    cluster.advance("5m")
    names = sorted(each["metadata"]["name"] for each in cluster.list(NODES))
    assert nodes_with_slices(cluster) == names and len(names) == 2 and not {"gpu-0", "scaled-0"} & set(names)


def test_a_workloads_pods_claim_the_devices_that_they_draw(make_cluster):
    asked = {"count": {"uniform": [0, 2]}, "selector": "device.driver != ''", "matchAttribute": "numa"}
    workload = {"name": "w", "as": "Pod", "jobs": 20, "devices": {GPU: asked}}
    scheduler = {"name": "default-scheduler"}
    cluster = make_cluster(nodes=[pool(2)], workloads=[workload], schedulers=[scheduler])
    cluster.advance("5s")
    claims = [each["spec"]["devices"] for each in cluster.list(RESOURCE_CLAIMS)]
    assert {each["requests"][0]["exactly"]["count"] for each in claims} == {1, 2}
    assert claims[0]["constraints"] == [{"matchAttribute": f"{GPU}/numa"}]
    users = [each for each in cluster.list(PODS) if each["spec"]["containers"][0]["resources"].get("claims")]
    assert len(users) == len(claims) < 20


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ("nodes: [{name: a, capacity: {cpu: 1}, devices: {GPU: 1}}]", "devices.GPU: 'GPU': a lowercase"),
        ("nodes: [{name: a, capacity: {cpu: 1}, devices: {gpu: {cout: 1}}}]", "Did you mean count"),
        ("nodes: [{name: a, capacity: {cpu: 1}, devices: {gpu: 2000}}]", "past the limit of 1,024"),
        ("nodes: [{name: a, capacity: {cpu: 1}, devices: {gpu: {attributes: {a-b: 1}}}}]", "a-b: Invalid value"),
        ("nodes: [{name: a, capacity: {cpu: 1}, devices: {gpu: {attributes: {a: {version: 1.2}}}}}]", "semver"),
        ("nodes: [{name: a, capacity: {cpu: 1}, devices: {gpu: {capacity: {memory: lots}}}}]", "memory: 'lots'"),
        ("workloads: [{name: w, devices: {gpu: 33}}]", "at most 32"),
        ("workloads: [{name: w, prefill: true, devices: {gpu: 1}}]", "a prefill cannot hold devices"),
        ("workloads: [{name: w, devices: {gpu: {selector: 'device.driver =='}}}]", "selector: Invalid value"),
        (f"workloads: [{{name: w, devices: {{gpu: {{selector: '{COSTLY}'}}}}}}]", "exceeds cost limit"),
    ],
)
def test_bad_devices_are_refused_with_their_place(tmp_path, section, expected):
    (path := tmp_path / "s.yaml").write_text(f"seed: 1\n{section}\n")
    with pytest.raises(InputError, match=r"s\.yaml:2: ") as refusal:
        load_scenario(path)
    assert expected in str(refusal.value)


def test_a_manifests_selector_that_does_not_compile_is_refused_at_its_line(tmp_path):
    (path := tmp_path / "s.yaml").write_text(
        """manifests:
- apiVersion: resource.k8s.io/v1
  kind: DeviceClass
  metadata: {name: gpu}
  spec:
    selectors:
    - cel: {expression: "true"}
    - cel: {expression: "device.driver = 'a'"}
"""
    )
    with pytest.raises(InputError, match=r"s.yaml:8: .*spec.selectors\[1\].cel.expression: .*compilation failed"):
        load_scenario(path)
