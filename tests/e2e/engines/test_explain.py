"""`schedlab explain` and `schedlab capacity`, on a file and on a live cluster."""

import json

from tests.support.apps import quota
from tests.support.builders import node, pod
from tests.support.commands import schedlab, serving
from tests.support.needs import ROOT

OBJECTS = ROOT / "examples" / "kube" / "objects.yaml"


def test_json_is_the_form_of_the_recorded_cases():
    done = schedlab("explain", "urgent", "-f", OBJECTS, "-o", "json")
    assert json.loads(done.stdout) == {
        "feasible": [],
        "message": "0/3 nodes are available: 1 node(s) had untolerated taint(s), 2 Insufficient cpu.",
        "preemption": {"node": "large", "victims": ["default/batch"]},
    }


def test_a_live_cluster_is_explained_and_counted_in_words(tmp_path):
    (small := tmp_path / "small.json").write_text(json.dumps(pod("small", cpu="600m")))
    with serving(tmp_path / "state", "apiserver", "--store", "memory") as served:
        served.request("POST", "/api/v1/nodes", node("n1", cpu=2))
        served.request("POST", "/api/v1/namespaces/default/pods", pod("big", cpu=3))
        done = schedlab("explain", "big", "--kubeconfig", served.kubeconfig)
        served.request("POST", "/api/v1/namespaces/default/resourcequotas", quota(pods=10))
        counted = schedlab("capacity", small, "--kubeconfig", served.kubeconfig)
    assert counted.stdout.splitlines()[:3] == [
        "Pod default/small: 3 more pods fit, on 1 node.",
        "The next fits no node. 0/1 nodes are available: 1 Insufficient cpu.",
        "The quotas would allow 9.",
    ]
    assert "the pods that wait for a node now, of which there are 1" in counted.stderr
    assert "n1 NodeResourcesFit Insufficient cpu" in " ".join(done.stdout.split())
    assert "on n1: lower its cpu request from 3 to 2" in done.stdout
