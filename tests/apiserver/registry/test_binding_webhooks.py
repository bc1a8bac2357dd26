"""Webhooks on `pods/binding` see the built-in schedulers' placements."""

import pytest

from tests.support.apiserver.webhooks import hook, patching, send  # noqa: F401
from tests.support.builders import node, pod


@pytest.fixture
def hooks(hook):  # noqa: F811
    return hook


@pytest.mark.parametrize("engine", ["kube", "omega", "slurm", "lsf", "yarn", "volcano"])
def test_a_refused_binding_is_reported_and_tried_again_and_is_no_conflict(make_cluster, hooks, engine):
    cluster = make_cluster(schedulers=[{"name": "default-scheduler", "engine": engine}])
    send(cluster, hooks.configuration(on="pods/binding"))
    hooks.decide = lambda request, _: {"allowed": request["name"] != "barred", "status": {"message": "not now"}}
    cluster.add(node("n", cpu=8), pod("barred"), pod("free"))
    cluster.advance("8s")
    assert [cluster.pod(name)["spec"].get("nodeName") for name in ("barred", "free")] == [None, "n"]
    assert any("denied the request: not now" in event["message"] for event in cluster.events("FailedScheduling"))
    assert len(hooks.seen) < 12
    hooks.decide = lambda *_: {"allowed": True}
    cluster.advance("20s")
    assert (cluster.pod("barred")["spec"].get("nodeName"), cluster.result().conflicts.atCommit) == ("n", 0)


def test_a_mutating_webhook_may_choose_another_node(make_cluster, hooks):
    cluster = make_cluster(schedulers=[{"name": "default-scheduler"}])
    send(cluster, hooks.configuration("mutatingwebhookconfigurations.admissionregistration.k8s.io", on="pods/binding"))
    hooks.decide = lambda *_: patching("/target/name", "cordoned")
    cluster.add(node("n"), node("cordoned") | {"spec": {"unschedulable": True}}, pod("p"))
    cluster.advance("1s")
    assert [event["message"] for event in cluster.events("Scheduled")] == [
        "Successfully assigned default/p to cordoned"
    ]
    assert cluster.pod("p")["spec"]["nodeName"] == "cordoned"


def test_match_conditions_are_refused_as_they_would_not_be_evaluated(cluster, hooks):
    reply = send(cluster, hooks.configuration(matchConditions=[{"name": "never", "expression": "false"}]))
    assert (reply.code, reply.body["details"]["causes"][0]["field"]) == (422, "webhooks[0].matchConditions")
