import pytest

from apiserver.model import requests
from apiserver.model.kinds import PODS
from tests.support.node_pods import condition, container, finished_at, pool, row, state, user

SLEEP = {"postStart": {"sleep": {"seconds": 30}}}
EXEC = {"postStart": {"exec": {"command": ["sh", "-c", "sleep 30"]}}}


@pytest.fixture
def cluster(make_cluster):
    return make_cluster(nodes=pool())


def probe(seconds):
    return {"initialDelaySeconds": seconds, "tcpSocket": {"port": 80}}


def sidecar(**more):
    return [container("proxy", restartPolicy="Always", **more), container("setup")]


def test_what_follows_a_sidecar_waits_for_its_startup_probe_but_not_for_its_readiness(cluster):
    does = {"duration.setup": 5, "duration": 20}
    cluster.add(
        user("startup", does=does, initContainers=sidecar(startupProbe=probe(60), readinessProbe=probe(70))),
        user("readiness", does=does, initContainers=sidecar(readinessProbe=probe(60))),
        user("hook", does=does, initContainers=sidecar(lifecycle=SLEEP)),
        user("both", does=does, initContainers=sidecar(lifecycle=SLEEP, startupProbe=probe(40))),
    )
    seen = []
    for seconds in (59, 2, 10):
        cluster.advance(seconds)
        seen.append([state(cluster, "startup", "proxy")[key] for key in ("started", "ready")])
    assert seen == [[False, False], [True, False], [True, True]]
    cluster.advance("1m")
    assert finished_at(cluster) == {"startup": 60 + 25, "readiness": 25, "hook": 30 + 25, "both": 40 + 25}


def test_a_sidecar_that_restarts_holds_nothing_back_again(cluster):
    does = {"duration.proxy": 70, "duration.setup": 20, "duration": 5}
    cluster.add(user("a", does=does, initContainers=sidecar(startupProbe=probe(60))))
    cluster.advance("2m")
    assert finished_at(cluster) == {"a": 60 + 20 + 5}


def test_post_start_hooks_run_one_after_another_beside_their_containers(cluster):
    cluster.add(user("a", containers=[container("main", {"cpu": 1}, lifecycle=SLEEP), container("b", lifecycle=EXEC)]))
    cluster.advance(29)
    assert state(cluster, "a")["state"] == {"waiting": {"reason": "ContainerCreating"}}
    cluster.advance(30)
    assert (cluster.status("a")["phase"], state(cluster, "a", "b")["ready"]) == ("Pending", False)
    cluster.advance(2)
    assert (cluster.status("a")["phase"], condition(cluster.pod("a"), "Ready")["status"]) == ("Running", "True")
    assert round(row(cluster, "a")["usage_usec"] / 1e6) == 61


def test_a_post_start_hook_runs_again_at_a_restart(cluster):
    cluster.add(user("a", does={"duration": 100}, containers=[container(lifecycle=SLEEP)], restartPolicy="Always"))
    seen = []
    for seconds in (99, 30, 2):
        cluster.advance(seconds)
        seen.append(condition(cluster.pod("a"), "Ready")["status"])
    assert seen == ["True", "False", "True"]


def test_a_deletion_waits_for_the_post_start_hook(cluster):
    cluster.add(user("a", does={"shutdown": "1h"}, containers=[container(lifecycle=SLEEP)]))
    cluster.advance(1)
    cluster.send(requests.delete(PODS, cluster.pod("a"), grace=5)).result()
    cluster.advance("1m")
    assert finished_at(cluster) == {"a": 30 + 5}


def test_a_pod_that_is_over_before_its_hook_has_still_started(cluster):
    cluster.add(user("a", does={"duration": 3}, containers=[container(lifecycle=SLEEP)], restartPolicy="Never"))
    cluster.advance("1m")
    assert (finished_at(cluster), cluster.result().pods.started) == ({"a": 30}, 1)
