"""Replicas that share one history decide exactly as replicas with a cell each."""

from random import Random

import pytest

from apiserver.model import fast_paths
from emulator.runtime.loading import load_scenario
from emulator.runtime.virtual.run import run_virtual
from schedulers.process import deployment
from schedulers.shared import history
from schedulers.shared.cell import SharedCell

ZONE = "topology.kubernetes.io/zone"


def rules(random, name):
    selector = {"matchLabels": {"app": name}}
    term = {"labelSelector": selector, "topologyKey": "kubernetes.io/hostname"}
    spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}
    return random.choice(
        [
            *[{}] * 4,
            {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}},
            {"topologySpreadConstraints": [spread]},
            {"priorityClassName": "high"},
            {"priorityClassName": "high"},
        ]
    )


def scenario(seed, engine):
    random = Random(seed)
    workloads = [
        {
            "name": name,
            "jobs": 12,
            "tasks": random.choice([1, 3, 8]),
            "arrivals": {"exponential": random.choice(["5ms", "300ms"])},
            "duration": {"exponential": "2s"},
            "requests": {"cpu": random.choice([1, 2])} | random.choice([{}, {}, {"nvidia.com/gpu": 1}]),
            "template": {"metadata": {"labels": {"app": name}}, "spec": rules(random, name)},
        }
        for name in ("a", "b", "c")
    ]
    capacity = {"cpu": 8, "memory": "32Gi", "nvidia.com/gpu": 4}
    late = {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": "late"},
        "status": {"capacity": capacity | {"pods": 9}},
    }
    return {
        "seed": seed,
        "duration": "8s",
        "controlPlane": random.choice(["upstream", "unlimited"]),
        "latency": {"watch": random.choice(["5ms", {"exponential": "40ms"}])},
        "concurrency": {"model": random.choice(["shared-state", "unchecked-binding", "partitioned"])},
        "schedulers": [{"name": "default-scheduler", "replicas": 4, "engine": engine}],
        "nodes": [{"name": "n", "count": random.choice([4, 12, 40]), "capacity": capacity, "zones": ["x", "y"]}],
        "manifests": [
            {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9}
        ],
        "timeline": [
            {"at": "0.5s", "apply": late},
            {"at": "1s", "drain": "n-1"},
            {"at": "2s", "delete": "node/n-2"},
        ],
        "workloads": workloads,
    }


def figures(document):
    result = dict(run_virtual(load_scenario(document), with_files=False))
    del result["wallSeconds"]
    return result


@pytest.mark.parametrize(("seed", "engine"), list(enumerate(["kube"] * 3 + ["omega", "mapreduce"])))
def test_a_shared_history_changes_no_figure(seed, engine, monkeypatch):
    joined, join = [], SharedCell.join
    monkeypatch.setattr(SharedCell, "join", lambda cell, to, at: (joined.append(to), join(cell, to, at)))
    monkeypatch.setattr(deployment, "_FEWEST_TO_SHARE", 4)
    monkeypatch.setattr(history, "_STEPS_BETWEEN_TRIMS", 7)
    shared = figures(scenario(seed, engine))
    assert len(joined) == 4
    assert len(set(joined)) == 1
    monkeypatch.setenv(fast_paths.VARIABLE, "1")
    assert shared == figures(scenario(seed, engine))
    assert len(joined) == 4
