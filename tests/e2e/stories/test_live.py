"""`schedlab why` on a live cluster."""

from emulator.experiments.live_tables import live_tables
from emulator.runtime.upstream.api.kubeconfig import access_in
from tests.support.builders import node, pod
from tests.support.commands import serving
from tests.support.emulator.stories import story, told

PODS = "/api/v1/namespaces/default/pods"


def test_a_schedlab_server_tells_even_of_a_pod_that_is_gone(tmp_path):
    with serving(tmp_path / "state", "apiserver", "--store", "memory") as served:
        served.request("POST", "/api/v1/nodes", node("n1"))
        served.request("POST", PODS, pod("gone"))
        served.request("POST", f"{PODS}/gone/binding", {"metadata": {"name": "gone"}, "target": {"name": "n1"}})
        served.request("DELETE", f"{PODS}/gone?gracePeriodSeconds=0")
        gone = story(live_tables(access_in(served.kubeconfig, None), print), "gone")
    assert told(gone, "bound").endswith("bound it to n1.")
    assert (told(gone, "ended"), gone.lacks) == ("It was deleted.", [])
