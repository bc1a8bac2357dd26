"""Plays a recorded job set under our slurm engine, and compares what starts when and where."""

import warnings
from collections import defaultdict
from typing import Any

import emulator
from loadtest.slurm_lab.recording import HORIZON, RecordedJob, Recording, Start
from loadtest.slurm_lab.sites import ACCOUNTS, CRED_EXPIRE, MEGABYTES, QOSES, SITES, STEP, USERS, Site

_KEYS = {"partition": "queue", "ntasks-per-node": "tasks-per-node"} | {
    name: name for name in ("nodes", "nice", "qos", "user", "exclusive")
}


def first_difference(recording: Recording) -> str | None:
    """Return the earliest difference, or None.

    Each job must start in the same steps and on the same nodes, and a job that sbatch has refused must be refused.
    """
    with warnings.catch_warnings(action="ignore"):  # the lab's slurm.conf has keys that only real Slurm needs
        result = emulator.run(scenario_of(recording))
    nodes: dict[tuple[str, int], set[int]] = defaultdict(set)
    for pod in result.table("pods"):
        if pod["started"]:
            nodes[pod["workload"], int(float(pod["started"]) // STEP)].add(int(pod["node"].removeprefix("n-")))
    differences = [(0, f"the run broke {result.broken[0]}")] if result.broken else []
    for index, job in enumerate(recording.jobs):
        ours: list[Start] = sorted((step, sorted(on)) for (name, step), on in nodes.items() if name == f"j{index}")
        if ours != job.starts:
            step = min(start[0] for start in (*ours, *job.starts) if (start in ours) != (start in job.starts))
            differences.append((step, f"j{index} starts as {job.starts} under Slurm, and as {ours} here"))
        elif job.refused and not result["workloads"][f"j{index}"]["abandoned"]:
            differences.append((job.submitted // STEP, f"j{index} is refused by sbatch, and not here"))
    return min(differences)[1] if differences else None


def scenario_of(recording: Recording) -> dict[str, Any]:
    site = SITES[recording.site]
    return {
        "duration": HORIZON - 1,
        "controlPlane": "unlimited",
        "latency": {"request": 0, "watch": 0, "start": 0},
        "manifests": [_node(site, index) for index in range(len(site.cpus))],
        "schedulers": [{"name": "slurm", "engine": "slurm", "thinkTime": {"task": 0}, "config": _slurm_conf(site)}],
        "workloads": [_workload(index, job) for index, job in enumerate(recording.jobs)],
    }


def _node(site: Site, index: int) -> dict[str, Any]:
    has = {"cpu": str(site.cpus[index]), "memory": f"{MEGABYTES}Mi", "pods": "110"}
    has |= {"nvidia.com/gpu": str(site.gpus)} if site.gpus else {}
    status = {"capacity": has, "allocatable": has}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": f"n-{index}"}, "status": status}


def _slurm_conf(site: Site) -> str:
    lines = [*site.scheduling_lines(), f"AuthInfo=cred_expire={CRED_EXPIRE}"]
    lines += [f"NodeName=n-{index} {keys}" for index, keys in site.node_keys.items()]
    if site.accounting:
        lines += [f"QOSName={name} {keys}" for name, keys in QOSES.items()]
        lines += [f"AccountName={name} {keys}" for name, keys in ACCOUNTS.items()]
        lines += [f"UserName={user} Account={account} Fairshare={shares}" for user, (account, shares) in USERS.items()]
    return "\n".join(lines)


def _workload(index: int, job: RecordedJob) -> dict[str, Any]:
    options, cpus = job.options, int(job.options["cpus-per-task"])
    requests: dict[str, str | int] = {"cpu": cpus}
    if "mem-per-cpu" in options:
        requests["memory"] = f"{cpus * int(options['mem-per-cpu'])}Mi"
    if "gpus-per-task" in options:
        requests["nvidia.com/gpu"] = options["gpus-per-task"]
    keys = {f"schedlab/{key}": str(options[name] or "true") for name, key in _KEYS.items() if name in options}
    return {
        "name": f"j{index}",
        "start": job.submitted,
        "tasks": options["ntasks"],
        "duration": job.duration or HORIZON,
        "requests": requests,
        "template": {"metadata": {"annotations": keys | {"schedlab/time-limit": f"{options['time']}m"}}},
    }
