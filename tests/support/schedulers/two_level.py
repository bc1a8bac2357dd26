"""Scenarios under the two-level model."""

import emulator


def scheduler(name, think="1ms", engine="omega", **more):
    return {"name": name, "engine": engine, "thinkTime": {"job": think, "task": 0}, **more}


def work(name, on, cpu=1, **more):
    return {"name": name, "scheduler": on, "requests": {"cpu": cpu}, **more}


def play(schedulers, workloads, nodes=8, allocator="mesos", **more):
    return emulator.run(
        {
            "nodes": [{"name": "node", "count": nodes, "capacity": {"cpu": 4, "memory": "16Gi"}}],
            "concurrency": {"model": "two-level", "offers": {"allocator": allocator}},
            "schedulers": schedulers,
            "workloads": workloads,
            **more,
        }
    )


def bound(result, workload):
    return sorted(float(row["bound"]) for row in result.table("pods") if row["workload"] == workload and row["bound"])
