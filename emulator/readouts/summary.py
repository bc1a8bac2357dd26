"""The kubelet's /stats/summary."""

from apiserver.model.core.pod import Pod, as_allocated, container_statuses
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import Request
from emulator.measure.meters.resources.tracks import PSI_WINDOWS, Stall
from emulator.measure.meters.resources.usage import NodePressure
from emulator.readouts.sources import Reading, Sources, config_and_hardware, kept_by_system
from kubelet.config import Hardware
from kubelet.pods.spec import spec_of


def stats_summary(sources: Sources, request: Request) -> Obj:
    node, now, time = sources.node(request.name), sources.clock.now(), sources.clock.timestamp()
    hardware, pods = config_and_hardware(node)[1], sources.pods_by_node().get(node.name, [])
    readings = {pod.uid: sources.readings(pod.uid) for pod in pods}
    everyone = [reading for of_pod in readings.values() for reading in of_pod.values()]
    spent = {pod.uid: sum(each.all_runs(now).cpu for each in sources.usage.tracks(pod.uid).values()) for pod in pods}
    cpu_seconds = sum(spent.values()) + sources.usage.ended_cpu.get(node.name, 0.0)
    pressure = sources.usage.pressures.get(node.name, NodePressure()).at(now)
    whole = _stats(everyone, cpu_seconds, hardware.capacity.get("memory"), time, kept_by_system(hardware, "memory"))
    whole["cpu"]["psi"] = _psi(pressure.cpu, Stall())
    whole["memory"]["psi"] = _psi(pressure.memory, pressure.memory_full)
    whole["swap"]["swapAvailableBytes"] = hardware.capacity["swap"] - whole["swap"]["swapUsageBytes"]
    started, disk = node.raw["metadata"].get("creationTimestamp"), _node_disk(everyone, hardware, time)
    kubepods = _stats(everyone, cpu_seconds, hardware.for_pods.get("memory"), time)
    return {
        "node": {
            "nodeName": node.name,
            "startTime": started,
            "systemContainers": [{"name": "pods", "startTime": started, **kubepods}],
            **whole,
            "fs": disk,
            "runtime": {"imageFs": disk},
        },
        "pods": [_pod(pod, readings[pod.uid], spent[pod.uid], time) for pod in pods if readings[pod.uid]],
    }


def _pod(pod: Pod, readings: dict[str, Reading], cpu_seconds: float, time: str) -> Obj:
    spec, statuses, containers = spec_of(as_allocated(pod).shape), container_statuses(pod), []
    for container in spec.containers:
        if reading := readings.get(container.name):
            counters, state = reading.counters, statuses.get(container.name, EMPTY).get("state") or EMPTY
            stats = _stats([reading], counters.cpu, container.limits.get("memory"), time)
            stats["cpu"]["psi"] = _psi(counters.cpu_some, counters.cpu_full)
            stats["memory"]["psi"] = _psi(counters.memory, counters.memory)
            started = (state.get("running") or EMPTY).get("startedAt")
            containers.append({"name": container.name, "startTime": started, **stats, "rootfs": _disk([reading], time)})
    return {
        "podRef": {"name": pod.name, "namespace": pod.namespace, "uid": pod.uid},
        "startTime": pod.raw["status"].get("startTime"),
        "containers": containers,
        **_stats(list(readings.values()), cpu_seconds, spec.limits.get("memory"), time),
        "ephemeral-storage": _disk(list(readings.values()), time),
    }


def _stats(readings: list[Reading], cpu_seconds: float, limit: int | None, time: str, more_heap: int = 0) -> Obj:
    uses = [reading.use for reading in readings]
    working_set = more_heap + round(sum(use.working_set.value for use in uses))
    return {
        "cpu": {
            "time": time,
            "usageNanoCores": round(sum(use.cpu.value for use in uses) * 1e9),
            "usageCoreNanoSeconds": round(cpu_seconds * 1e9),
        },
        "memory": {
            "time": time,
            **({"availableBytes": max(0, limit - working_set)} if limit else {}),
            "usageBytes": more_heap + round(sum(use.memory.value for use in uses)),
            "workingSetBytes": working_set,
            "rssBytes": more_heap + round(sum(use.heap.value for use in uses)),
        },
        "swap": {"time": time, "swapUsageBytes": round(sum(use.swap.value for use in uses))},
    }


def _disk(readings: list[Reading], time: str) -> Obj:
    used, inodes = sum(each.use.disk.value for each in readings), sum(each.use.inodes.value for each in readings)
    return {"time": time, "usedBytes": round(used), "inodesUsed": round(inodes)}


def _node_disk(readings: list[Reading], hardware: Hardware, time: str) -> Obj:
    disk = _disk(readings, time)
    if capacity := hardware.capacity.get("ephemeral-storage"):
        disk["usedBytes"] += kept_by_system(hardware, "ephemeral-storage")
        disk.update(capacityBytes=capacity, availableBytes=max(0, capacity - disk["usedBytes"]))
        inodes = hardware.capacity["inodes"]
        disk.update(inodes=inodes, inodesFree=max(0, inodes - disk["inodesUsed"]))
    return disk


def _psi(some: Stall, full: Stall) -> Obj:
    return {"some": stall_figures(some), "full": stall_figures(full)}


def stall_figures(stall: Stall) -> Obj:
    """Return the PSI averages as percentages, and the total in microseconds."""
    averages = zip(PSI_WINDOWS, stall.averages, strict=True)
    return {**{f"avg{window}": round(100 * share, 2) for window, share in averages}, "total": round(stall.total * 1e6)}
