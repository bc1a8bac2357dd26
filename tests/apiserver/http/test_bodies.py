"""A pod that is read from the cache of earlier ones is the pod that was sent."""

import pytest
from msgspec import json

from apiserver.http.kubernetes.bodies import _flawless_pod, _read_pod

SPEC = {"containers": [{"name": "main", "image": "web"}]}


def body(name, is_name_first=True, **more):
    parts = [{"name": name}, {"labels": {"app": "web", "name": "any"}}]
    metadata = parts[not is_name_first] | parts[is_name_first] | more
    return json.encode({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": SPEC})


@pytest.mark.parametrize("is_name_first", [True, False])
@pytest.mark.parametrize(
    "name", ["web", "any", "app", "name", "v1", "Pod", "metadata", "spec", 'a"b', "é", "", 5, None]
)
def test_a_name_that_also_stands_elsewhere_changes_nothing_else(name, is_name_first):
    data = body(name, is_name_first)
    assert _read_pod(data) in (None, _flawless_pod(data))


def test_pods_that_differ_only_in_name_are_read_once():
    first, second = _read_pod(body("first")), _read_pod(body("second"))
    assert (first, second) == (json.decode(body("first")), json.decode(body("second")))
    assert first["metadata"]["labels"] is second["metadata"]["labels"]


@pytest.mark.parametrize("data", [body("a", unknown=1), body("a").replace(b'"name":"a"', b'"name":"a","name":"a"')])
def test_a_pod_that_needs_a_warning_takes_the_full_path(data):
    assert _read_pod(data) is None
