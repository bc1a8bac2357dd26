"""A pod or a Job that follows a similar one takes a fast path. It must end as it would if it had come first."""

import pytest
from msgspec.structs import astuple

from apiserver.model import fast_paths, requests
from apiserver.model.kinds import EVENTS, JOBS, LEASES, PODS
from apiserver.model.objects import merge_patch
from apiserver.model.values.names import are_label_values, label_value_fault

OWN = ("schedlab/duration", "schedlab/time-limit", "schedlab/user")
OWNER = {"apiVersion": "batch/v1", "kind": "Job", "name": "a", "uid": "1", "controller": True}
TAGS = {"labels": {"job-name": "a"}, "annotations": dict.fromkeys(OWN, "5s")}
SPEC = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "task"}]}
EVENT = "Normal", "Scheduled", "assigned", "scheduler", "2025-01-31T12:00:00Z"
FIRST = {
    PODS: {"metadata": {"name": "first", "ownerReferences": [OWNER], **TAGS}, "spec": SPEC},
    JOBS: {
        "metadata": {"name": "first"},
        "spec": {"parallelism": 2, "completions": 2, "template": {"metadata": TAGS | {"labels": {}}, "spec": SPEC}},
    },
    EVENTS: requests.event({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "uid": "1"}}, *EVENT).body,
}
OWN_VALUES = [{"annotations": {key: each}} for key in OWN for each in ("7m", "soon", 5, "", None, "x" * 2**18)]
VALUES = ["b", "", "-b", "b_", "b/c", "b\n", "b" * 63, "b" * 64, "é"]
OF_PODS = [
    {},
    *OWN_VALUES,
    *({"name": name} for name in ("Upper", "", 5)),
    *({"labels": {"job-name": value}} for value in (*VALUES, 5, True)),
    *({"labels": {key: "x"}} for key in ("other", "-bad", "schedlab/job-size")),
    *({"ownerReferences": [OWNER | other]} for other in ({"name": "b", "uid": "2"}, {"uid": ""}, {"name": 5})),
    *({"ownerReferences": owners} for owners in ([OWNER | {"controller": 1}], [OWNER, OWNER], [], "a", ["a"])),
    *({"namespace": namespace} for namespace in ("kube-system", "nowhere", ["a"])),
    {"finalizers": ["no good"]},
]
OF_JOBS = [
    *({"template": {"metadata": tags}} for tags in OWN_VALUES),
    *({key: count} for key in ("parallelism", "completions") for count in (7, 0, -1, 2**31, 2.5, True, "2", None)),
]
TEXTS = ("b", "", ".", "..", "b/c", "b%", 5, None, ["b"], "x" * 2**20)
OF_EVENTS = [
    *({"message": text} for text in TEXTS),
    *({"metadata": {"generateName": text}} for text in TEXTS),
    *({"involvedObject": {key: text}} for key in ("name", "uid", "namespace") for text in TEXTS),
    *({"metadata": more} for more in ({"namespace": "nowhere"}, {"name": "b/c"}, {"labels": {"-": ""}})),
    {"lastTimestamp": "soon"},
]
CHANGES = [*((PODS, {"metadata": each}) for each in OF_PODS), *((JOBS, {"spec": each}) for each in OF_JOBS)]


def outcome(cluster, resource, obj):
    reply = cluster.send(requests.Request("create", resource, "", "", obj))
    if not reply.ok:
        return reply.code, reply.body["message"]
    stored = merge_patch(reply.body, {"metadata": {"resourceVersion": None}})
    return reply.code, repr(sorted(flat(stored))).replace(stored["metadata"]["uid"], "UID")


def flat(obj, path=""):
    for key, value in obj.items():
        yield from flat(value, f"{path}.{key}") if isinstance(value, dict) else [(f"{path}.{key}", repr(value))]


def test_an_object_has_the_same_outcome_after_a_similar_one_as_alone(make_cluster):
    codes = set()
    for resource, change in CHANGES:
        primed, fresh = make_cluster(), make_cluster()
        assert outcome(primed, resource, FIRST[resource])[0] == 201
        second = merge_patch(merge_patch(FIRST[resource], {"metadata": {"name": "second"}}), change)
        found = outcome(primed, resource, second)
        assert found == outcome(fresh, resource, second), change
        codes.add(found[0])
    assert codes >= {201, 400, 404, 422}


def test_an_event_has_the_same_outcome_after_a_similar_one_as_on_the_full_path(make_cluster, monkeypatch):
    cached = make_cluster()
    monkeypatch.setenv(fast_paths.VARIABLE, "1")
    plain = make_cluster()
    for change in ({}, *OF_EVENTS):
        event = merge_patch(FIRST[EVENTS], change)
        first, second = (repr(each.send(requests.create(EVENTS, event))) for each in (cached, plain))
        assert first == second


def test_a_kubelets_lease_is_stored_as_it_would_be_if_a_client_had_sent_it(make_cluster):
    cluster = make_cluster()
    cluster.send(requests.create("nodes", {"metadata": {"name": "n"}}))
    cluster.advance("1s")
    own = cluster.send(requests.Request("get", LEASES, "kube-node-lease", "n")).body
    sent = {"metadata": {**own["metadata"], "name": "copy", "resourceVersion": ""}, "spec": own["spec"]}
    checked = cluster.send(requests.create(LEASES, sent)).body
    identity = {"metadata": dict.fromkeys(("name", "uid", "resourceVersion", "creationTimestamp"))}
    assert checked["metadata"].keys() == own["metadata"].keys()
    assert merge_patch(checked, identity) == merge_patch(own, identity)


@pytest.mark.parametrize("phase", ["Running", "Succeeded"])
@pytest.mark.parametrize("finalizers", [None, ["example.com/hold"]])
@pytest.mark.parametrize("propagation", ["Background", "Orphan"])
@pytest.mark.parametrize("is_same_pod", [True, False])
def test_a_components_deletion_has_the_same_outcome_as_a_clients(
    make_cluster, phase, finalizers, propagation, is_same_pod
):
    outcomes = []
    for sent_as in (requests.OwnRequest, requests.Request):
        cluster, pod = make_cluster(), {"metadata": {"name": "a", "finalizers": finalizers}, "spec": SPEC}
        pod = cluster.send(requests.create(PODS, merge_patch(pod, {"spec": {"nodeName": "away"}}))).result()
        cluster.send(requests.patch_status(PODS, pod, {"phase": phase})).result()
        meant = pod if is_same_pod else merge_patch(pod, {"metadata": {"uid": "other"}})
        deletion = sent_as(*astuple(requests.delete(PODS, meant, propagation=propagation)))
        outcomes.append((cluster.send(deletion), cluster.send(requests.Request("get", PODS, "default", "a"))))
    assert outcomes[0] == outcomes[1]
    assert outcomes[0][0].code == (200 if is_same_pod else 409)


@pytest.mark.parametrize("value", VALUES)
def test_label_values_are_judged_alike_together_and_alone(value):
    assert are_label_values(["a", value, "c"]) == (label_value_fault(value) is None)
