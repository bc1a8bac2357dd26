"""One table of requests, sent to both this server and the real kube-apiserver."""

import json
import os
import re
from collections import Counter

import pytest
import yaml

from apiserver.model import requests
from apiserver.model.kinds import kind_of
from apiserver.model.objects import merge_patch
from apiserver.model.schema.api_types import type_of
from emulator.scenario.objects.reapplying import patch_for
from tests.support import request_table
from tests.support.apiserver import device_steps, service_steps
from tests.support.apiserver.apply_comparison import comparable, differences, outcome, play
from tests.support.apiserver.apply_sequences import GADGETS, SUBJECTS, path_of
from tests.support.commands import eventually, serving
from tests.support.emulator import reapplied
from tests.support.needs import ROOT
from tests.support.request_table import DEFINITIONS, POLICIES, PROBES, config_map, get, patch, post
from tests.support.upstream import kube_apiserver

ROWS = request_table.ROWS | device_steps.ROWS
# These fields differ between servers and between moments, so only their presence is compared.
_VARYING = ("uid", "continue", "deletionTimestamp", "creationTimestamp")
# Known differences from upstream, which docs/reference/differences.md lists. Later tests compare `managedFields`.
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
            for step in (*POLICIES, post(DEFINITIONS, GADGETS)):
                assert server.request(*step)[0] in (200, 201), step
            eventually(lambda server=server: all(_code(server, step) == code for step, code in PROBES))
        eventually(lambda: _code(upstream, get(path_of("Gadget", ""))) == 200)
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


@pytest.mark.parametrize("kind", SUBJECTS)
def test_random_applies_updates_and_patches_leave_the_same_objects_owners_and_conflicts(servers, kind):
    codes = Counter(
        code for seed in range(int(os.environ.get("APPLY_SEEDS", "2"))) for code in play(servers, kind, seed)
    )
    assert codes[200] > codes.total() / 2


def _compared(servers, steps):
    for step in steps:
        answers = [server.request(*step) for server in servers]
        faults = (
            {"fields": sorted({c["field"] for c in body.get("details", {}).get("causes", ())})} for _, body in answers
        )
        yield from (
            f"{step}: {each}" for each in differences(*(outcome(*a) | f for a, f in zip(answers, faults, strict=True)))
        )


def test_services_get_keep_and_give_back_addresses_and_ports_alike(servers):
    differing = list(_compared(servers, service_steps.STEPS))
    assert not differing, "\n".join(differing)


def test_the_creator_and_the_applier_of_each_kind_own_the_same_fields(servers):
    differing = []
    for specimen in yaml.safe_load_all((ROOT / "tests/support/apiserver/specimens.yaml").read_text()):
        if not type_of(specimen["apiVersion"], specimen["kind"]) or not (
            kind := kind_of(specimen["apiVersion"], specimen["kind"])
        ):
            continue
        if kind.name == "DaemonSet":  # upstream's also has its deprecated annotation
            continue
        scope = "/namespaces/default" if kind.namespaced else ""
        path = f"/{'apis' if kind.group else 'api'}/{specimen['apiVersion']}{scope}/{kind.plural}"
        body, query = (
            merge_patch(specimen, {"metadata": {"name": "owned"}, "status": None}),
            "?dryRun=All&fieldManager=m",
        )
        for step in (post(path + query, body), patch(f"{path}/owned{query}", body, "apply")):
            replies = (comparable(server.request(*step)[1]) for server in servers)
            owners = (reply.get("metadata", {}).get("managedFields", reply.get("code")) for reply in replies)
            differing += (f"{step.method} {path}: {each}" for each in differences(*owners))
    assert not differing, "\n".join(differing)


def test_a_faulty_apply_is_refused_alike(servers):
    path, sound = "/api/v1/namespaces/default/configmaps/faulty", config_map(a="1") | {"metadata": {"name": "faulty"}}
    entry = {"manager": "m", "operation": "Apply", "apiVersion": "v1", "time": "2025-01-01T00:00:00Z"}
    entry |= {"fieldsType": "FieldsV1", "fieldsV1": {"f:data": {"f:a": {}}}}
    bodies = [
        sound | {"unknown": 1},
        sound | {"kind": "Secret"},
        merge_patch(sound, {"apiVersion": None}),
        *(
            merge_patch(sound, {"metadata": metadata})
            for metadata in ({"finalizers": ["a.io/a"] * 2}, {"managedFields": []}, {"name": "other"}, {"uid": "gone"})
        ),
    ]
    steps = [
        *(patch(f"{path}?fieldManager=m", body, "apply") for body in bodies),
        patch(f"{path}?fieldManager={'m' * 129}", sound, "apply"),
        patch(f"{path}?fieldManager=m", sound, "apply"),
        patch(f"{path}?fieldManager=m", merge_patch(sound, {"metadata": {"resourceVersion": "1"}}), "apply"),
        patch(f"{path}?force=true", {}),
        patch(path, {"metadata": {"managedFields": [{"manager": "malformed"}]}}),
        patch(path, {"metadata": {"managedFields": [entry | {"manager": "n"}, entry | {"time": None}]}}),
        patch(path, {"data": {"b": "by the user agent"}}),
        patch(path, {"metadata": {"managedFields": [{}]}}),
        patch(path, {"data": {"c": "untracked"}}),
        patch(f"{path}?fieldManager=m", sound | {"data": {"c": "2"}}, "apply"),
    ]
    differing = list(_compared(servers, steps))
    assert not differing, "\n".join(differing)


def test_a_timelines_apply_has_the_same_effect_on_both(servers):
    for first, second in zip(reapplied.FIRST, reapplied.SECOND, strict=True):
        kind = kind_of(first["apiVersion"], first["kind"])
        path = f"/{'apis' if kind.group else 'api'}/{kind.api_version}/namespaces/default/{kind.plural}"
        change = patch_for(kind, requests.create(kind.resource, second), first)
        step = patch(f"{path}/{change.name}", change.body, change.patch_type)
        answers = [
            outcome(*server.request(*step)) for server in servers if server.request("POST", path, first)[0] == 201
        ]
        assert [each["code"] for each in answers] == [200, 200]
        assert not list(differences(*answers))
