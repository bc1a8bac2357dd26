"""`explain` and `capacity` for pods with ResourceClaims."""

import yaml

from emulator.experiments.explain.pod import explain_pod
from tests.support.builders import node
from tests.support.capacity import counted
from tests.support.schedulers.devices import GPU, claim, device_class, exactly, resource_slice, template, user_of

CLUSTER = [device_class(), node("a", 8), node("b", 8), resource_slice("a", 5), resource_slice("b", 1)]


def explained(folder, *requests):
    objects = [*CLUSTER, template("t", *requests), user_of("p", "t", from_template=True)]
    (folder / "dump.yaml").write_text(yaml.safe_dump_all(objects))
    return explain_pod("p", None, [folder / "dump.yaml"], None, None, print)


def test_explain_names_the_devices_that_a_pod_would_get(tmp_path):
    devices = explained(tmp_path, exactly(2)).outcome()["devices"]
    assert devices == {"a": {"default/p-claim-0": [f"{GPU}/a/gpu-0", f"{GPU}/a/gpu-1"]}}


def test_explain_says_how_many_devices_the_closest_node_lacks(tmp_path):
    closest, ((text, _),) = explained(tmp_path, exactly(7)).remedies[0]
    assert closest == "a" and text.startswith("add 2 device(s) for request gpu of default/p-claim-0")


def test_capacity_gives_each_copy_its_own_claim_from_a_template(tmp_path):
    found = counted(tmp_path, [*CLUSTER, template("t", exactly(2))], user_of("p", "t", from_template=True))
    assert (found["byNode"], found["refused"]["a"]) == ({"a": 2}, "cannot allocate all claims")


def test_copies_that_share_a_claim_stay_on_its_node(tmp_path):
    assert counted(tmp_path, [*CLUSTER, claim("c", exactly(2))], user_of("p", "c"))["byNode"] == {"a": 8}


def test_a_quota_on_devices_limits_the_copies(tmp_path):
    hard = {"gpu.deviceclass.resource.k8s.io/devices": "3"}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": hard}}
    found = counted(tmp_path, [*CLUSTER, template("t"), quota], user_of("p", "t", from_template=True))
    assert (found["fits"], found["stoppedBy"]) == (3, "quota")
