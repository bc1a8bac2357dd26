"""Scenarios under a concurrency model from outside the packages."""

from tests.support.needs import ROOT

SPARROW = f"{ROOT}/examples/sparrow.py:Sparrow"


def scenario(model=SPARROW, nodes=20, engine="omega", jobs=1, tasks=1, cpu=100, **config):
    return {
        "duration": "30s",
        "nodes": [{"name": "node", "count": nodes, "capacity": {"cpu": cpu, "memory": "8Gi"}}],
        "concurrency": {"model": model, "config": config or None},
        "schedulers": [{"name": "batch", "engine": engine}],
        "workloads": [{"name": "w", "jobs": jobs, "tasks": tasks, "requests": {"cpu": 1}}],
    }


def write_model(folder, body):
    (path := folder / "own.py").write_text(f"from schedulers.model import *\nclass Own(ConcurrencyModel):\n{body}\n")
    return f"{path}:Own"
