"""What version 0.1 (commit 66cb112) stored opens whole. It wrote release-0.1/ by `up cluster.yaml` and `run race`."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
from msgspec import msgpack

import emulator
from apiserver.model.devices.objects import parse_claim, parse_class, parse_slice
from apiserver.model.objects import key_of, merge_patch
from tests.support import claims
from tests.support.commands import eventually, schedlab, serving
from tests.support.etcd import etcdctl, users_etcd
from tests.support.needs import program

RELEASE = Path(__file__).with_name("release-0.1")
PODS, CLAIM = "/api/v1/namespaces/default/pods", "/apis/karpenter.sh/v1/nodeclaims/large-0"
HASH, POD_SET = "karpenter.sh/nodepool-hash", "schedlab/pod-set"
UNVERSIONED_HASH = "7890702852770777320"  # of a NodePool whose template has no labels, annotations or taints


@pytest.fixture
def state(tmp_path):
    program("etcd")
    with tarfile.open(RELEASE / "state.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "state"


def stored(url, key):
    return msgpack.decode(etcdctl(url, "get", "--print-value-only", f"/schedlab/objects/{key}").stdout[:-1])


def annotate(url, key, changes):
    obj = stored(url, key)
    annotations = obj["metadata"]["annotations"] | changes
    obj["metadata"]["annotations"] = {name: value for name, value in annotations.items() if value}
    assert not etcdctl(url, "put", f"/schedlab/objects/{key}", given=msgpack.encode(obj)).returncode


def all_values(url):
    return {
        each["key"]: each["value"]
        for each in json.loads(etcdctl(url, "get", "--prefix", "/schedlab/objects/", "-w", "json").stdout)["kvs"]
    }


def test_a_state_directory_opens_and_its_cluster_goes_on(state):
    with serving(state, "up", RELEASE / "cluster.yaml") as served:
        assert served.get("/api/v1/namespaces/default/configmaps/settings")["data"] == {"greeting": "héllo"}
        assert served.get("/apis/example.com/v1/namespaces/default/widgets/blue")["spec"] == {"size": 3}
        assert served.request("DELETE", f"{PODS}/web-f8bws9g4ds-hsn4w?gracePeriodSeconds=0")[0] == 200

        def running():
            pods = [pod for pod in served.get(PODS)["items"] if pod["status"]["phase"] == "Running"]
            return {pod["metadata"]["name"].rpartition("-")[0] or pod["metadata"]["name"] for pod in pods}

        eventually(lambda: running() == {"leader", "worker", "web-f8bws9g4ds"})
        assert served.get(f"{PODS}/done-cjq5f")["status"]["phase"] == "Succeeded"
        assert [node["metadata"]["name"] for node in served.get("/api/v1/nodes")["items"]] == [
            "large-0",
            "node-0",
            "node-1",
        ]
        assert "cannot be read" not in served.output()


@pytest.mark.parametrize("has_drifted", [False, True])
def test_objects_of_format_1_are_migrated_once_and_the_others_stay_as_they_are(state, tmp_path, has_drifted):
    claim, worker = "nodeclaims.karpenter.sh/large-0", "pods/default/worker"
    with users_etcd(state, data="etcd") as url:
        wanted = {key: stored(url, key) for key in (claim, worker)}
        if has_drifted:
            wanted[claim]["metadata"]["annotations"][HASH] = "1"
        annotate(url, claim, {HASH: "1" if has_drifted else UNVERSIONED_HASH, f"{HASH}-version": None})
        annotate(url, worker, {POD_SET: None})
        before = all_values(url)
        with serving(tmp_path / "new", "apiserver", "--etcd", url) as served:
            assert [served.get(CLAIM), served.get(f"{PODS}/worker")] == list(wanted.values())
        after = all_values(url)
        assert {key: stored(url, key) for key in wanted} == wanted
        assert sum(after.get(key) != value for key, value in before.items()) == len(wanted)
        assert etcdctl(url, "get", "--print-value-only", "/schedlab/format").stdout == b"2\n"


def test_replication_controllers_that_format_1_stored_unchecked_run_or_keep_their_spec(state, tmp_path):
    template = {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [{"name": "main", "image": "app"}]}}
    with users_etcd(state, data="etcd") as url:
        for name, spec in {"plain": {"template": template}, "empty": {"replicas": 2}}.items():
            metadata = stored(url, "configmaps/default/settings")["metadata"] | {"name": name, "uid": name}
            obj = {"apiVersion": "v1", "kind": "ReplicationController", "metadata": metadata, "spec": spec}
            etcdctl(url, "put", f"/schedlab/objects/replicationcontrollers/default/{name}", given=msgpack.encode(obj))
        with serving(tmp_path / "new", "apiserver", "--etcd", url) as served:
            empty, plain = served.get("/api/v1/namespaces/default/replicationcontrollers")["items"]
    assert (plain["spec"]["selector"], plain["spec"]["replicas"]) == ({"app": "a"}, 1)
    assert empty["spec"]["replicas"] == 0
    assert json.loads(empty["metadata"]["annotations"]["schedlab/invalid-spec"]) == {"replicas": 2}


def test_a_saved_result_loads_with_its_tables_and_gets_a_report(tmp_path):
    folder = shutil.copytree(RELEASE / "result", tmp_path / "result")
    result, saved = emulator.Result.load(folder), json.loads((folder / "result.json").read_text())
    assert {key: result[key] for key in saved} == saved
    assert [row["reason"] for row in result.table("pods")].count("OutOfcpu") == result.conflicts.atKubelet == 1
    assert sum(obj["kind"] == "Node" for obj in result.objects()) > 0
    assert "OutOfcpu" in [event["reason"] for event in result.events()]
    assert schedlab("report", folder, "--out", tmp_path / "report.html").returncode == 0
    assert '"text":["OutOfcpu"]' in (tmp_path / "report.html").read_text()  # the clash is drawn from clash.json


def test_unchecked_objects_of_devices_open_and_do_no_harm(state, tmp_path):
    def stored_as(resource, obj):
        metadata = obj["metadata"] | {
            "uid": resource,
            "resourceVersion": "1",
            "creationTimestamp": "2025-01-01T00:00:00Z",
        }
        value = msgpack.encode(obj | {"metadata": metadata})
        assert not etcdctl(url, "put", f"/schedlab/objects/{resource}/{key_of(obj)}", given=value).returncode

    broken = {
        "deviceclasses": claims.resource("DeviceClass", "x", {"selectors": [{}, *claims.selectors("device.")]}),
        "resourceslices": merge_patch(claims.resource("ResourceSlice", "x", {}), {"spec": None}),
        "resourceclaims": claims.claim("x", {"firstAvailable": [{}]}) | {"status": {"reservedFor": [{}]}},
        "resourceclaimtemplates": claims.resource("ResourceClaimTemplate", "x", {}, namespace="default"),
    }
    with users_etcd(state, data="etcd") as url:
        for plural, obj in broken.items():
            stored_as(f"{plural}.resource.k8s.io", obj)
        stored_as("resourceclaims.resource.k8s.io", claims.claim("sound"))
        stored_as("pods", merge_patch(stored(url, "pods/default/worker"), {"spec": {"resourceClaims": [{}]}}))
        with serving(tmp_path / "served", "apiserver", "--etcd", url) as served:
            api = "/apis/resource.k8s.io/v1"
            found = {plural: served.get(f"{api}/{plural}")["items"] for plural in broken}
            assert served.request("PATCH", f"{PODS}/worker", {"metadata": {"labels": {"a": "b"}}})[0] == 200
    sound, mended = found["resourceclaims"]
    assert sound["spec"]["devices"]["requests"] == [claims.exactly(allocationMode="ExactCount", count=1)]
    assert json.loads(mended["metadata"]["annotations"]["schedlab/invalid-spec"]) == broken["resourceclaims"]["spec"]
    assert (parse_claim(mended).reserved_for, parse_claim(mended).requests[0][0].device_class) == (
        (),
        "invalid.schedlab",
    )
    assert parse_class(*found["deviceclasses"]).selectors == ("false",)
    assert parse_slice(*found["resourceslices"]).devices == ()
    assert found["resourceclaimtemplates"][0]["spec"] == {"spec": {"devices": {}}}
