"""One table of requests, sent to both this server and the real kube-apiserver."""

import json
import re

import pytest

from tests.support.commands import eventually, serving
from tests.support.request_table import POLICIES, PROBES, ROWS, patch
from tests.support.upstream import kube_apiserver

# These fields differ between servers and between moments, so only their presence is compared.
_VARYING = ("uid", "continue", "deletionTimestamp", "creationTimestamp")
# Known differences from upstream, which docs/reference/api.md lists.
_IGNORED = ("managedFields", "resourceVersion", "lastTransitionTime", "daemonEndpoints", "nodeInfo")
_IGNORED += ("deprecated.daemonset.template.generation",)
_KEPT_APART = {  # upstream names some of a node's fields by paths that they do not have
    (field, "FieldValueInvalid")
    for field in ("spec.taints[0].key", "metadata.taints[0].key", "status.allocatable[cpu]", "status.allocatable.cpu")
}
_GENERATED = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=made-)\w{5}")


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    with (
        kube_apiserver(folder / "upstream") as upstream,
        serving(folder / "ours", "apiserver", "--store", "memory") as ours,
    ):
        for server in (ours, upstream):
            for name in ROWS:
                assert server.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})[0] == 201
            for step in POLICIES:
                assert server.request(*step)[0] in (200, 201), step
            eventually(lambda server=server: all(_code(server, step) == code for step, code in PROBES))
        yield ours, upstream


def _code(server, step):
    with server.open(*step) as response:
        return response.status


def _fields(value):
    """Go writes out some empty values that this server leaves out, with the same meaning."""
    if isinstance(value, dict):
        pairs = ((key, (key in _VARYING and bool(item)) or _fields(item)) for key, item in value.items())
        return {key: item for key, item in pairs if key not in _IGNORED and item not in (None, "", {}, [])}
    if isinstance(value, list):
        return [_fields(item) for item in value]
    return _GENERATED.sub("?", value) if isinstance(value, str) else value


def answer(server, step, namespace):
    with server.open(*step._replace(path=step.path.replace("/NS", f"/{namespace}"))) as response:
        code, body = response.status, json.load(response)
    if code == 422:
        causes = body.get("details", {}).get("causes", ())
        return code, body["reason"], sorted({(cause["field"], cause["reason"]) for cause in causes} - _KEPT_APART)
    if code >= 400:
        return code, body.get("reason", ""), body["message"] if code in (403, 429) else None
    for item in body.get("items", ()):  # upstream does not repeat these in a list of a built-in kind
        item.update(apiVersion=None, kind=None)
    return code, _fields(body)


@pytest.mark.parametrize("row", ROWS)
def test_both_servers_give_the_same_codes_reasons_and_fields(servers, row):
    answers = [(step, *(answer(server, step, row) for server in servers)) for step in ROWS[row]]
    differing = [
        f"{step}\n  ours:     {ours}\n  upstream: {theirs}" for step, ours, theirs in answers if ours != theirs
    ]
    assert not differing, "\n".join(differing)


def test_an_object_that_leaves_a_selector_is_shown_as_it_last_matched(servers):
    for server in servers:
        maps = "/api/v1/namespaces/default/configmaps"
        made = server.request("POST", maps, {"metadata": {"name": "m", "labels": {"a": "b"}}})[1]["metadata"]
        changed = server.request(*patch(f"{maps}/m", {"metadata": {"labels": {"a": "c"}}}))[1]["metadata"]
        with server.open("GET", f"{maps}?watch=1&labelSelector=a=b&resourceVersion={made['resourceVersion']}") as watch:
            event = json.loads(watch.readline())
        shown = event["object"]["metadata"]
        assert (event["type"], shown["labels"]) == ("DELETED", {"a": "b"})
        assert shown["resourceVersion"] == changed["resourceVersion"]
