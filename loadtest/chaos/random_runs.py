"""Small virtual runs with random faults. Once the faults end, each must have kept the invariants, and settle."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from random import Random
from typing import Any
from unittest.mock import patch

from apiserver.client.informer import Informer
from apiserver.model.emulation.control_plane import UNLIMITED
from apiserver.model.emulation.fault import VERBS
from emulator.runtime.loading import load_scenario
from emulator.runtime.virtual.run import VirtualCluster
from schedulers.concurrency import MODELS, model_class

_MOST_TIMERS = 300_000  # a sound run takes a few thousand
_TARGETS = {
    "scheduler": "scheduler/random",
    "kubelet": "kubelet/random",
    "node": "node/random",
    "zone": "zone/random",
}


def scenario_for(seed: int, control_plane: str = UNLIMITED) -> dict[str, Any]:
    """Draw a scenario in which every pod fits any node, and ends. The seed picks the concurrency model."""
    random, model = Random(seed), list(MODELS)[seed % len(MODELS)]
    schedulers = [
        {
            "name": name,
            "engine": random.choice(["kube", "omega"]),
            "replicas": random.choice([1, 1, 2]),
            "standbys": random.choice([0, 0, 0, 1]),
            "thinkTime": {"task": random.choice(["1ms", "50ms", "400ms"])},
        }
        for name in ("first", "second")
    ]
    workloads = [
        {
            "name": scheduler["name"],
            "scheduler": scheduler["name"],
            "jobs": random.randint(3, 8),
            "arrivals": {"exponential": "4s"},
            "tasks": random.randint(1, 3),
            "duration": {"uniform": ["1s", "15s"]},
            "requests": {"cpu": random.choice([1, 2])},
        }
        for scheduler in schedulers
    ]
    return {
        "seed": seed,
        "controlPlane": control_plane,
        "nodes": [{"name": "node", "count": 4, "capacity": {"cpu": 4, "memory": "8Gi"}, "zones": ["a", "b"]}],
        "concurrency": {"model": model},
        "schedulers": schedulers,
        "workloads": workloads,
        "timeline": [_fault(random, model) for _ in range(random.randint(2, 6))],
    }


def _fault(random: Random, model: str) -> dict[str, Any]:
    verb = random.choice([*VERBS, "kill", "kill", "pause"])
    absent = ["gpu", *(() if model_class(model).traits.uses_offers else ["allocator"])]
    kind = random.choice([kind for kind in VERBS[verb] if kind not in absent])
    step: dict[str, Any] = {"at": round(random.uniform(0, 30), 3), verb: _TARGETS.get(kind, kind)}
    if verb not in ("dropWatches", "compact"):
        step["for"] = random.choice([0.002, 0.5, 3, 12, 25, 70, 400 if kind in ("node", "zone", "kubelet") else 5])
    if verb == "delay":
        step["by"] = random.choice([0.05, 1, 4])
    if random.random() < 0.25:
        step |= {"every": random.choice([1, 7]), "times": 3}
    return step


def failures_of(seed: int, control_plane: str = UNLIMITED) -> list[str]:
    """Return what went wrong in one seed's run, which is nothing if all went well."""
    scenario = scenario_for(seed, control_plane)
    with closing(VirtualCluster(load_scenario(scenario))) as cluster:
        if not cluster.loop.run(most_timers=_MOST_TIMERS):
            return ["it never comes to rest"]
        result = cluster.recorder.result(cluster.loop.now)
    found: list[str] = list(result["invariants"]["violations"])
    pods, workloads = result["pods"], scenario["workloads"]
    # The omega engine gives a job up after many fruitless attempts, as in the paper, and says so.
    given_up = sum(result["workloads"][each["name"]]["abandoned"] * each["tasks"] for each in workloads)
    if pods["running"] or pods["pending"] > given_up:
        found.append(f"{pods['running']} pods stay running, and {pods['pending']} pending")
    if pods["succeeded"] < (wanted := sum(each["jobs"] * each["tasks"] for each in workloads) - given_up):
        found.append(f"{pods['succeeded']} of {wanted} tasks have succeeded")
    return found + [f"{each['verb']} {each['target']} never ended" for each in result["faults"] if each["end"] is None]


@contextmanager
def planted_bug() -> Iterator[None]:
    """Break informers so that they do not list again after a 410. Only a fault brings that bug out."""
    with patch.object(Informer, "on_expired", lambda _: None):
        yield
