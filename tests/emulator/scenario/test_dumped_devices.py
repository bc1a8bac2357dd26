"""Dumps with allocated ResourceClaims, plain and anonymized."""

import json

import pytest

from apiserver.model.devices.cel.selectors import evaluate
from apiserver.model.devices.objects import CLAIM_FINALIZER, parse_slice
from apiserver.model.kinds import NODES, PODS, RESOURCE_CLAIMS, RESOURCE_SLICES
from apiserver.model.objects import merge_patch
from emulator.addons.built_in import BUILT_IN
from emulator.experiments.recording.anonymizing import Anonymizer
from emulator.experiments.recording.scrubbing import Scrubber
from emulator.runtime.loading import load_scenario
from tests.support.claims import GPU, allocation, claim, claiming, exactly, resource, selectors, template
from tests.support.dumps import dumped, dumped_node, running

OWN = f"device.attributes['{GPU}']"


def device(name, product, rack, version, memory):
    attributes = {
        "productName": {"string": product},
        "rackLabel": {"string": rack},
        "firmware": {"version": version},
        "resource.kubernetes.io/pcieRoot": {"string": f"pci-{rack}"},
        "covertSlot": {"int": int(name[-1])},
    }
    return {"name": name, "attributes": attributes, "capacity": {"memory": {"value": memory}, "lanes": {"value": "4"}}}


DEVICES = [
    device("gpu-0", "NVIDIA A100", "orion-7", "1.2.3", "80Gi"),
    device("gpu-1", "Tesla T4", "vega", "2.0.0", "16Gi"),
]
SLICE = resource(
    "ResourceSlice",
    "n-abcde",
    {
        "driver": GPU,
        "nodeName": "n",
        "pool": {"name": "n", "generation": 3, "resourceSliceCount": 1},
        "devices": DEVICES,
    },
)


def dump():
    node, request = (
        dumped_node("n", labels={"schedlab/pool": "gpus"}),
        exactly(selectors=selectors(f"{OWN}.covertSlot < 9")),
    )
    status = running() | {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "p-gpu-x"}]}
    pod = dumped(claiming("p", "t", on="n", status=status))
    notes = {"resource.kubernetes.io/pod-claim-name": "gpu"}
    own = dumped(claim("p-gpu-x", request), pod, finalizers=[CLAIM_FINALIZER], annotations=notes)
    consumer = {"resource": "pods", "name": "p", "uid": pod["metadata"]["uid"]}
    own["status"] = {"allocation": allocation(), "reservedFor": [consumer]}
    device_class = resource("DeviceClass", GPU, {"selectors": selectors(f"device.driver == '{GPU}'")})
    return [node, pod, own, dumped(SLICE, node), dumped(device_class), dumped(template("t", request))]


def anonymized(objects):
    scrubber, anonymizer = Scrubber(BUILT_IN.kinds), Anonymizer(BUILT_IN.kinds)
    return [anonymizer.anonymized(scrubber.scrubbed(each)) for each in objects]


def of_kubernetes_1_32(objects):
    def older(obj):
        text = json.dumps(obj).replace("resource.k8s.io/v1", "resource.k8s.io/v1beta1")
        spec = (obj := json.loads(text)).get("spec", {})
        if obj["kind"] == "ResourceSlice":
            spec["devices"] = [{"name": each.pop("name"), "basic": each} for each in spec["devices"]]
        for request in spec.get("spec", spec)["devices"]["requests"] if "ResourceClaim" in obj["kind"] else ():
            request.update(request.pop("exactly"))
        return obj

    return list(map(older, objects))


@pytest.mark.parametrize("form", [list, anonymized, of_kubernetes_1_32])
def test_a_dump_stays_at_rest_and_its_claim_is_released_with_its_pod(make_cluster, form):
    cluster = make_cluster(manifests=form(dump()))
    before = [cluster.list(each) for each in (RESOURCE_CLAIMS, RESOURCE_SLICES, PODS)]
    cluster.advance("10m")
    assert [cluster.list(each) for each in (RESOURCE_CLAIMS, RESOURCE_SLICES, PODS)] == before
    (own,), (published,), (pod,) = before
    assert own["metadata"]["finalizers"] == [CLAIM_FINALIZER] and not cluster.list("events")
    (result,) = own["status"]["allocation"]["devices"]["results"]
    assert (result["driver"], result["pool"], result["device"]) == parse_slice(published).devices[0].id
    cluster.call("delete", PODS, "default", pod["metadata"]["name"])
    cluster.advance("1m")
    assert cluster.list(RESOURCE_CLAIMS) == []


