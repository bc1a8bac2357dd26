"""A small scenario to sweep."""

SMALL = {
    "nodes": [{"name": "node", "count": 2, "capacity": {"cpu": 4}}],
    "latency": {"request": 0, "watch": 0},
    "schedulers": [{"name": "batch", "engine": "omega", "thinkTime": {"job": "1s", "task": 0}}],
    "workloads": [{"name": "work", "duration": {"exponential": "5s"}, "requests": {"cpu": 1}}],
}
