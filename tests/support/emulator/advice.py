"""A steady scenario, and the advice for it."""

from emulator.experiments.advice.objective import Objective
from emulator.experiments.advice.search import answer, pose
from emulator.runtime.ray.tasks import in_turn


def steady(think, nodes=50, cpu=4, lasting="1s", duration="15s", **scheduler):
    """A job of one task each second."""
    return {
        "duration": duration,
        "nodes": [{"name": "node", "count": nodes, "capacity": {"cpu": cpu}}],
        "schedulers": [{"name": "batch", "engine": "omega", "thinkTime": {"job": think, "task": 0}, **scheduler}],
        "workloads": [{"name": "work", "arrivals": "1s", "duration": lasting, "requests": {"cpu": 1}}],
    }


def advised(scenario, model, replicas=1, objective="p90=2s"):
    (row,) = answer(pose(scenario, Objective.parse(objective), [replicas], models=[model]), in_turn)
    return row
