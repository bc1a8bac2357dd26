"""Small scenarios for the batch engines, with no latency, so that times can be worked out by hand."""

import emulator


def batch_job(name, tasks, duration, at=0, cpu=1, memory=None, limit=None, **tags):
    tags = {f"schedlab/{key.replace('_', '-')}": str(value) for key, value in tags.items()}
    tags |= {"schedlab/time-limit": str(limit)} if limit else {}
    requests = {"cpu": cpu} | ({"memory": memory} if memory else {})
    keys = {"name": name, "start": at, "tasks": tasks, "duration": duration, "requests": requests}
    return keys | {"template": {"metadata": {"annotations": tags}}}


def scenario(engine, config, *jobs, nodes=4, cpu=1, **more):
    return {
        "latency": {"request": 0, "watch": 0},
        "nodes": [{"name": "n", "count": nodes, "capacity": {"cpu": cpu, "memory": "8Gi"}}],
        "schedulers": [{"name": "s", "engine": engine, "thinkTime": {"task": 0}, "config": config}],
        "workloads": list(jobs),
    } | more


def play(*arguments, **more):
    result = emulator.run(scenario(*arguments, **more))
    assert result.broken == []
    return result


def times(result, column, key="workload"):
    """Of each workload's pods, in order."""
    found = {}
    for row in result.table("pods"):
        if row[column]:
            found.setdefault(row[key], []).append(float(row[column]))
    return {name: sorted(values) for name, values in found.items()}


def starts(result):
    """When each workload's last pod started."""
    return {name: values[-1] for name, values in times(result, "started").items()}


def ends(result):
    return {name: values[-1] for name, values in times(result, "finished").items()}


def reasons(result):
    """Why each workload's pods wait at the end."""
    return {
        pod["metadata"]["labels"]["schedlab/workload"]: condition["message"]
        for pod in result.objects()
        if pod["kind"] == "Pod"
        for condition in pod["status"].get("conditions", ())
        if (condition["type"], condition["status"]) == ("PodScheduled", "False")
    }
