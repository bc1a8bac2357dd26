"""Two unmodified kube-schedulers that fill one cluster at once."""

import json
from collections import Counter

import pytest

from apiserver.model.wire import framing
from tests.support.builders import pod
from tests.support.commands import eventually, serving
from tests.support.upstream import kube_scheduler

NAMES = ("left", "right")
NODES, CPUS = 10, 4
ROOM = NODES * CPUS
ROUNDS = 8  # a race is likely in each, and no more than that


def submit(cluster, pods):
    """In one commit, so that both schedulers hear of their pods at the same moment."""
    batch = [{"verb": "create", "resource": "pods", "namespace": "default", "body": each} for each in pods]
    assert {reply[0] for reply in cluster.request("POST", framing.BATCH, batch)[1]} == {201}


def outcomes(cluster):
    def outcome(status):
        refusal = next((each.get("reason") for each in status.get("conditions", ()) if each["status"] == "False"), None)
        return status.get("reason") or (refusal if refusal == "Unschedulable" else status["phase"])

    return Counter(outcome(each["status"]) for each in cluster.get("/api/v1/pods")["items"])


def settle(cluster, running):
    return eventually(lambda: (seen := outcomes(cluster))["Running"] == running and not seen["Pending"] and seen)


def conflicts(cluster):
    return cluster.get(framing.FIGURES)["conflicts"]


@pytest.mark.parametrize("model", ["unchecked-binding", "shared-state"])
def test_two_kube_schedulers_overfill_nodes_unless_bindings_are_checked(tmp_path, model):
    scenario = {
        "nodes": [{"name": "n", "count": NODES, "capacity": {"cpu": CPUS, "memory": "16Gi"}}],
        "concurrency": {"model": model},
        "schedulers": [{"name": name, "engine": "external"} for name in NAMES],
    }
    (tmp_path / "s.json").write_text(json.dumps(scenario))
    elected = {"leaderElection": {"leaderElect": True, "resourceName": "left"}}
    with (
        serving(tmp_path / "state", "up", tmp_path / "s.json", "--store", "memory") as cluster,
        kube_scheduler(tmp_path, cluster.kubeconfig, name="left", **elected),
        kube_scheduler(tmp_path, cluster.kubeconfig, name="right"),
    ):
        submit(cluster, [pod(f"first-{name}", scheduler=name) for name in NAMES])
        settle(cluster, running=2)
        for round_ in range(ROUNDS):
            cluster.request("DELETE", "/api/v1/namespaces/default/pods?gracePeriodSeconds=0")
            submit(cluster, [pod(f"{name}-{round_}-{n}", cpu=1, scheduler=name) for n in range(ROOM) for name in NAMES])
            seen = settle(cluster, running=ROOM)
            if conflicts(cluster)["rate"]:
                break
        counted, schedulers = conflicts(cluster), cluster.get(framing.FIGURES)["schedulers"]
        events = cluster.get("/api/v1/events?fieldSelector=reason=Scheduled")["items"]
    if model == "unchecked-binding":
        assert seen["OutOfcpu"] == counted["atKubelet"] > 0
        assert counted["atCommit"] == 0
    else:
        assert seen["OutOfcpu"] == counted["atKubelet"] == 0
        assert counted["atCommit"] > 0
    assert all(schedulers[name]["transactions"] and schedulers[name]["busyness"] is None for name in NAMES)
    assert {event["reportingComponent"] for event in events} == set(NAMES)
    for name in NAMES:
        log = (tmp_path / f"{name}.log").read_text()
        assert "Failed to watch" not in log
        assert "Server rejected event" not in log
