"""A scenario that runs in a few milliseconds."""


def small(cpu=1, jobs=4, **more):
    task = {"requests": {"cpu": cpu}, "duration": "1s"}
    nodes = [{"name": "n", "count": 2, "capacity": {"cpu": 4, "memory": "8Gi"}}]
    return {"nodes": nodes, "workloads": [{"name": "w", "jobs": jobs, **task}], **more}
