import pytest

from apiserver.model.kinds import PODS
from tests.support.builders import node, pod
from tests.support.node_pods import condition

GATE = "example.com/registered"
GATED = {"readinessGates": [{"conditionType": GATE}]}


def set_gate(cluster, status):
    body = {"status": {"conditions": [{"type": GATE, "status": status}]}}
    cluster.call("patch", PODS, "default", "p", body, "status", patch_type="strategic")


def reported(cluster, type_):
    found = condition(cluster.pod("p"), type_)
    return found["status"], found.get("reason"), found.get("message")


def test_a_pod_is_ready_only_while_its_gate_is_true(cluster):
    cluster.add(node("n1"), pod("p", on="n1", spec=GATED))
    cluster.advance("10s")
    missing = f'corresponding condition of pod readiness gate "{GATE}" does not exist.'
    assert reported(cluster, "Ready") == ("False", "ReadinessGatesNotReady", missing)
    containers_ready = condition(cluster.pod("p"), "ContainersReady")
    assert reported(cluster, "ContainersReady") == ("True", None, None)

    set_gate(cluster, "True")
    cluster.advance("10s")
    assert reported(cluster, "Ready") == ("True", None, None)
    assert condition(cluster.pod("p"), "Ready")["lastTransitionTime"] == "2025-01-01T00:00:10Z"

    set_gate(cluster, "False")
    cluster.advance("10s")
    closed = f'the status of pod readiness gate "{GATE}" is not "True", but False'
    assert reported(cluster, "Ready") == ("False", "ReadinessGatesNotReady", closed)
    assert condition(cluster.pod("p"), "ContainersReady") == containers_ready


@pytest.mark.parametrize("after", ["0s", "0.5s", "1.5s", "2.5s"])
def test_the_kubelets_report_never_undoes_a_gate_that_was_set_meanwhile(make_cluster, after):
    cluster = make_cluster(latency={"request": "1s", "watch": "1s"}, manifests=[node("n1")])
    cluster.advance("20s")
    cluster.add(pod("p", on="n1", spec=GATED))
    cluster.advance(after)
    set_gate(cluster, "True")
    cluster.advance("20s")
    assert reported(cluster, "Ready") == ("True", None, None)


def test_a_pod_with_a_closed_gate_still_ends(cluster):
    cluster.add(node("n1"), pod("p", on="n1", duration="5s", spec=GATED))
    cluster.advance("10s")
    assert cluster.status("p")["phase"] == "Succeeded"
    assert reported(cluster, "Ready") == reported(cluster, "ContainersReady") == ("False", "PodCompleted", None)