def test_a_dumped_nodes_replacement_has_its_devices(make_cluster):
    cluster = make_cluster(manifests=dump(), timeline=[{"at": "1s", "replace": "gpus"}])
    cluster.call("delete", PODS, "default", "p")
    cluster.advance("10m")
    (node,), (published,) = cluster.list(NODES), cluster.list(RESOURCE_SLICES)
    assert published["spec"]["nodeName"] == node["metadata"]["name"] != "n"
    assert published["spec"]["devices"] == DEVICES


def test_a_dump_without_its_claims_says_so_and_stays_at_rest(make_cluster):
    (warning,) = load_scenario({"manifests": dump()[:2]}).warnings
    assert "the resourceclaims default/p-gpu-x" in warning and "deviceclasses,resourceslices -A" in warning
    cluster = make_cluster(manifests=dump()[:2])
    cluster.advance("10m")
    assert cluster.status("p")["phase"] == "Running" and not cluster.list("events")


def test_a_slice_of_partitionable_devices_is_left_out_with_a_warning():
    partitioned = merge_patch(dumped(SLICE), {"spec": {"nodeName": None, "perDeviceNodeSelection": True}})
    assert "perDeviceNodeSelection" in load_scenario({"manifests": [partitioned]}).warnings[0]


@pytest.mark.parametrize(
    "expression",
    [
        f"device.driver == '{GPU}' && {OWN}.rackLabel == 'orion-7'  // covert",
        f'{OWN}["rackLabel"] in ["vega", r"lyra"]',
        f"{OWN}.productName.lowerAscii().matches('^.*a1[0-9]+$') && {OWN}.rackLabel.startsWith('orion')",
        f"{OWN}['productName'].contains('T4') || {OWN}.covertSlot > 5",
        rf"{OWN}.rackLabel.matches('(?i)^orion-\\d[a-z]*$')",
        f"cel.bind(covert, {OWN}.productName, covert == 'H100' || covert == 'Tesla T4')",
        f"cel.bind(own, {OWN}, has(own.rackLabel) && 'covertSlot' in own && own.?covertSlot.orValue(-1) == 1)",
        f"{OWN}.firmware.isGreaterThan(semver('1.10.0-rc.1'))",
        f"device.capacity['{GPU}'].memory.compareTo(quantity('40Gi')) >= 0 && 'lanes' in device.capacity['{GPU}']",
        "device.attributes['resource.kubernetes.io'].pcieRoot == 'pci-vega' ? true : false",
    ],
)
def test_an_anonymized_selector_picks_the_same_device_and_gives_no_name_away(expression):
    def picks(published, device_class):
        (selector,) = device_class["spec"]["selectors"]
        return [evaluate(selector["cel"]["expression"], each.described) for each in parse_slice(published).devices]

    objects = [SLICE, resource("DeviceClass", GPU, {"selectors": selectors(expression)})]
    hidden = anonymized(objects)
    assert picks(*hidden) == picks(*objects) and set(picks(*objects)) == {False, True}
    assert not [word for word in ("example", "orion", "vega", "covert", "rackLabel") if word in json.dumps(hidden)]


def test_an_anonymized_constraint_names_an_attribute_that_the_devices_have():
    constrained = claim(
        "c", constraints=[{"matchAttribute": f"{GPU}/rackLabel"}, {"matchAttribute": f"{GPU}/productName"}]
    )
    constrained["spec"]["devices"]["constraints"].append({"matchAttribute": "resource.kubernetes.io/pcieRoot"})
    published, hidden = anonymized([SLICE, constrained])
    named = {each["matchAttribute"] for each in hidden["spec"]["devices"]["constraints"]}
    assert named < parse_slice(published).devices[0].attributes.keys()
