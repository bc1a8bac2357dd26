"""Random scenarios that both backends can play, each of them 10 to 15 s long."""

from random import Random

from apiserver.model.objects import Obj
from apiserver.model.values.randomness import stream

_CORES = 8  # of a node
_MOST_PODS_A_SECOND = 36  # in all. That takes the real programs about one core
_RAISED_LIMITS = {"controllerManager": {"qps": 100, "burst": 150}, "scheduler": {"qps": 200, "burst": 400}}
_PACKING = {
    "plugins": {"score": {"disabled": [{"name": "NodeResourcesBalancedAllocation"}]}},
    "pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}],
}

# Load of all three kinds that keeps about two thirds of two cores busy, on a cluster with room.
CALIBRATION: Obj = {
    "duration": "30s",
    "controlPlane": _RAISED_LIMITS,
    "nodes": [{"name": "n", "count": 30, "capacity": {"cpu": _CORES, "memory": "64Gi"}}],
    "schedulers": [{"name": "a"}, {"name": "b"}],
    "workloads": [
        {"name": name, "scheduler": scheduler, "as": kind, "arrivals": {"exponential": gap}, "tasks": tasks}
        | {"duration": "2s", "requests": {"cpu": 1, "memory": "1Gi"}}
        for name, scheduler, kind, gap, tasks in (
            ("pods", "a", "Pod", "35ms", 1),
            ("jobs", "b", "Job", "400ms", 4),
            ("services", "b", "Deployment", "700ms", 8),
        )
    ],
}


def draw_scenario(seed: int) -> Obj:
    """One to three schedulers, each with pods, Jobs or Deployments, on a cluster that is from idle to overfull."""
    random = stream(seed, "forecasts")
    seconds, count, packs = random.randint(10, 15), random.choice((1, 2, 2, 3, 3)), random.random() < 0.25
    names = [f"s{index}" for index in range(count)]
    rate, lifetime = random.uniform(0.5, 1) * _MOST_PODS_A_SECOND / count, random.choice((1, 2, 3))
    kinds = [random.choice(("Pod", "Pod", "Job", "Deployment")) for _ in names]
    load = random.choice((0.2, 0.6, 0.9, 1.1, 1.3, 1.5))  # of the cores, if every pod started at once
    nodes = max(2, round(rate * count * lifetime / (_CORES * load)))
    scenario: Obj = {
        "seed": seed,
        "duration": f"{seconds}s",
        "nodes": [{"name": "n", "count": nodes, "capacity": {"cpu": _CORES, "memory": "64Gi"}}],
        "schedulers": [{"name": name} | ({"config": {"profiles": [_PACKING]}} if packs else {}) for name in names],
        "workloads": [
            _workload(name, kind, rate, lifetime, seconds, random) for name, kind in zip(names, kinds, strict=True)
        ],
    }
    return scenario | ({"controlPlane": _RAISED_LIMITS} if random.random() < 1 / 3 else {})


def describe(scenario: Obj) -> str:
    kinds = ", ".join(f"{each['as']} x{each.get('tasks', 1)}" for each in scenario["workloads"])
    return f"{scenario['nodes'][0]['count']} nodes; {kinds}{'; raised limits' if 'controlPlane' in scenario else ''}"


def _workload(scheduler: str, kind: str, rate: float, lifetime: int, seconds: int, random: Random) -> Obj:
    """Jobs arrive for three quarters of the run, so that most have started by its end."""
    tasks = random.choice({"Pod": (1, 1, 4), "Job": (1, 5, 20), "Deployment": (5, 10, 20)}[kind])
    return {
        "name": f"w-{scheduler}",
        "scheduler": scheduler,
        "as": kind,
        "arrivals": {"exponential": f"{1000 * tasks / rate:.0f}ms"},
        "jobs": max(1, round(rate / tasks * seconds * 3 / 4)),
        "tasks": tasks,
        "duration": f"{lifetime}s",
        "requests": {"cpu": 1, "memory": "1Gi"},
    }
