"""The dump of a real Karpenter cluster, whose hashes, names and instance types are not schedlab's."""

import pytest

from apiserver.model.kinds import NODES
from apiserver.model.objects import merge_patch
from emulator.addons.autoscaling.karpenter.api.kinds import NODE_CLAIMS, NODE_POOLS
from emulator.addons.built_in import BUILT_IN
from emulator.experiments.recording.anonymizing import Anonymizer
from emulator.experiments.recording.scrubbing import Scrubber
from tests.support.dumps import NOW, dumped, dumped_node

HASHED = {"karpenter.sh/nodepool-hash": "6821555240594823858", "karpenter.sh/nodepool-hash-version": "v3"}
LABELS = {"karpenter.sh/nodepool": "general", "team": "a", "karpenter.sh/capacity-type": "on-demand"}
EDIT = {"spec": {"template": {"metadata": {"labels": {"tier": "new"}}}}}


def karpenter(kind, name, spec, labels=None):
    obj = {"apiVersion": "karpenter.sh/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    return dumped(obj, annotations=HASHED, labels=labels, creationTimestamp=NOW)


def dump(instance_type="m5.large", of_pool=None, of_claim=None):
    labels = LABELS | {"node.kubernetes.io/instance-type": instance_type}
    template = {"metadata": {"labels": {"team": "a"}}, "spec": {"requirements": []}}
    pool = karpenter("NodePool", "general", {"template": template, "disruption": {"consolidateAfter": "Never"}})
    claim = karpenter("NodeClaim", "general-x7k2p", {"requirements": []}, labels) | {"status": {"nodeName": "ip-a"}}
    node = dumped(dumped_node("ip-a", labels=labels), claim)
    return [merge_patch(pool, of_pool or {}), merge_patch(claim, of_claim or {}), node]


def anonymized(objects):
    scrubber, anonymizer = Scrubber(BUILT_IN.kinds), Anonymizer(BUILT_IN.kinds)
    return [anonymizer.anonymized(scrubber.scrubbed(each)) for each in objects]


def disruptions(cluster):
    cluster.advance("5m")
    return [event["message"] for event in cluster.events("DisruptionTerminating")]


@pytest.mark.parametrize("objects", [dump(), dump("general-4"), anonymized(dump())])
def test_a_claim_that_matched_its_pool_drifts_only_after_the_pool_is_edited(make_cluster, objects):
    cluster = make_cluster(manifests=objects)
    assert disruptions(cluster) == [] and len(cluster.list(NODES)) == 1
    cluster.call("patch", NODE_POOLS, "", objects[0]["metadata"]["name"], EDIT)
    assert disruptions(cluster) == ["Disrupting Node: Drifted"]
    assert cluster.list(NODES) == cluster.list(NODE_CLAIMS) == []


@pytest.mark.parametrize(
    "objects", [dump(of_claim={"metadata": {"annotations": {"karpenter.sh/nodepool-hash": "1"}}}), dump(of_pool=EDIT)]
)
def test_a_claim_drifts_if_it_had_drifted_or_its_pool_is_edited_in_the_file(make_cluster, objects):
    assert disruptions(make_cluster(manifests=objects)) == ["Disrupting Node: Drifted"]


def test_a_node_that_was_dumped_without_its_claim_stays_until_it_is_deleted(make_cluster):
    orphan = dumped(dumped_node("ip-a", labels=LABELS), finalizers=["karpenter.sh/termination"])
    cluster = make_cluster(manifests=[dump()[0], orphan])
    cluster.advance("1m")
    cluster.call("delete", NODES, "", "ip-a")
    cluster.advance("1m")
    assert cluster.list(NODES) == []
