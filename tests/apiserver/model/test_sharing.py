"""Pods that come over the wire share their equal parts, and read as they were sent."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import msgpack

from apiserver.model.wire.sharing import decode_sharing, shared
from tests.support.builders import pod

KEYS = st.sampled_from(["metadata", "spec", "status", "other"])
SCALARS = st.sampled_from([None, True, 1, 1.0, 0, False, "", "1", "x" * 5000])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=6)


@given(st.dictionaries(KEYS, VALUES))
def test_sharing_changes_no_value_type_or_order(obj):
    encoded = msgpack.encode(obj)
    assert msgpack.encode(decode_sharing(encoded)) == msgpack.encode(shared(obj)) == encoded


@pytest.mark.parametrize(("cpu", "is_shared"), [(1, True), (2, False)])
def test_pods_on_different_nodes_share_equal_containers(cpu, is_shared):
    sent = pod("a", cpu=1, spec={"nodeName": "left"}), pod("b", cpu=cpu, spec={"nodeName": "right"})
    first, second = (decode_sharing(msgpack.encode(each))["spec"] for each in sent)
    assert (first["containers"] is second["containers"]) == is_shared
