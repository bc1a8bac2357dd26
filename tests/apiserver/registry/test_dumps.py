"""The output of `kubectl get … -A -o yaml` as a scenario's manifests."""

import json

import pytest
import yaml

from apiserver.model.input.fields import InputError
from apiserver.model.kinds import DISRUPTION_BUDGETS, NAMESPACES, PODS, REPLICA_SETS
from apiserver.model.objects import controller_reference, merge_patch
from emulator.runtime.loading import load_scenario
from tests.support.apps import SCHEDULER, app
from tests.support.builders import node, pod
from tests.support.request_table import WIDGET_DEFINITION, budget, config_map, named, widget

THEN = "2026-03-01T10:00:00Z"


def dumped(obj, namespace=None, owner=None, **parts):
    metadata = {"uid": f"uid-{obj['metadata']['name']}", "resourceVersion": "98765", "creationTimestamp": THEN}
    metadata |= {"namespace": namespace, "ownerReferences": owner and [controller_reference(owner)]}
    return merge_patch(merge_patch(obj, {"metadata": metadata}), parts)


def running(name, on, namespace, owner, **parts):
    state = {"name": "main", "image": "task", "imageID": "", "ready": True, "restartCount": 3}
    status = {
        "phase": "Running",
        "startTime": THEN,
        "conditions": [{"type": each, "status": "True", "lastProbeTime": None} for each in ("Ready", "PodScheduled")],
        "containerStatuses": [state | {"state": {"running": {"startedAt": THEN}}}],
    }
    spec = {"restartPolicy": "Always", "priority": 0}
    return merge_patch(dumped(pod(name, cpu=1, on=on, spec=spec), namespace, owner, status=status), parts)


def dump():
    template = pod("web", cpu=1, spec={"priorityClassName": "gold"})
    deployment = dumped(app("Deployment", "web", template, replicas=2), "shop", metadata={"generation": 4})
    hashed = {"pod-template-hash": "7d9f8"}
    replicas = app("ReplicaSet", "web", template, replicas=2)
    replicas = merge_patch(replicas, {"metadata": {"name": "web-7d9f8", "labels": {"app": "web", **hashed}}})
    spec = {"selector": {"matchLabels": hashed}, "template": {"metadata": {"labels": hashed}}}
    replicas = dumped(replicas, "shop", deployment, spec=spec)
    of_web = {"metadata": {"labels": {"app": "web", **hashed}}, "spec": {"priorityClassName": "gold", "priority": 500}}
    left_out = dumped(named("apps/v1", "DaemonSet", "agent"))
    items = [
        *(dumped(node(name), status={"conditions": [{"type": "Ready", "status": "True"}]}) for name in ("n1", "n2")),
        *(running(name, "n2", "shop", replicas, **of_web) for name in ("web-a", "web-b")),
        running("agent-x", "n1", "kube-system", left_out),
        dumped(pod("done", cpu=99, on="n1"), "batch", status={"phase": "Succeeded"}),
        dumped(pod("waiting", cpu=1), "batch", status={"phase": "Pending"}),
        deployment,
        replicas,
        dumped(budget(minAvailable=1, selector={"matchLabels": {"app": "web"}}), "shop"),
        dumped(named("scheduling.k8s.io/v1", "PriorityClass", "system-node-critical", value=2000001000)),
    ]
    return {"apiVersion": "v1", "kind": "List", "items": items, "metadata": {"resourceVersion": ""}}


@pytest.fixture(params=[("dump.yaml", yaml.safe_dump), ("dump.json", json.dumps)], ids=["yaml", "json"])
def restored(request, tmp_path, make_cluster):
    name, write = request.param
    (tmp_path / name).write_text(write(dump()))
    cluster = make_cluster(manifests=[str(tmp_path / name)], schedulers=SCHEDULER)
    cluster.advance("10m")
    return cluster


def test_a_dump_stays_as_it_was_and_its_pending_pod_is_placed(restored):
    pods = {
        each["metadata"]["name"]: (each["spec"]["nodeName"], each["status"]["phase"]) for each in restored.list(PODS)
    }
    assert pods.pop("waiting")[1] == "Running"
    assert pods == {
        "web-a": ("n2", "Running"),
        "web-b": ("n2", "Running"),
        "agent-x": ("n1", "Running"),
        "done": ("n1", "Succeeded"),
    }
    assert [each["metadata"]["uid"] for each in restored.list(REPLICA_SETS)] == ["uid-web-7d9f8"]
    assert restored.get(NAMESPACES, "shop") and restored.get(NAMESPACES, "batch")
    assert restored.get(DISRUPTION_BUDGETS, "b", "shop")["status"]["disruptionsAllowed"] == 1
    figures = restored.result()
    assert (figures["pods"]["running"], figures["pods"]["succeeded"]) == (1, 0)
    assert figures["invariants"]["violations"] == []


def test_the_owners_in_a_dump_replace_and_take_along_their_pods(restored):
    restored.call("delete", PODS, "shop", "web-a")
    restored.advance("1m")
    web = [each for each in restored.list(PODS) if each["metadata"]["namespace"] == "shop"]
    assert [(each["status"]["phase"], each["spec"]["priority"]) for each in web] == [("Running", 500)] * 2
    restored.call("delete", "deployments.apps", "shop", "web")
    restored.advance("1m")
    assert not [each for each in restored.list(PODS) if each["metadata"]["namespace"] == "shop"]


def test_kinds_that_are_only_stored_get_one_warning():
    (warning,) = load_scenario({"manifests": [config_map("a"), config_map("b"), WIDGET_DEFINITION, widget()]}).warnings
    assert warning.endswith("only stored, and have no effect: ConfigMap, Widget")


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ({"manifests": [widget()]}, "add its CustomResourceDefinition"),
        ({"manifests": [pod("p", spec={"priorityClassName": "absent"})]}, "no PriorityClass with name absent"),
        ({"workloads": [{"name": "w", "template": {"spec": {"priorityClassName": "absent"}}}]}, "no PriorityClass"),
    ],
)
def test_what_the_server_would_refuse_is_refused_before_the_run(scenario, cause):
    with pytest.raises(InputError, match=cause):
        load_scenario(scenario)
