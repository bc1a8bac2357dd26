"""`reschedule: all` places a dump's pods afresh."""

import pytest

import emulator
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import PODS
from emulator.runtime.loading import load_scenario
from tests.support.builders import pod
from tests.support.dumps import THEN, dumped, running
from tests.support.what_if import ZONE, cloud_node, service, static_pod, three_zones

PACKING = {
    "plugins": {"score": {"disabled": [{"name": "*"}], "enabled": [{"name": "NodeResourcesFit"}]}},
    "pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}],
}


def with_claim(name, **volume):
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    claim = {
        "metadata": {"name": name},
        "spec": spec | {"volumeName": name, "resources": {"requests": {"storage": "1Gi"}}},
    }
    stored = {"metadata": {"name": name}, "spec": spec | {"capacity": {"storage": "1Gi"}, **volume}}
    mounts = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}
    return [
        dumped(pod(name, on="a", spec=mounts, status=running())),
        dumped({"apiVersion": "v1", "kind": "PersistentVolumeClaim", **claim}),
        dumped({"apiVersion": "v1", "kind": "PersistentVolume", **stored}),
    ]


def within(key, value):
    return {
        "required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]}
    }


@pytest.mark.parametrize(("reschedule", "nodes_used"), [("none", 3), ("all", 2)])
def test_bin_packing_frees_a_node_and_the_same_pods_run_with_no_outage(reschedule, nodes_used):
    schedulers = [{"name": "default-scheduler", "config": {"profiles": [PACKING]}}]
    result = emulator.run({"manifests": three_zones(), "schedulers": schedulers, "reschedule": reschedule})
    pods = {obj["metadata"]["name"]: obj["spec"]["nodeName"] for obj in result.objects() if obj["kind"] == "Pod"}
    assert sorted(pods) == [*(f"agent-{name}" for name in "abc"), *(f"web-{index}" for index in range(6))]
    assert len({node for name, node in pods.items() if name.startswith("web")}) == nodes_used
    web = result["availability"]["workloads"]["deployment/web"]
    assert (web["fewestReady"], web["secondsBelowWanted"]) == (6, 0)
    assert reschedule == "none" or result.conflicts.attempts == 6 <= result.pods.started


def test_pods_that_belong_to_their_node_stay_on_it():
    manifests = [
        *three_zones(),
        static_pod("static", "a"),
        dumped(pod("done", on="a", status={"phase": "Succeeded"})),
        dumped(pod("leaving", on="a", status=running()), deletionTimestamp=THEN),
        pod("written", on="a"),
        *service("pinned", "a", nodeName="a"),
        *with_claim("local", local={"path": "/d"}, nodeAffinity=within("kubernetes.io/hostname", "a")),
        *with_claim("zonal", csi={"driver": "ebs.csi.aws.com", "volumeHandle": "v"}, nodeAffinity=within(ZONE, "a")),
        with_claim("unknown")[0],
    ]
    scenario = load_scenario({"manifests": manifests, "reschedule": "all"})
    pods = [each.body for each in scenario.setup if each.resource == PODS]
    moved = {each["metadata"]["name"] for each in pods if "nodeName" not in each["spec"]}
    assert moved == {"zonal", *(f"web-{index}" for index in range(6))}
    assert any("reschedule: leaves default/pinned-0 and 2 more in place" in each for each in scenario.warnings)


def test_the_key_is_checked():
    assert "has no effect" in load_scenario({"manifests": [cloud_node("a", "a")], "reschedule": "all"}).warnings[0]
    with pytest.raises(InputError, match="reschedule"):
        load_scenario({"reschedule": "some"})
