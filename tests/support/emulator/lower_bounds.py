"""Scenarios that end while pods still wait."""

from random import Random

from schedulers.concurrency import MODELS

# Twenty jobs of 20 s come at once to one CPU, so the k-th starts at 20k s.
BACKLOG = {
    "duration": "45s",
    "latency": {"request": 0, "watch": 0},
    "nodes": [{"name": "node", "capacity": {"cpu": 1}}],
    "schedulers": [{"name": "only", "engine": "slurm", "thinkTime": {"task": 0}}],
    "workloads": [{"name": "w", "jobs": 20, "arrivals": "0s", "duration": "20s", "requests": {"cpu": 1}}],
}


def random_scenario(seed):
    random = Random(seed)
    work = {
        "name": "w",
        "as": random.choice(["Job", "Job", "Pod", "Deployment"]),
        "arrivals": {"exponential": random.uniform(0.8, 3)},
        "tasks": {"uniform": [1, random.randint(1, 3)]},
        "duration": {"exponential": random.uniform(5, 30)},
        "requests": {"cpu": {"choice": [1, 2]}},
    }
    scheduler = {"name": "s", "engine": random.choice(["kube", "omega"]), "replicas": random.randint(1, 3)}
    return {
        "seed": seed,
        "duration": 45,
        "warmup": random.choice([0, 10]),
        "nodes": [{"name": "node", "count": 3, "capacity": {"cpu": 4}}],
        "concurrency": {"model": MODELS[seed % len(MODELS)]},
        "schedulers": [scheduler | {"thinkTime": {"task": random.choice(["10ms", "400ms"])}}],
        "workloads": [{"name": "old", "prefill": True, "requests": {"cpu": 1}}, work],
        "timeline": [{"at": 20, "kill": "node/node-1", "for": 15}] * (seed % 3 == 0),
    }
