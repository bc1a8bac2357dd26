"""`schedlab why` on a live cluster."""

import json

from typer.testing import CliRunner

import emulator
from emulator.cli.app import app
from tests.support.builders import node, pod
from tests.support.commands import serving

PODS = "/api/v1/namespaces/default/pods"


def test_a_schedlab_server_tells_even_of_a_pod_that_is_gone(tmp_path):
    with serving(tmp_path / "state", "apiserver", "--store", "memory") as served:
        served.request("POST", "/api/v1/nodes", node("n1"))
        served.request("POST", PODS, pod("gone"))
        served.request("POST", f"{PODS}/gone/binding", {"metadata": {"name": "gone"}, "target": {"name": "n1"}})
        served.request("DELETE", f"{PODS}/gone?gracePeriodSeconds=0")
        words = ["why", "gone", "--kubeconfig", str(served.kubeconfig), "-o", "json"]
        printed = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
        answer = emulator.why(name="gone", kubeconfig=served.kubeconfig)
    told = {step["kind"]: step["text"] for step in printed["steps"]}
    assert told["bound"].endswith("bound it to n1.")
    assert (told["ended"], printed["lacks"]) == ("It was deleted.", [])
    assert (answer["summary"], answer["steps"]) == (printed["summary"], printed["steps"])
