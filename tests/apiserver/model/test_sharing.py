"""Pods and nodes that come over the wire share their equal parts, and read as they were sent."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw, json, msgpack

from apiserver.model.core.pod import parse_pod
from apiserver.model.encoding import to_json, to_msgpack
from apiserver.model.kinds import NODES, PODS
from apiserver.model.wire.framing import WatchEvent
from apiserver.model.wire.sharing import decode_changes
from tests.support.builders import pod

KEYS = st.sampled_from(["metadata", "spec", "status", "containers", "volumes"])
SCALARS = st.sampled_from([None, True, 1, 1.0, 0, False, "", "1", "x" * 5000])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=6)


def received(resource, obj):
    (change,) = decode_changes(resource, [WatchEvent("ADDED", "key", 1, 0.0, Raw(msgpack.encode(obj)))], True)
    return change


@given(st.dictionaries(KEYS, VALUES))
def test_sharing_changes_no_value_type_or_order(obj):
    assert msgpack.encode(received(NODES, obj).object) == to_msgpack(obj) == to_msgpack(obj) == msgpack.encode(obj)
    assert to_json(obj) == to_json(obj) == json.encode(obj)


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"nodeName": "left"},
        {"nodeName": "nodeName"},
        {"nodeName": "left", "priority": 3},
        {"nodeName": "left", "nodeSelector": {"nodeName": "right"}},
        {"nodeSelector": {"nodeName": "right"}},
        {"nodeSelector": {"nodeName": "right"}, "nodeName": "left"},
        {"hostname": "nodeName"},
        {"hostname": "x" * 40_000, "nodeName": "left"},
    ],
)
def test_a_pod_reads_as_it_was_sent_wherever_its_spec_says_node_name(more):
    sent = pod("a", cpu=1)
    sent["spec"] |= more
    change = received(PODS, sent)
    assert msgpack.encode(change.object) == msgpack.encode(sent)
    assert change.parsed(parse_pod) == parse_pod(sent)


@pytest.mark.parametrize(("cpu", "is_shared"), [(1, True), (2, False)])
def test_pods_on_different_nodes_share_equal_containers(cpu, is_shared):
    sent = pod("a", cpu=1), pod("b", cpu=cpu)
    sent[1]["spec"]["nodeName"] = "right"
    first, second = (received(PODS, each).object["spec"] for each in sent)
    assert (first["containers"] is second["containers"]) == is_shared


def test_a_list_that_has_gone_is_not_mistaken_for_a_new_one_at_its_address():
    for number in range(100):
        assert json.decode(to_json({"spec": {"containers": [number]}})) == {"spec": {"containers": [number]}}
